package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refusal returns the reply with which a server gives an error.
func Refusal(r *http.Request, err *apierrors.StatusError) *http.Response {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, _ := json.Marshal(status)
	return &http.Response{
		StatusCode: int(status.Code), Request: r, Body: io.NopCloser(bytes.NewReader(body)),
		Header: http.Header{"Content-Type": {"application/json"}},
	}
}

// DieAfterWrite lets nothing through, not even the reply, once so many writes have reached the server.
func (a *Applier) DieAfterWrite(count int) {
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if count == 0 {
			return nil, errors.New("the process is dead")
		}
		reply, err := server.RoundTrip(r)
		if err != nil || reply.StatusCode >= http.StatusBadRequest || r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
			return reply, err
		}
		if count--; count == 0 {
			return nil, errors.Join(errors.New("the process has died"), reply.Body.Close())
		}
		return reply, nil
	}
}

// RecordWrites returns a function that lists the writes since it was last called, as in "DELETE web".
// An inventory's name is given as "inventory".
func (a *Applier) RecordWrites() func() []string {
	var mu sync.Mutex
	var log []string
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			mu.Lock()
			log = append(log, VerbOf(r)+" "+TargetOf(r))
			mu.Unlock()
		}
		return server.RoundTrip(r)
	}
	return func() (writes []string) {
		writes, log = log, nil
		return writes
	}
}

// TargetOf returns the last part of a request's path, or "inventory".
func TargetOf(r *http.Request) string {
	name := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
	if strings.HasPrefix(name, "kconverge-") || (name == "configmaps" && r.Method == http.MethodPost) {
		return "inventory"
	}
	return name
}

// AnswerWith makes the server seem to refuse the requests with this method whose path holds the text.
func (a *Applier) AnswerWith(code int, method, inPath string) {
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.Method != method || !strings.Contains(r.URL.Path, inPath) {
			return server.RoundTrip(r)
		}
		return PlainRefusal(code), nil
	}
}

// PlainRefusal returns a reply with a code and no Status, as a proxy gives.
func PlainRefusal(code int) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"text/plain"}}, Body: io.NopCloser(strings.NewReader("refused"))}
}

// Interleave runs others' writes once, just before or after the first request with this method and target.
func (a *Applier) Interleave(method, target string, before, after func()) {
	var once sync.Once
	a.Around = func(r *http.Request, server http.RoundTripper) (reply *http.Response, err error) {
		isFirst := false
		if r.Method == method && TargetOf(r) == target {
			once.Do(func() { isFirst = true })
		}
		if isFirst && before != nil {
			before()
		}
		if isFirst && after != nil {
			defer after()
		}
		return server.RoundTrip(r)
	}
}

// BeforeEachRequest numbers the requests for objects from 1. One for which step is false gets a 500.
func (a *Applier) BeforeEachRequest(step func(n int) bool) {
	var mu sync.Mutex
	var n int
	isServed := func() bool {
		mu.Lock()
		defer mu.Unlock()
		n++
		return step(n)
	}
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if !IsDiscovery(r) && !isServed() {
			return PlainRefusal(http.StatusInternalServerError), nil
		}
		return server.RoundTrip(r)
	}
}

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// traffic lists a client's requests to a real server, as in "PUT /api/… -> 200".
type traffic struct {
	mu    sync.Mutex
	lines []string
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (tr *traffic) watch(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			reply, err := next.RoundTrip(r)
			status := 0
			if err == nil {
				status = reply.StatusCode
			}
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.lines = append(tr.lines, fmt.Sprintf("%s %s -> %d", r.Method, r.URL.RequestURI(), status))
			return reply, err
		})
	})
	return cfg
}

func (tr *traffic) matching(part string) []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tr.lines), func(line string) bool { return !strings.Contains(line, part) })
}

// requests leaves out Events, which are sent some time after the write that they tell of.
func (tr *traffic) requests() []string {
	return slices.DeleteFunc(tr.matching(""), func(line string) bool { return strings.Contains(line, "/events") })
}

// writes also leaves out reads and dry runs.
func (tr *traffic) writes() []string {
	return slices.DeleteFunc(tr.requests(), func(line string) bool {
		return strings.HasPrefix(line, http.MethodGet) || strings.Contains(line, "dryRun=")
	})
}

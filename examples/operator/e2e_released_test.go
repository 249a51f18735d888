package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/packed"
	"github.com/kconverge/kconverge/internal/testenv"
)

// testdata/released has every write that the operator of release d234faf makes for the sample App,
// under each strategy. Sending them again gives the same objects, managedFields and records, with no
// need for that release's code. To record them anew, build its examples/operator as "operator", and run:
//
//	KCONVERGE_RELEASED_OPERATOR=/path/to/operator hack/test.sh ./examples/operator -run TestRecord

// write is one request. In it, $NAMESPACE, $UID and $URL (in base64) stand for the App's.
type write struct {
	Method      string          `json:"method"`
	URI         string          `json:"uri"`
	UserAgent   string          `json:"userAgent"`
	ContentType string          `json:"contentType"`
	Body        json.RawMessage `json:"body"`
}

func (s *site) recording() string { return "testdata/released/" + string(s.strategy) + ".jsonl" }

func (s *site) encodedURL() string {
	return base64.StdEncoding.EncodeToString([]byte(secret(s.app).StringData["URL"]))
}

var (
	packedRecord = regexp.MustCompile(`"1:eJ[^"]+"`)
	anyUID       = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// withOwnUID fills in the one place that $UID cannot reach: a record names the owner reference by its
// uid, and is compressed.
func (s *site) withOwnUID(quotedRecord string) string {
	format := packed.Format{Version: "1", StoredBytes: 1 << 16, UnpackedBytes: 1 << 16}
	paths, err := format.Unpack(strings.Trim(quotedRecord, `"`))
	require.NoError(s.t, err)
	record, fits := format.Pack(anyUID.ReplaceAll(paths, []byte(s.app.UID)))
	require.True(s.t, fits)
	return strconv.Quote(record)
}

func (s *site) replayReleasedOperator() {
	text, err := os.ReadFile(s.recording())
	require.NoError(s.t, err)
	c, err := rest.HTTPClientFor(s.operator)
	require.NoError(s.t, err)
	filled := strings.NewReplacer("$NAMESPACE", s.app.Namespace, "$UID", string(s.app.UID), "$URL", s.encodedURL()).Replace(string(text))
	for line := range strings.Lines(packedRecord.ReplaceAllStringFunc(filled, s.withOwnUID)) {
		var w write
		require.NoError(s.t, json.Unmarshal([]byte(line), &w))
		request, err := http.NewRequestWithContext(s.t.Context(), w.Method, strings.TrimSuffix(s.operator.Host, "/")+w.URI, bytes.NewReader(w.Body))
		require.NoError(s.t, err)
		// The server names the field manager after the user agent, if the request names none.
		request.Header = http.Header{"User-Agent": {w.UserAgent}, "Content-Type": {w.ContentType}}
		reply, err := c.Do(request)
		require.NoError(s.t, err)
		require.NoError(s.t, reply.Body.Close())
		require.Less(s.t, reply.StatusCode, http.StatusMultipleChoices, line)
	}
}

func TestRecordTheReleasedOperator(t *testing.T) {
	binary := os.Getenv("KCONVERGE_RELEASED_OPERATOR")
	if binary == "" {
		t.Skip("KCONVERGE_RELEASED_OPERATOR is not set")
	}
	plane := startControlPlane(t)
	for _, strategy := range strategies {
		s := plane.emptySite(t, strategy)
		require.NoError(t, s.person.Create(t.Context(), s.app))
		proxy, recorded := s.recordingProxy()
		stop := background(t, func(ctx context.Context) error {
			// It ends by being killed.
			_ = exec.CommandContext(ctx, binary, "--kubeconfig", testenv.Kubeconfig(t, proxy), "--namespace", s.app.Namespace,
				"--disable-ssa="+strconv.FormatBool(strategy == annotations.Merge)).Run()
			return nil
		})
		s.runPods()
		stop()
		require.NoError(t, os.WriteFile(s.recording(), []byte(recorded()), 0o600))
	}
}

var resourceVersion = regexp.MustCompile(`,"resourceVersion":"\d+"`)

// recordingProxy passes requests on to the server, and notes the writes that succeed, other than Events.
func (s *site) recordingProxy() (proxy *rest.Config, recorded func() string) {
	target, err := url.Parse(s.operator.Host)
	require.NoError(s.t, err)
	server, err := rest.TransportFor(s.operator)
	require.NoError(s.t, err)
	var mu sync.Mutex
	var lines strings.Builder
	handler := httputil.NewSingleHostReverseProxy(target)
	handler.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || strings.Contains(r.URL.Path, "/events") {
			return server.RoundTrip(r)
		}
		mu.Lock()
		defer mu.Unlock()
		var body bytes.Buffer
		r.Body = io.NopCloser(io.TeeReader(r.Body, &body))
		reply, err := server.RoundTrip(r)
		if err == nil && reply.StatusCode < http.StatusMultipleChoices {
			assert.NoError(s.t, json.NewEncoder(&lines).Encode(write{
				Method: r.Method, URI: r.URL.RequestURI(), UserAgent: r.UserAgent(), ContentType: r.Header.Get("Content-Type"),
				Body: resourceVersion.ReplaceAll(body.Bytes(), nil),
			}))
		}
		return reply, err
	})
	listener := httptest.NewServer(handler)
	s.t.Cleanup(listener.Close)
	return &rest.Config{Host: listener.URL}, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.NewReplacer(s.app.Namespace, "$NAMESPACE", string(s.app.UID), "$UID", s.encodedURL(), "$URL").Replace(lines.String())
	}
}

package cluster

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// stub stands in for an API server, and gives every request the same answer.
type stub struct {
	code     int
	body     string
	warning  string
	err      error
	requests []*http.Request
}

func (s *stub) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.requests = append(s.requests, r); s.err != nil {
		return nil, s.err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if s.warning != "" {
		header.Set("Warning", s.warning)
	}
	return &http.Response{StatusCode: s.code, Header: header, Body: io.NopCloser(strings.NewReader(s.body)), Request: r}, nil
}

func (s *stub) config() *rest.Config { return &rest.Config{Host: "http://127.0.0.1", Transport: s} }

func notFound() *stub {
	return &stub{code: http.StatusNotFound, body: `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}`}
}

type wrapped struct{ dynamic.Interface }

func TestAKnownClientIsNotProbed(t *testing.T) {
	server := notFound()
	fromConfig, err := ForConfig(server.config())
	require.NoError(t, err)
	for _, c := range []*Cluster{fromConfig, ForDynamic(dynamic.NewForConfigOrDie(server.config()), nil)} {
		can, err := c.Can(t.Context(), AllCapabilities, service)
		require.NoError(t, err)
		assert.True(t, can)
	}
	assert.Empty(t, server.requests)
}

func TestAWrappedClientIsProbedOnce(t *testing.T) {
	for name, server := range map[string]*stub{
		"not found": notFound(),
		"forbidden": {code: http.StatusForbidden, body: `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403}`},
		"a proxy":   {code: http.StatusNotFound, body: "404 page not found"},
	} {
		c := ForDynamic(wrapped{dynamic.NewForConfigOrDie(server.config())}, nil)
		for _, capability := range []Capabilities{DryRuns, UIDs} {
			can, err := c.Can(t.Context(), capability, service)
			require.NoError(t, err, name)
			assert.True(t, can, name)
		}
		assert.Len(t, server.requests, 1, name)
		assert.False(t, c.IsFake(), name)
	}
}

func TestAFailedProbeDecidesNothing(t *testing.T) {
	server := notFound()
	server.err = assert.AnError
	c := ForDynamic(wrapped{dynamic.NewForConfigOrDie(server.config())}, nil)
	_, err := c.Can(t.Context(), DryRuns, service)
	require.ErrorIs(t, err, assert.AnError)

	server.err = nil
	can, err := c.Can(t.Context(), DryRuns, service)
	require.NoError(t, err)
	assert.True(t, can)
}

func TestAFakeCannotDryRun(t *testing.T) {
	for name, seed := range map[string]metav1.ObjectMeta{
		"absent":            {Namespace: "shop", Name: "other"},
		"seeded":            {Namespace: "shop", Name: "web"},
		"seeded with a uid": {Namespace: "shop", Name: "web", UID: "1", ResourceVersion: "1"},
	} {
		fake := dynamicfake.NewSimpleDynamicClient(scheme.Scheme, &corev1.Service{ObjectMeta: seed})
		for _, client := range []dynamic.Interface{fake, wrapped{fake}} {
			c := ForDynamic(client, nil)
			_, _ = c.Get(t.Context(), service)
			for capability, want := range map[Capabilities]bool{DryRuns: false, UIDs: false, ServerSideApply: true} {
				can, err := c.Can(t.Context(), capability, service)
				require.NoError(t, err)
				assert.Equal(t, want, can, "%s: capability %d", name, capability)
			}
			assert.True(t, c.IsFake(), name)
		}
	}
}

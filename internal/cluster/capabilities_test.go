package cluster

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

func probe(t *testing.T, c *Cluster) Capabilities {
	t.Helper()
	can, refusal := c.Probe(t.Context(), service)
	require.Nil(t, refusal)
	return can
}

func TestAKnownClientIsNotProbed(t *testing.T) {
	server := notFound()
	fromConfig, err := ForConfig(server.config())
	require.NoError(t, err)
	for _, c := range []*Cluster{fromConfig, ForDynamic(dynamic.NewForConfigOrDie(server.config()), nil)} {
		assert.Equal(t, ofAPIServer, probe(t, c))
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
		assert.False(t, c.Capabilities().DryRuns, "%s: a fake would store it", name)
		for range 2 {
			assert.Equal(t, ofAPIServer, probe(t, c), name)
		}
		assert.Len(t, server.requests, 1, name)
	}
}

func TestAFailedProbeDecidesNothing(t *testing.T) {
	server := notFound()
	server.err = assert.AnError
	c := ForDynamic(wrapped{dynamic.NewForConfigOrDie(server.config())}, nil)
	_, refusal := c.Probe(t.Context(), service)
	require.ErrorIs(t, refusal, assert.AnError)

	server.err = nil
	assert.Equal(t, ofAPIServer, probe(t, c))
}

func TestAFakeCannotDryRun(t *testing.T) {
	for name, seed := range map[string]metav1.ObjectMeta{
		"absent":            {Namespace: "shop", Name: "other"},
		"seeded":            {Namespace: "shop", Name: "web"},
		"seeded with a uid": {Namespace: "shop", Name: "web", UID: "1", ResourceVersion: "1"},
		"with every name":   {Namespace: "shop", Name: probeName, UID: "1", ResourceVersion: "1"},
	} {
		fake := dynamicfake.NewSimpleDynamicClient(scheme.Scheme, &corev1.Service{ObjectMeta: seed})
		for _, client := range []dynamic.Interface{fake, wrapped{fake}} {
			c := ForDynamic(client, nil)
			if seed.Name != probeName {
				_, _ = c.Get(t.Context(), service)
			}
			assert.Equal(t, Capabilities{ServerSideApply: true}, probe(t, c), name)
		}
	}
}

func TestAWrapperThatBuildsItsOwnErrorsKeepsTheGuards(t *testing.T) {
	madeUp := signOfRead(nil, apierrors.NewNotFound(service.GroupVersionResource().GroupResource(), "web"))
	stored := signOfRead(map[string]any{"metadata": map[string]any{
		"uid": "1", "creationTimestamp": "2025-01-01T00:00:00Z", "managedFields": []any{map[string]any{"manager": "shop"}},
	}}, nil)
	refused := signOfAnswer(nil, &apierrors.StatusError{ErrStatus: metav1.Status{TypeMeta: metav1.TypeMeta{Kind: "Status"}}})
	for seen, want := range map[signs]Capabilities{
		0:                {Revisions: true, UpdateRules: true, Unproven: true},
		stored:           {Revisions: true, UpdateRules: true, Unproven: true},
		madeUp:           {},
		madeUp | stored:  {UpdateRules: true},
		madeUp | refused: ofAPIServer,
	} {
		assert.Equal(t, want, capabilitiesFrom(seen, Capabilities{}), "signs %b", seen)
	}
}

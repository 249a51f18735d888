package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

var widget = schema.GroupVersionKind{Group: "a.example", Version: "v1", Kind: "Widget"}

// server answers a path with its document or its status code, and any other with 404.
type server struct {
	documents map[string]string
	failures  map[string]int
	// before, unless nil, sees each request first.
	before   func(*http.Request)
	requests []string
}

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.requests = append(s.requests, r.URL.Path); s.before != nil {
		s.before(r)
	}
	body, exists := s.documents[r.URL.Path]
	code := http.StatusOK
	if !exists {
		code = http.StatusNotFound
	}
	if failure := s.failures[r.URL.Path]; failure != 0 {
		code, body = failure, ""
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (s *server) client() *clientdiscovery.DiscoveryClient {
	return clientdiscovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: "http://127.0.0.1", Transport: s, QPS: -1})
}

const (
	groupPath      = "/apis/a.example"
	inTwoVersions  = `{"versions": [{"version": "v1"}, {"version": "v2"}]}`
	plainWidgets   = `{"resources": [{"name": "widgets", "kind": "Widget"}]}`
	widgetsAndMore = `{"resources": [{"name": "widgets/status", "kind": "Widget"}, {"name": "widgets/scale", "kind": "Scale"},
		{"name": "widgets", "kind": "Widget", "namespaced": true}]}`
)

func TestOnlyAResourceThatWasFoundIsRemembered(t *testing.T) {
	s := &server{documents: map[string]string{}}
	resources := ResourcesFromDiscovery(s.client().RESTClient())
	_, err := resources.Get(t.Context(), widget)
	assert.True(t, meta.IsNoMatchError(err))
	require.ErrorContains(t, err, "install its CRD")

	s.documents[groupPath+"/v1"] = plainWidgets
	plain := Resource{GroupVersionResource: widget.GroupVersion().WithResource("widgets"), Scale: Absent, Status: Absent}
	for range 2 {
		found, err := resources.Get(t.Context(), widget)
		require.NoError(t, err)
		assert.Equal(t, plain, found)
		s.documents[groupPath+"/v1"] = widgetsAndMore
	}
	assert.Len(t, s.requests, 2)

	found, err := resources.Refresh(t.Context(), widget)
	require.NoError(t, err)
	assert.Equal(t, Resource{GroupVersionResource: plain.GroupVersionResource, Namespaced: true, Scale: Present, Status: Present}, found)

	delete(s.documents, groupPath+"/v1")
	assert.True(t, resources.Forget(widget))
	_, err = resources.Get(t.Context(), widget)
	assert.True(t, meta.IsNoMatchError(err))
}

func TestTheReplicasFieldLastsAsLongAsTheScaleSubresource(t *testing.T) {
	s := &server{documents: map[string]string{}}
	resources := ResourcesFromDiscovery(s.client().RESTClient())
	resources.Amend(widget, Resource{Scale: Present, Replicas: []string{"spec", "instances"}})
	for _, tc := range []struct {
		document string
		want     []string
	}{{widgetsAndMore, []string{"spec", "instances"}}, {plainWidgets, nil}} {
		s.documents[groupPath+"/v1"] = tc.document
		found, err := resources.Refresh(t.Context(), widget)
		require.NoError(t, err)
		assert.Equal(t, tc.want, found.Replicas)
	}
}

func TestAFailedDiscoveryIsNoMissingKind(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	path := groupPath + "/v1"
	for name, tc := range map[string]struct {
		ctx    context.Context
		server server
		is     func(error) bool
	}{
		"forbidden":   {t.Context(), server{failures: map[string]int{path: http.StatusForbidden}}, apierrors.IsForbidden},
		"unavailable": {t.Context(), server{failures: map[string]int{path: http.StatusServiceUnavailable}}, apierrors.IsServiceUnavailable},
		"not JSON":    {t.Context(), server{documents: map[string]string{path: "<html>"}}, func(err error) bool { return err != nil }},
		"cancelled":   {cancelled, server{}, func(err error) bool { return assert.ErrorIs(t, err, context.Canceled) }},
	} {
		_, err := ResourcesFromDiscovery(tc.server.client().RESTClient()).Get(tc.ctx, widget)
		assert.True(t, tc.is(err), "%s: %v", name, err)
		assert.False(t, meta.IsNoMatchError(err), name)
	}
}

func TestAKindIsNotInstalledOnlyIfEveryVersionSaysSo(t *testing.T) {
	for name, tc := range map[string]struct {
		server                  server
		want                    []string
		isNotInstalled, isError bool
	}{
		"no group": {isNotInstalled: true},
		"other kinds": {
			server: server{documents: map[string]string{groupPath: inTwoVersions, groupPath + "/v1": `{"resources": []}`}}, isNotInstalled: true,
		},
		"in one version":  {server: server{documents: map[string]string{groupPath: inTwoVersions, groupPath + "/v2": plainWidgets}}, want: []string{"v2"}},
		"the group fails": {server: server{failures: map[string]int{groupPath: http.StatusServiceUnavailable}}, isError: true},
		"a version fails": {
			server:  server{documents: map[string]string{groupPath: inTwoVersions}, failures: map[string]int{groupPath + "/v2": http.StatusForbidden}},
			isError: true,
		},
	} {
		versions, err := ResourcesFromDiscovery(tc.server.client().RESTClient()).Versions(t.Context(), widget.GroupKind())
		assert.Equal(t, tc.want, versions, name)
		assert.Equal(t, tc.isNotInstalled || tc.isError, err != nil, name)
		assert.Equal(t, tc.isNotInstalled, errors.Is(err, ErrNotInstalled), name)
	}
}

// learningMapper comes to know the kind when it is reset.
type learningMapper struct{ *meta.DefaultRESTMapper }

func (m learningMapper) Reset() { m.Add(widget, meta.RESTScopeNamespace) }

func TestAMappersMissProvesNothing(t *testing.T) {
	fixed := meta.NewDefaultRESTMapper([]schema.GroupVersion{widget.GroupVersion()})
	resources := ResourcesFrom(Mapper{fixed})
	_, err := resources.Get(t.Context(), widget)
	assert.True(t, meta.IsNoMatchError(err))
	_, err = resources.Versions(t.Context(), widget.GroupKind())
	assert.True(t, meta.IsNoMatchError(err))
	require.NotErrorIs(t, err, ErrNotInstalled)
	assert.False(t, resources.Forget(widget), "it would repeat its answer")

	resources = ResourcesFrom(Mapper{learningMapper{fixed}})
	found, err := resources.Get(t.Context(), widget)
	require.NoError(t, err)
	assert.Equal(t, Resource{GroupVersionResource: widget.GroupVersion().WithResource("widgets"), Namespaced: true}, found)
	versions, err := resources.Versions(t.Context(), widget.GroupKind())
	require.NoError(t, err)
	assert.Contains(t, versions, "v1")
}

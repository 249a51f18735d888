package main

import (
	"context"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/reconcile"
)

// namedRequests counts the requests for one object, which leaves out discovery and OpenAPI.
type namedRequests struct {
	http.RoundTripper
	name  string
	count int
}

func (n *namedRequests) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, "/"+n.name) {
		n.count++
	}
	return n.RoundTripper.RoundTrip(r)
}

// freeAfterRestart applies an installed file with a new Applier and a warm cache, typed where
// client-go has the type, and counts the objects that cost no request.
func (c corpusRun) freeAfterRestart(file string) (free int) {
	objects, err := readInputs([]string{file}, nil)
	require.NoError(c.t, err)
	opts := reconcile.Options{FieldManager: "kconverge", DisableSSA: c.strategy == annotations.Merge}
	reader, err := reconcile.NewForConfig(c.cfg, opts)
	require.NoError(c.t, err)

	var live reconcile.Result
	opts.Cache.Get = func(_ context.Context, _ types.NamespacedName, into reconcile.Object) error { return live.Into(into) }
	for _, obj := range objects {
		if c.strategy == annotations.Replace {
			c.annotate(obj.Object, annotations.KeyReplace)
		}
		opts.Cache.Kinds = append(opts.Cache.Kinds, cachedForm(obj.Unstructured))
	}
	requests, cfg := &namedRequests{}, rest.CopyConfig(c.cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { requests.RoundTripper = next; return requests })
	restarted, err := reconcile.NewForConfig(cfg, opts)
	require.NoError(c.t, err)

	for _, obj := range objects {
		live, err = reader.Plan(c.t.Context(), obj.Unstructured, reconcile.WithNamespace(c.namespace))
		require.NoError(c.t, err)
		requests.name, requests.count = obj.GetName(), 0
		result, err := restarted.Apply(c.t.Context(), obj.Unstructured, reconcile.WithNamespace(c.namespace))
		require.NoError(c.t, err)
		assert.Equal(c.t, reconcile.Unchanged, result.Action, result)
		assert.LessOrEqual(c.t, requests.count, 1, result)
		if requests.count == 0 {
			free++
		} else {
			c.t.Log("needs a dry run:", result.Ref)
		}
	}
	return free
}

func cachedForm(u *unstructured.Unstructured) reconcile.Object {
	if typed, err := scheme.Scheme.New(u.GroupVersionKind()); err == nil {
		return typed.(reconcile.Object)
	}
	return u
}

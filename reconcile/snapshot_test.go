package reconcile_test

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/reconcile"
)

// snapshot is a cache of one object that moves only when the test says so.
type snapshot struct {
	*cluster
	of    *unstructured.Unstructured
	shown *unstructured.Unstructured
	// transform edits what is cached, as an informer's transform does.
	transform func(*unstructured.Unstructured)
	err       error
}

func (c *cluster) snapshot(of *unstructured.Unstructured) *snapshot {
	return &snapshot{cluster: c, of: of}
}

func (s *snapshot) sync() {
	if s.shown = s.get(s.of); s.shown != nil && s.transform != nil {
		s.transform(s.shown)
	}
}

// as returns the cache, holding objects of the Go type of kind.
func (s *snapshot) as(kind reconcile.Object) reconcile.Cache {
	return reconcile.Cache{Kinds: []reconcile.Object{kind}, Get: func(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
		switch {
		case s.err != nil:
			return s.err
		case s.shown == nil:
			return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
		default:
			return runtime.DefaultUnstructuredConverter.FromUnstructured(s.shown.DeepCopy().Object, into)
		}
	}}
}

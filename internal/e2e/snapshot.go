package e2e

import (
	"context"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/reconcile"
)

// Snapshot is a cache of one object that moves only when the test says so.
type Snapshot struct {
	*Cluster
	Of    *unstructured.Unstructured
	Shown *unstructured.Unstructured
	// Transform edits what is cached, as an informer's transform does.
	Transform func(*unstructured.Unstructured)
	Err       error
}

// Snapshot returns a cache of an object, which is empty until Sync.
func (c *Cluster) Snapshot(of *unstructured.Unstructured) *Snapshot {
	return &Snapshot{Cluster: c, Of: of}
}

// Sync makes the cache show the object as the server has it.
func (s *Snapshot) Sync() {
	if s.Shown = s.Get(s.Of); s.Shown != nil && s.Transform != nil {
		s.Transform(s.Shown)
	}
}

// As returns the cache, holding objects of the Go type of kind.
func (s *Snapshot) As(kind reconcile.Object) reconcile.Cache {
	return reconcile.Cache{Kinds: []reconcile.Object{kind}, Get: func(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
		switch {
		case s.Err != nil:
			return s.Err
		case s.Shown == nil:
			return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
		default:
			return s.Lend(s.Shown, into)
		}
	}}
}

// Lend fills into as a cache's Get does. An informer lends its own objects, so the test fails if
// anyone changes what it got.
func (c *Cluster) Lend(held *unstructured.Unstructured, into reconcile.Object) error {
	lent, original := held.DeepCopy().Object, held.DeepCopy().Object
	u, isUnstructured := into.(*unstructured.Unstructured)
	if !isUnstructured {
		return runtime.DefaultUnstructuredConverter.FromUnstructured(lent, into)
	}
	u.Object = lent
	c.T.Cleanup(func() { assert.Equal(c.T, original, lent, "a cached object was changed") })
	return nil
}

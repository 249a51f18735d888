package reconcile

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// Cache is your controller's informer cache. It may be stale, filtered, typed, stripped of
// managedFields, or fail. Each of these may cost a request, and none causes a wrong write.
type Cache struct {
	// Get fills into, which has the Go type of the matching entry of Kinds. If it has no such object,
	// it returns an error for which apierrors.IsNotFound is true. The Applier never changes what Get
	// puts there, so that need not be a deep copy. If it does not answer within two seconds, as when
	// the role may not list the kind, its context ends and the server is read. For the next minute, calls
	// for that kind wait only 10 ms.
	Get func(ctx context.Context, key types.NamespacedName, into Object) error
	// Kinds holds an empty object of each kind that the cache watches, in the form in which it does:
	// typed, unstructured, or as a metav1.PartialObjectMetadata with its apiVersion and kind. Get is
	// asked for no other kind, since controller-runtime's cache would start an informer for it.
	//
	// Metadata saves a read only with Options.OmitObject, and costs one after a restart or a change.
	Kinds []Object
	// Lookup is for a controller that starts informers as it runs. It is asked about a kind that Kinds
	// lacks, and returns an empty object in the form that the cache holds, or nil.
	Lookup func(schema.GroupVersionKind) Object
}

func (c Cache) internal() (cache observe.Cache) {
	if c.Get != nil {
		cache.Get = func(ctx context.Context, key types.NamespacedName, into intent.Object) error {
			return c.Get(ctx, key, into)
		}
	}
	if c.Lookup != nil {
		cache.Lookup = func(kind schema.GroupVersionKind) intent.Object { return c.Lookup(kind) }
	}
	for _, obj := range c.Kinds {
		cache.Kinds = append(cache.Kinds, obj)
	}
	return cache
}

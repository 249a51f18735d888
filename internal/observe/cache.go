package observe

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Cache is the caller's informer cache. Its zero value holds no kind.
type Cache struct {
	// Get fills into, or returns an error for which apierrors.IsNotFound is true.
	Get func(ctx context.Context, key types.NamespacedName, into intent.Object) error
	// Kinds has an empty object of each kind that the cache holds, in the form in which it does.
	Kinds []intent.Object
	// Lookup returns such an object for a kind that Kinds lacks, or nil.
	Lookup func(schema.GroupVersionKind) intent.Object
}

// cachedKind is the form in which the cache holds a kind.
type cachedKind struct {
	kind   schema.GroupVersionKind
	source source
	goType reflect.Type
	// stripsManagedFields is set once the cache is seen to drop managedFields. Until then, an object
	// that has none may really have lost them.
	stripsManagedFields atomic.Bool
	// shownWhole counts the objects that the cache has shown just as the server did, and hasDiffered is
	// set by the first that it has not.
	shownWhole  atomic.Int32
	hasDiffered atomic.Bool

	patience patience
}

// usuallyShowsAll reports whether it is no longer worth finding out how the cache shows each object.
// If it is wrong about one, that object is compared in full after its next status write.
func (k *cachedKind) usuallyShowsAll() bool {
	const enough = 8
	return k.shownWhole.Load() >= enough && !k.hasDiffered.Load()
}

func (k *cachedKind) noteComparison(same bool) {
	if same {
		k.shownWhole.Add(1)
	} else {
		k.hasDiffered.Store(true)
	}
}

// cachedKinds finds the form of a kind.
type cachedKinds struct {
	scheme *runtime.Scheme
	listed map[schema.GroupVersionKind]*cachedKind
	lookup func(schema.GroupVersionKind) intent.Object
	// lookedUp keeps what was learned of the forms that lookup gave.
	lookedUp sync.Map // schema.GroupVersionKind to *cachedKind
}

func (c *cachedKinds) index(cache Cache) error {
	namesKinds := len(cache.Kinds) > 0 || cache.Lookup != nil
	if (cache.Get != nil) != namesKinds {
		return errors.New("Options.Cache has only one of Get and Kinds; set both (Lookup can stand in for Kinds)")
	}
	c.lookup, c.listed = cache.Lookup, map[schema.GroupVersionKind]*cachedKind{}
	for i, obj := range cache.Kinds {
		if intent.IsNil(obj) {
			return fmt.Errorf("Options.Cache.Kinds[%d] is nil; give an empty object of the kind", i)
		}
		form, err := c.formOf(obj)
		if err != nil {
			return fmt.Errorf("Options.Cache.Kinds[%d]: %w", i, err)
		}
		c.listed[form.kind] = form
	}
	return nil
}

func (c *cachedKinds) formOf(obj intent.Object) (*cachedKind, error) {
	kind, err := intent.KindOf(obj, c.scheme)
	form := &cachedKind{kind: kind, source: typedCache, goType: reflect.TypeOf(obj)}
	switch obj.(type) {
	case *metav1.PartialObjectMetadata:
		form.source = metadataCache
		if err != nil {
			err = fmt.Errorf("it has metadata only, and %w", err)
		}
	case runtime.Unstructured:
		form.source = unstructuredCache
	}
	return form, err
}

// find returns nil if the cache does not hold the kind. It asks lookup every time, since a
// controller may start and stop informers as it runs.
func (c *cachedKinds) find(kind schema.GroupVersionKind) *cachedKind {
	if form := c.listed[kind]; form != nil || c.lookup == nil {
		return form
	}
	obj := c.lookup(kind)
	if intent.IsNil(obj) {
		return nil
	}
	if known, ok := c.lookedUp.Load(kind); ok && known.(*cachedKind).goType == reflect.TypeOf(obj) {
		return known.(*cachedKind)
	}
	// An object that holds any kind need not state this one. A Go type of another kind is of no use.
	form, err := c.formOf(obj)
	if form.source == typedCache && (err != nil || form.kind != kind) {
		return nil
	}
	form.kind = kind
	c.lookedUp.Store(kind, form)
	return form
}

func (k *cachedKind) newObject() intent.Object {
	var obj intent.Object
	switch k.source {
	case typedCache:
		return reflect.New(k.goType.Elem()).Interface().(intent.Object)
	case metadataCache:
		obj = &metav1.PartialObjectMetadata{}
	default:
		obj = &unstructured.Unstructured{}
	}
	obj.GetObjectKind().SetGroupVersionKind(k.kind)
	return obj
}

// read returns nil if the cache failed, or gave an object that no write could be based on.
func (k *cachedKind) read(ctx context.Context, cache Cache, id intent.Identity) *Snapshot {
	into := k.newObject()
	err := k.patience.bound(ctx, func(ctx context.Context) error {
		return cache.Get(ctx, types.NamespacedName{Namespace: id.Namespace, Name: id.Name}, into)
	})
	if apierrors.IsNotFound(err) {
		return &Snapshot{source: k.source, kind: k.kind}
	}
	isTheObject := into.GetName() == id.Name && into.GetNamespace() == id.Namespace
	hasPreconditions := into.GetUID() != "" && into.GetResourceVersion() != ""
	if err != nil || !isTheObject || !hasPreconditions {
		return nil
	}
	return &Snapshot{source: k.source, kind: k.kind, stored: into}
}

// view returns a server's object as the cache will show it, without managedFields. It is the same
// Snapshot if no Go type stands between the two.
func (k *cachedKind) view(onServer *Snapshot) *Snapshot {
	if k == nil || k.source != typedCache {
		return onServer
	}
	typed := k.newObject()
	// managedFields come through unchanged, and would take half of the time.
	withoutOwners := jsonval.With(onServer.Object(), nil, "metadata", "managedFields")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(withoutOwners, typed) != nil {
		return onServer
	}
	return &Snapshot{source: k.source, kind: k.kind, stored: typed}
}

// viewWithOwners is view as JSON values, with the managedFields.
func (k *cachedKind) viewWithOwners(obj map[string]any) map[string]any {
	viewed := k.view(OnServer(obj)).Object()
	if viewed == nil {
		return obj
	}
	return jsonval.With(viewed, fields.Raw(obj), "metadata", "managedFields")
}

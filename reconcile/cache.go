package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Cache is a controller's informer cache. What it returns may be stale, filtered, typed, stripped of
// managedFields or an error: each of these may cost a request, and none a wrong write.
type Cache struct {
	// Get fills into, which has the Go type of the matching entry of Kinds. It returns an error for
	// which apierrors.IsNotFound is true if it has no such object.
	Get func(ctx context.Context, key types.NamespacedName, into Object) error
	// Kinds holds an object, typed or unstructured, of each kind that the cache watches. It is
	// asked for no other, since controller-runtime's would start an informer for it.
	Kinds []Object
}

// cachedKind is the form in which the cache holds a kind.
type cachedKind struct {
	gvk schema.GroupVersionKind
	// goType is nil for unstructured objects.
	goType reflect.Type
	// strips is set once the cache is seen to drop managedFields. Until then, an object that has
	// none may really have lost them.
	strips *atomic.Bool
}

func (c Cache) index(scheme *runtime.Scheme) (map[schema.GroupVersionKind]cachedKind, error) {
	if (c.Get == nil) != (len(c.Kinds) == 0) {
		return nil, errors.New("Options.Cache has only one of Get and Kinds; set both")
	}
	byKind := map[schema.GroupVersionKind]cachedKind{}
	for i, obj := range c.Kinds {
		if isNil(obj) {
			return nil, fmt.Errorf("Options.Cache.Kinds[%d] is nil; give an empty object of the kind", i)
		}
		gvk, err := kindOf(obj, scheme)
		if err = cmp.Or(checkWhole(obj), err); err != nil {
			return nil, fmt.Errorf("Options.Cache.Kinds[%d]: %w", i, err)
		}
		kind := cachedKind{gvk: gvk, strips: &atomic.Bool{}}
		if _, isUnstructured := obj.(runtime.Unstructured); !isUnstructured {
			kind.goType = reflect.TypeOf(obj).Elem()
		}
		byKind[gvk] = kind
	}
	return byKind, nil
}

func (k cachedKind) newObject() Object {
	if k.goType != nil {
		return reflect.New(k.goType).Interface().(Object)
	}
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(k.gvk)
	return u
}

// get reads from the cache. The object is nil if it has none, and ok is false if it failed.
func (k cachedKind) get(ctx context.Context, cache Cache, ref Ref) (obj map[string]any, ok bool) {
	into := k.newObject()
	if err := cache.Get(ctx, types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, into); err != nil {
		return nil, apierrors.IsNotFound(err)
	}
	// Without these, a write could carry no precondition.
	if into.GetName() != ref.Name || into.GetNamespace() != ref.Namespace || into.GetUID() == "" || into.GetResourceVersion() == "" {
		return nil, false
	}
	obj, err := k.convert(into)
	return obj, err == nil
}

// convert copies even an unstructured object, which may be the informer's own.
func (k cachedKind) convert(obj Object) (map[string]any, error) {
	out, err := jsonval.FromStored(contentOf(obj))
	if err == nil {
		// Typed clients clear these.
		out["apiVersion"], out["kind"] = k.gvk.ToAPIVersionAndKind()
	}
	return out, err
}

// view returns a server's object as the cache will show it, so that the two can be compared.
func (k cachedKind) view(obj map[string]any) map[string]any {
	if k.goType == nil {
		return obj
	}
	typed := k.newObject()
	// managedFields come through unchanged, and would take half of the time.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(jsonval.With(obj, nil, "metadata", "managedFields"), typed) != nil {
		return obj
	}
	seen, err := k.convert(typed)
	if err != nil {
		return obj
	}
	return jsonval.With(seen, fields.Raw(obj), "metadata", "managedFields")
}

// Package builtin holds, as tables, what a real server knows of its built-in kinds.
package builtin

import (
	"fmt"
	"reflect"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/fake/internal/custom"
	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Scheme holds client-go's types. It is not client-go's own scheme, to which programs add theirs.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	return scheme
})

var compiledTypes = sync.OnceValues(func() (managedfields.TypeConverter, error) {
	return applyconfigurations.NewTypeConverter(Scheme()), nil
})

// Scale is the kind of every /scale subresource.
var Scale = sync.OnceValue(func() *kind.Kind {
	gvk, t := autoscalingv1.SchemeGroupVersion.WithKind("Scale"), reflect.TypeFor[autoscalingv1.Scale]()
	types := func() (managedfields.TypeConverter, error) { return custom.TypesOf(gvk, t) }
	return &kind.Kind{GVK: gvk, Format: &format{gvk: gvk, goType: t, types: types}}
})

// format is the kind.Format of a kind that has a Go type.
type format struct {
	gvk      schema.GroupVersionKind
	goType   reflect.Type
	defaults func(kind.Object)
	types    func() (managedfields.TypeConverter, error)
}

func (f *format) New() kind.Object {
	obj := reflect.New(f.goType).Interface().(kind.Object)
	obj.GetObjectKind().SetGroupVersionKind(f.gvk)
	return obj
}

func (f *format) Decode(data []byte) (kind.Object, []error, error) {
	obj := f.New()
	strict, err := kjson.UnmarshalStrict(data, obj)
	if err != nil {
		return nil, nil, err
	}
	if got := obj.GetObjectKind().GroupVersionKind().Kind; got != f.gvk.Kind {
		return nil, nil, fmt.Errorf("its kind is %q", got)
	}
	f.Default(obj)
	return obj, strict, nil
}

func (f *format) Default(obj runtime.Object) {
	if f.defaults != nil {
		f.defaults(obj.(kind.Object))
	}
}

func (f *format) Convert(obj runtime.Object, to schema.GroupVersion) (runtime.Object, error) {
	from := obj.GetObjectKind().GroupVersionKind()
	if _, loose := obj.(runtime.Unstructured); !loose && from.GroupVersion() == to {
		return obj, nil
	}
	target := to.WithKind(f.gvk.Kind)
	renames, ok := conversions[[2]schema.GroupVersionKind{from, target}]
	if !ok && from != target {
		// The field manager drops an entry whose version gives this error.
		return nil, runtime.NewNotRegisteredErrForKind(Scheme().Name(), target)
	}
	content, err := kind.Content(obj)
	if err != nil {
		return nil, err
	}
	converted, err := Scheme().New(target)
	if err != nil {
		return nil, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(renamed(content, renames), converted); err != nil {
		return nil, fmt.Errorf("unable to convert unstructured object to %v: %w", target, err)
	}
	converted.GetObjectKind().SetGroupVersionKind(target)
	return converted, nil
}

// message is a type that a real server stores as protobuf.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Store goes through protobuf, which forgets empty lists and parts of seconds, and respells quantities.
func (f *format) Store(obj kind.Object) (kind.Object, error) {
	data, err := obj.(message).Marshal()
	if err != nil {
		return nil, err
	}
	stored := f.New()
	err = stored.(message).Unmarshal(data)
	return stored, err
}

func (f *format) Load(stored kind.Object) (kind.Object, error) {
	obj, err := f.Convert(stored.DeepCopyObject(), f.gvk.GroupVersion())
	if err != nil {
		return nil, err
	}
	f.Default(obj)
	return obj.(kind.Object), nil
}

func (f *format) Types() (managedfields.TypeConverter, error) { return f.types() }

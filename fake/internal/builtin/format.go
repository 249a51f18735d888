// Package builtin holds, as tables, what a real server knows of its built-in kinds.
package builtin

import (
	"fmt"
	"reflect"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/openapi"
)

// Scheme holds client-go's types and that of a CRD. It is not client-go's own scheme, to which programs add theirs.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	return scheme
})

var compiledTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(Scheme()) })

// Scale is the kind of every /scale subresource.
var Scale = sync.OnceValue(func() *kind.Kind { return row{}.build(autoscalingv1.SchemeGroupVersion.WithKind("Scale")) })

// format is the kind.Format of a kind that has a Go type.
type format struct {
	gvk      schema.GroupVersionKind
	goType   reflect.Type
	defaults func(kind.Object)
	models   func() openapi.Models
	// describedByType marks a kind that the schema in client-go lacks.
	describedByType bool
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

// conversion gives a Go struct as the type of another version.
type conversion func(runtime.Object) (runtime.Object, error)

type direction struct{ from, to schema.GroupVersionKind }

// conversions holds those of the kinds that are served in two versions.
var conversions = map[direction]conversion{
	{coreEvent, newEvent}: renaming[eventsv1.Event](eventFields),
	{newEvent, coreEvent}: renaming[corev1.Event](inverse(eventFields)),
	{autoscalerV1, autoscalerV2}: func(obj runtime.Object) (runtime.Object, error) {
		return autoscalerToV2(obj.(*autoscalingv1.HorizontalPodAutoscaler)), nil
	},
	{autoscalerV2, autoscalerV1}: func(obj runtime.Object) (runtime.Object, error) {
		return autoscalerToV1(obj.(*autoscalingv2.HorizontalPodAutoscaler)), nil
	},
}

func (f *format) Convert(obj runtime.Object, to schema.GroupVersion) (runtime.Object, error) {
	from, target := obj.GetObjectKind().GroupVersionKind(), to.WithKind(f.gvk.Kind)
	convert, convertible := conversions[direction{from, target}]
	if from != target && !convertible {
		// The field manager drops an entry whose version gives this error.
		return nil, runtime.NewNotRegisteredErrForKind(Scheme().Name(), target)
	}
	obj, err := asStruct(obj)
	if err != nil || from == target {
		return obj, err
	}
	if obj, err = convert(obj); err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(target)
	return obj, nil
}

func asStruct(obj runtime.Object) (runtime.Object, error) {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return obj, nil
	}
	gvk := obj.GetObjectKind().GroupVersionKind()
	typed, err := Scheme().New(gvk)
	if err != nil {
		return nil, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.UnstructuredContent(), typed); err != nil {
		return nil, fmt.Errorf("unable to convert unstructured object to %v: %w", gvk, err)
	}
	typed.GetObjectKind().SetGroupVersionKind(gvk)
	return typed, nil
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
	if err := stored.(message).Unmarshal(data); err != nil {
		return nil, err
	}
	if old, ok := stored.(*autoscalingv1.HorizontalPodAutoscaler); ok {
		// An autoscaler is stored as v2, so a reader of either version sees the defaults of v2.
		current := autoscalerToV2(old)
		defaultAutoscaler(current)
		return current, nil
	}
	return stored, nil
}

func (f *format) Load(stored kind.Object) (kind.Object, error) {
	obj, err := f.Convert(stored.DeepCopyObject(), f.gvk.GroupVersion())
	if err != nil {
		return nil, err
	}
	f.Default(obj)
	return obj.(kind.Object), nil
}

func (f *format) Types() (managedfields.TypeConverter, error) {
	if f.describedByType {
		return managedfields.NewTypeConverter(f.models(), false)
	}
	return compiledTypes(), nil
}

func (f *format) Models() (openapi.Models, error) { return f.models(), nil }

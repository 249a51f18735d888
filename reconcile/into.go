package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Into overwrites obj, typed or unstructured, with a copy of the live object. A Go type of another
// kind is an error.
func (r Result) Into(obj Object) error {
	if err := r.into(obj); err != nil {
		return fmt.Errorf("%s: %w", r.Ref, err)
	}
	return nil
}

func (r Result) into(obj Object) error {
	live, err := r.copyOfObject()
	if err != nil {
		return err
	}
	if intent.IsNil(obj) || reflect.TypeOf(obj).Kind() != reflect.Pointer {
		return errors.New("there is nothing to copy it into; pass a pointer to an object")
	}
	if _, isUnstructured := obj.(runtime.Unstructured); !isUnstructured && !r.isGoTypeOf(live, obj) {
		return fmt.Errorf("it does not fit a %T; pass an object of its own kind and version", obj)
	}
	return fill(obj, live.Object)
}

// fill overwrites obj, which is a pointer, with an object of its own kind.
func fill(obj Object, live map[string]any) error {
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(live)
		return nil
	}
	decoded := reflect.New(reflect.TypeOf(obj).Elem())
	// The cause is left out, because it may quote a value.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(live, decoded.Interface()) != nil {
		return fmt.Errorf("its fields do not fit a %T; pass a type that matches the kind's schema", obj)
	}
	reflect.ValueOf(obj).Elem().Set(decoded.Elem())
	return nil
}

func (r Result) copyOfObject() (*unstructured.Unstructured, error) {
	switch {
	case r.Object != nil:
		return &unstructured.Unstructured{Object: jsonval.Copy(r.Object.Object)}, nil
	case r.omitted == nil && r.Action == "":
		return nil, errors.New("the result has no live object, because the call failed or the member's turn has not come; check the Action first")
	case r.omitted == nil:
		return nil, errors.New("there is no live object; check the Action first")
	case r.omitted.MetadataOnly():
		return nil, errors.New("there is no object to copy, because the cache holds only its metadata; read it from the server, or turn OmitObject off")
	default:
		return &unstructured.Unstructured{Object: r.omitted.Copy()}, nil
	}
}

// isGoTypeOf is needed because a Service would decode into a Deployment without complaint.
func (r Result) isGoTypeOf(live *unstructured.Unstructured, obj Object) bool {
	if _, fitsEveryKind := obj.(*metav1.PartialObjectMetadata); fitsEveryKind {
		return true
	}
	for _, known := range []*runtime.Scheme{cmp.Or(r.scheme, scheme.Scheme), scheme.Scheme} {
		if kinds, _, err := known.ObjectKinds(obj); err == nil {
			return slices.Contains(kinds, live.GroupVersionKind())
		}
	}
	// No scheme knows the type. It must then be named after the kind, or else have room for all of
	// the object's fields and not state another kind.
	goType := reflect.TypeOf(obj).Elem()
	if strings.Contains(strings.ToLower(goType.Name()), strings.ToLower(live.GetKind())) {
		return true
	}
	if stated := obj.GetObjectKind().GroupVersionKind().Kind; stated != "" && stated != live.GetKind() {
		return false
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(live.Object, reflect.New(goType).Interface(), true) == nil
}

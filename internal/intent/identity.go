package intent

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// Identity names an object.
type Identity struct {
	Kind            schema.GroupVersionKind
	Namespace, Name string
}

// Hash is the same for every API version of one object.
func (id Identity) Hash() uint64 {
	return hashStrings(0, id.Kind.Group, id.Kind.Kind, id.Namespace, id.Name)
}

// IsNil reports whether an interface holds nothing, or a nil pointer.
func IsNil[T any](v T) bool {
	value := reflect.ValueOf(v)
	if !value.IsValid() {
		return true
	}
	return value.Kind() == reflect.Pointer && value.IsNil()
}

// Identify names an object. Beside an error it returns as much as it could tell.
func Identify(obj Object, defaultNamespace string, scheme *runtime.Scheme) (Identity, error) {
	if IsNil(obj) {
		return Identity{}, errors.New("it is nil; pass a typed or unstructured object")
	}
	id := Identity{Namespace: cmp.Or(obj.GetNamespace(), defaultNamespace), Name: obj.GetName()}
	kind, err := KindOf(obj, scheme)
	if err != nil {
		return id, err
	}
	id.Kind = kind
	if id.Name == "" {
		return id, errors.New("it has no name; set metadata.name to a string (with generateName, every call would make another object)")
	}
	if faults := rest.IsValidPathSegmentName(id.Name); len(faults) > 0 {
		return id, fmt.Errorf("its name %s; correct metadata.name", faults[0])
	}
	return id, checkNamespaceIsText(obj)
}

// checkNamespaceIsText catches `namespace: 2024`, which GetNamespace reads as no namespace at all.
func checkNamespaceIsText(obj Object) error {
	u, isUnstructured := obj.(runtime.Unstructured)
	if !isUnstructured {
		return nil
	}
	stated := jsonval.Get(u.UnstructuredContent(), "metadata", "namespace")
	if _, isString := stated.(string); !isString && stated != nil {
		return fmt.Errorf("`metadata.namespace` is %s, but must be a string; quote it", jsonval.Describe(stated))
	}
	return nil
}

// KindOf returns an object's kind. For a Go type the scheme decides, since typed clients clear
// apiVersion and kind.
func KindOf(obj Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	stated := obj.GetObjectKind().GroupVersionKind()
	switch obj := obj.(type) {
	case *metav1.PartialObjectMetadata:
		return stated, checkKind(obj.APIVersion, obj.Kind)
	case runtime.Unstructured:
		return stated, checkKind(jsonval.String(obj.UnstructuredContent(), "apiVersion"), stated.Kind)
	}
	known, _, err := scheme.ObjectKinds(obj)
	switch {
	case err != nil:
		return stated, fmt.Errorf("the scheme does not know a %T; add its type to Options.Scheme", obj)
	case len(known) == 1:
		return known[0], nil
	case slices.Contains(known, stated):
		return stated, nil
	default:
		return stated, fmt.Errorf("the scheme has a %T under several kinds; set its apiVersion and kind", obj)
	}
}

var apiVersionForm = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[a-z0-9][a-z0-9-]*$`)

// IsAPIVersion reports whether text is an apiVersion whose parts are safe to put into a URL.
func IsAPIVersion(text string) bool { return apiVersionForm.MatchString(text) }

func checkKind(apiVersion, kind string) error {
	if kind == "" || !IsAPIVersion(apiVersion) {
		return errors.New(`it has no kind or no valid apiVersion; set both, as in kind "Deployment" and apiVersion "apps/v1"`)
	}
	return nil
}

// Content returns what holds an object's fields: its map, or the struct itself.
func Content(obj Object) any {
	if u, ok := obj.(runtime.Unstructured); ok {
		return u.UnstructuredContent()
	}
	return obj
}

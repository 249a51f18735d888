package kind

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Copy returns a deep copy.
func Copy(obj Object) Object { return obj.DeepCopyObject().(Object) }

// Content gives an object as JSON values. For an unstructured object they are its own.
func Content(obj runtime.Object) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// Lookup returns the value at a dotted path, or nil.
func Lookup(content map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(path, ".")...)
	return value
}

// CopyField sets a top-level field, such as "status", of one object to a copy of another's.
func CopyField(name string, to, from Object) {
	from = Copy(from)
	if u, ok := to.(*unstructured.Unstructured); ok {
		delete(u.Object, name)
		if value, ok := from.(*unstructured.Unstructured).Object[name]; ok {
			u.Object[name] = value
		}
		return
	}
	name = strings.ToUpper(name[:1]) + name[1:]
	if target := reflect.ValueOf(to).Elem().FieldByName(name); target.IsValid() {
		target.Set(reflect.ValueOf(from).Elem().FieldByName(name))
	}
}

// IsQualifiedFinalizer reports whether a finalizer has a domain, or is one of the few that need none.
func IsQualifiedFinalizer(name string) bool {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	return strings.Contains(name, "/") || slices.Contains(standard, name)
}

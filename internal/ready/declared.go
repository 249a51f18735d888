package ready

import (
	"reflect"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// progressFields are the fields of a status by which a controller reports its progress.
var progressFields = []string{"conditions", "observedGeneration", "phase", "state"}

// SchemaDeclaresStatus reports whether a kind's schema has status.conditions,
// status.observedGeneration, status.phase or status.state. The schema may be nil.
func SchemaDeclaresStatus(t *shape.Type) bool {
	if t == nil {
		return false
	}
	return slices.ContainsFunc(progressFields, func(name string) bool { return t.Field("status").Fields[name] != nil })
}

// GoTypeDeclaresStatus is [SchemaDeclaresStatus] for the Go type of an object. It is false for an
// unstructured object.
func GoTypeDeclaresStatus(obj any) bool {
	status := goField(reflect.TypeOf(obj), "status")
	return slices.ContainsFunc(progressFields, func(name string) bool { return goField(status, name) != nil })
}

// goField returns the type of a struct's field by its JSON name, or nil.
func goField(t reflect.Type, name string) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil {
		return nil
	}
	for _, field := range jsonval.GoFields(t) {
		if field.Name == name {
			return field.Type
		}
	}
	return nil
}

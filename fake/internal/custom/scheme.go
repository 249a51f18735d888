package custom

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// FromScheme returns kinds for the Go types of a scheme, outside the groups that skip names.
func FromScheme(scheme *runtime.Scheme, skip func(group string) bool) []*kind.Kind {
	var kinds []*kind.Kind
	families, types := map[schema.GroupKind]*family{}, scheme.AllKnownTypes()
	for gvk, t := range types {
		if gvk.Version == runtime.APIVersionInternal || gvk.Group == metav1.GroupName || skip(gvk.Group) ||
			!reflect.PointerTo(t).Implements(reflect.TypeFor[metav1.Object]()) {
			continue
		}
		versions, known := families[gvk.GroupKind()]
		if !known {
			versions = newFamily(gvk.GroupKind())
			families[gvk.GroupKind()] = versions
		}
		f, err := versions.add(gvk.Version, schemaOf(t, nil))
		must(err)
		if version.CompareKubeAwareVersionStrings(gvk.Version, versions.storage) > 0 {
			versions.storage = gvk.Version
		}
		// Between different Go types only the operator's own code can convert.
		versions.webhook = known
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		k := customKind(f, plural.Resource, f.root.Properties["status"] != nil)
		k.Traits |= kind.Namespaced
		kinds = append(kinds, k)
	}
	slices.SortFunc(kinds, func(a, b *kind.Kind) int { return cmp.Compare(a.GVK.String(), b.GVK.String()) })
	return kinds
}

// TypesOf returns the field manager's view of a Go type that client-go has no schema for.
func TypesOf(gvk schema.GroupVersionKind, t reflect.Type) (managedfields.TypeConverter, error) {
	versions := newFamily(gvk.GroupKind())
	if _, err := versions.add(gvk.Version, schemaOf(t, nil)); err != nil {
		return nil, err
	}
	return versions.types()
}

// schemaOf describes a Go type as a CRD generator would without markers. enclosing stops recursion.
func schemaOf(t reflect.Type, enclosing []reflect.Type) map[string]any {
	if t.Kind() == reflect.Pointer {
		return schemaOf(t.Elem(), enclosing)
	}
	freeForm := map[string]any{"x-kubernetes-preserve-unknown-fields": true}
	if t.Name() == "Unstructured" || slices.Contains(enclosing, t) ||
		len(enclosing) > 0 && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return freeForm
	}
	enclosing = append(slices.Clip(enclosing), t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Struct:
		return map[string]any{"type": "object", "properties": propertiesOf(t, enclosing)}
	case t.Kind() == reflect.Map:
		return map[string]any{"type": "object", "additionalProperties": schemaOf(t.Elem(), enclosing)}
	case t.Kind() == reflect.String, t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return map[string]any{"type": "string"}
	case t.Kind() == reflect.Slice:
		return map[string]any{"type": "array", "items": schemaOf(t.Elem(), enclosing)}
	case t.Kind() == reflect.Bool:
		return map[string]any{"type": "boolean"}
	case zero.CanInt(), zero.CanUint():
		return map[string]any{"type": "integer"}
	case zero.CanFloat():
		return map[string]any{"type": "number"}
	}
	return freeForm
}

func propertiesOf(t reflect.Type, enclosing []reflect.Type) map[string]any {
	properties := map[string]any{}
	for i := range t.NumField() {
		f := t.Field(i)
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case f.Anonymous && name == "":
			inline, _ := schemaOf(f.Type, enclosing)["properties"].(map[string]any)
			maps.Copy(properties, inline)
		case name == "metadata" && len(enclosing) == 1:
			// Every resource has it, and the server checks it by itself.
		case f.IsExported() && name != "-":
			properties[cmp.Or(name, f.Name)] = schemaOf(f.Type, enclosing)
		}
	}
	return properties
}

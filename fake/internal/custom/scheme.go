package custom

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// FromScheme returns kinds for the Go types of a scheme, outside the groups that skip names.
func FromScheme(scheme *runtime.Scheme, skip func(group string) bool) []*kind.Kind {
	var kinds []*kind.Kind
	families, types := map[schema.GroupKind]*family{}, scheme.AllKnownTypes()
	for gvk, t := range types {
		// A scheme also holds lists and options, which have no object metadata.
		isObject := reflect.PointerTo(t).Implements(reflect.TypeFor[metav1.Object]())
		isMachinery := gvk.Version == runtime.APIVersionInternal || gvk.Group == metav1.GroupName
		if !isObject || isMachinery || skip(gvk.Group) {
			continue
		}
		versions, known := families[gvk.GroupKind()]
		if known {
			versions.convert = cannotConvert
		} else {
			versions = newFamily(gvk.GroupKind())
			families[gvk.GroupKind()] = versions
		}
		source := schemaOf(t, nil)
		f := versions.add(gvk.Version, source)
		if version.CompareKubeAwareVersionStrings(gvk.Version, versions.storage) > 0 {
			versions.storage = gvk.Version
		}
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		_, hasStatus := source.Properties["status"]
		k := customKind(f, plural.Resource, hasStatus)
		k.Traits |= kind.Namespaced
		kinds = append(kinds, k)
	}
	slices.SortFunc(kinds, func(a, b *kind.Kind) int { return cmp.Compare(a.GVK.String(), b.GVK.String()) })
	return kinds
}

// cannotConvert stands between different Go types, which only the operator's own code can convert.
func cannotConvert(obj *unstructured.Unstructured, to schema.GroupVersion) (*unstructured.Unstructured, error) {
	from := obj.GroupVersionKind()
	return nil, kind.NotModelled("the conversion webhook of %s, from %s to %s, without the CRD that names it", from.GroupKind(), from.Version, to.Version)
}

// schemaOf describes a Go type as a CRD generator would without markers. enclosing stops recursion.
func schemaOf(t reflect.Type, enclosing []reflect.Type) *apiextensionsv1.JSONSchemaProps {
	type props = apiextensionsv1.JSONSchemaProps
	if t.Kind() == reflect.Pointer {
		return schemaOf(t.Elem(), enclosing)
	}
	freeForm := &props{XPreserveUnknownFields: ptr.To(true)}
	ownEncoding := len(enclosing) > 0 && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
	if t.Name() == "Unstructured" || slices.Contains(enclosing, t) || ownEncoding {
		return freeForm
	}
	enclosing = append(slices.Clip(enclosing), t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Struct:
		return &props{Type: "object", Properties: propertiesOf(t, enclosing)}
	case t.Kind() == reflect.Map:
		return &props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: schemaOf(t.Elem(), enclosing)}}
	case t.Kind() == reflect.String, t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &props{Type: "string"}
	case t.Kind() == reflect.Slice:
		return &props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: schemaOf(t.Elem(), enclosing)}}
	case t.Kind() == reflect.Bool:
		return &props{Type: "boolean"}
	case zero.CanInt(), zero.CanUint():
		return &props{Type: "integer"}
	case zero.CanFloat():
		return &props{Type: "number"}
	}
	return freeForm
}

func propertiesOf(t reflect.Type, enclosing []reflect.Type) map[string]apiextensionsv1.JSONSchemaProps {
	properties := map[string]apiextensionsv1.JSONSchemaProps{}
	for i := range t.NumField() {
		f := t.Field(i)
		switch name, _, _ := strings.Cut(f.Tag.Get("json"), ","); {
		case f.Anonymous && name == "":
			maps.Copy(properties, schemaOf(f.Type, enclosing).Properties)
		case name == "metadata" && len(enclosing) == 1:
			// Every resource has it, and the server checks it by itself.
		case f.IsExported() && name != "-":
			properties[cmp.Or(name, f.Name)] = *schemaOf(f.Type, enclosing)
		}
	}
	return properties
}

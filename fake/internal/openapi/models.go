// Package openapi describes kinds in OpenAPI, for clients and for the field manager.
package openapi

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Models holds schemas by the names under which they refer to each other.
type Models = map[string]*spec.Schema

// ObjectMeta returns the models that every kind needs for its metadata. Nobody may change them.
var ObjectMeta = sync.OnceValue(func() Models {
	models := Models{}
	describe(models, objectMeta)
	return models
})

var objectMeta = reflect.TypeFor[metav1.ObjectMeta]()

// ObjectMetaRef is the JSON of a schema that refers to the model of ObjectMeta.
func ObjectMetaRef() map[string]any {
	return map[string]any{"allOf": []any{map[string]any{"$ref": refPrefix + modelName(objectMeta)}}}
}

// OfType returns the models of a kind that has a Go type.
func OfType(gvk schema.GroupVersionKind, t reflect.Type) Models {
	models := Models{}
	describe(models, t)
	Label(models[modelName(t)], gvk)
	return models
}

// Label marks a model as that of a kind.
func Label(model *spec.Schema, gvk schema.GroupVersionKind) {
	model.AddExtension(kindExtension, []any{kindValue(gvk)})
}

const refPrefix, kindExtension = "#/components/schemas/", "x-kubernetes-group-version-kind"

func kindValue(gvk schema.GroupVersionKind) map[string]any {
	return map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}
}

func modelName(t reflect.Type) string { return util.ToRESTFriendlyName(t.PkgPath() + "." + t.Name()) }

// describe returns the schema of a Go type, and adds a model for each struct that it needs.
func describe(models Models, t reflect.Type) *spec.Schema {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(models, t.Elem())
	case reflect.Struct:
		name := modelName(t)
		if models[name] == nil {
			// The model is entered before it is filled, since a type may hold itself.
			models[name] = &spec.Schema{}
			describeStruct(models, models[name], t)
		}
		return spec.ComposedSchema(*spec.RefSchema(refPrefix + name))
	case reflect.Map:
		return spec.MapProperty(describe(models, t.Elem()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return spec.StrFmtProperty("byte")
		}
		return spec.ArrayProperty(describe(models, t.Elem()))
	case reflect.Bool:
		return spec.BoolProperty()
	case reflect.Int32:
		return spec.Int32Property()
	case reflect.Int64:
		return spec.Int64Property()
	case reflect.Float64:
		return spec.Float64Property()
	default:
		return spec.StringProperty()
	}
}

// ownEncoding is a struct that JSON shows as something else, such as a Quantity or a Time.
type ownEncoding interface {
	OpenAPISchemaType() []string
	OpenAPISchemaFormat() string
}

func describeStruct(models Models, model *spec.Schema, t reflect.Type) {
	switch zero := reflect.Zero(t).Interface().(type) {
	case interface{ OpenAPIV3OneOfTypes() []string }:
		for _, name := range zero.OpenAPIV3OneOfTypes() {
			model.OneOf = append(model.OneOf, *new(spec.Schema).Typed(name, ""))
		}
		model.Format = zero.(ownEncoding).OpenAPISchemaFormat()
	case ownEncoding:
		model.Type, model.Format = zero.OpenAPISchemaType(), zero.OpenAPISchemaFormat()
	default:
		model.Typed("object", "")
		model.Description = descriptions(t)[""]
		describeFields(models, model, t)
		addMergeRules(modelName(t), model)
	}
}

func describeFields(models Models, model *spec.Schema, t reflect.Type) {
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && name == "" {
			describeFields(models, model, f.Type)
			continue
		}
		if name == "-" || !f.IsExported() {
			continue
		}
		property := describe(models, f.Type).WithDescription(descriptions(t)[name])
		for tag, extension := range map[string]string{"patchStrategy": "x-kubernetes-patch-strategy", "patchMergeKey": "x-kubernetes-patch-merge-key"} {
			if value := f.Tag.Get(tag); value != "" {
				property.AddExtension(extension, value)
			}
		}
		model.SetProperty(cmp.Or(name, f.Name), *property)
	}
}

// descriptions holds the documentation of a struct under "", and that of each field under its name.
func descriptions(t reflect.Type) map[string]string {
	if documented, ok := reflect.Zero(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		return documented.SwaggerDoc()
	}
	return nil
}

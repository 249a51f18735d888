package custom

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/fake/internal/openapi"
)

// Models gives the schema as a server publishes it.
func (f *format) Models() (openapi.Models, error) {
	var source map[string]any
	if err := reread(f.source, &source); err != nil {
		return nil, err
	}
	publish(source, true)
	model := &spec.Schema{}
	if err := reread(source, model); err != nil {
		return nil, err
	}
	openapi.Label(model, f.gvk)
	var selectable []any
	for _, field := range f.selectable {
		selectable = append(selectable, map[string]any{"fieldPath": dotted(field.JSONPath)})
	}
	if selectable != nil {
		model.AddExtension("x-kubernetes-selectable-fields", selectable)
	}
	models := maps.Clone(openapi.ObjectMeta())
	models[f.modelName()] = model
	return models, nil
}

// reread converts a value to another Go type that has the same JSON.
func reread(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

func (f *format) modelName() string {
	parts := strings.Split(f.gvk.Group, ".")
	slices.Reverse(parts)
	return strings.Join(append(parts, f.gvk.Version, f.gvk.Kind), ".")
}

// publish spells out what the extensions imply, and the fields that every resource has.
func publish(value any, resource bool) {
	model, ok := value.(map[string]any)
	if !ok {
		return
	}
	properties, _ := model["properties"].(map[string]any)
	for _, property := range properties {
		publish(property, false)
	}
	publish(model["items"], false)
	publish(model["additionalProperties"], false)
	if model["x-kubernetes-int-or-string"] == true && model["anyOf"] == nil {
		model["anyOf"] = []any{map[string]any{"type": "integer"}, map[string]any{"type": "string"}}
	}
	if model["x-kubernetes-embedded-resource"] == true {
		required, _ := model["required"].([]any)
		model["required"] = append(required, "kind", "apiVersion")
	} else if !resource {
		return
	}
	if properties == nil {
		properties = map[string]any{}
		model["properties"] = properties
	}
	properties["apiVersion"] = map[string]any{"type": "string"}
	properties["kind"] = map[string]any{"type": "string"}
	properties["metadata"] = openapi.ObjectMetaRef()
}

package custom

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

const objectMetaModel = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"

//go:embed schemas.yaml
var schemasYAML []byte

var schemas = sync.OnceValue(func() map[string]map[string]any {
	var parsed map[string]map[string]any
	must(yaml.Unmarshal(schemasYAML, &parsed))
	return parsed
})

// must is for faults in what is compiled in, which no input can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func sharedModels() map[string]any { return map[string]any{objectMetaModel: schemas()["ObjectMeta"]} }

func (f *format) modelName() string {
	parts := strings.Split(f.gvk.Group, ".")
	slices.Reverse(parts)
	return strings.Join(append(parts, f.gvk.Version, f.gvk.Kind), ".")
}

// model is the schema as a server publishes it.
func (f *format) model() map[string]any {
	model := runtime.DeepCopyJSON(f.source)
	publish(model, true)
	model["x-kubernetes-group-version-kind"] = []any{
		map[string]any{"group": f.gvk.Group, "version": f.gvk.Version, "kind": f.gvk.Kind},
	}
	if f.selectable != nil {
		model["x-kubernetes-selectable-fields"] = f.selectable
	}
	return model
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
	properties["metadata"] = map[string]any{"allOf": []any{map[string]any{"$ref": "#/components/schemas/" + objectMetaModel}}}
}

func formats(kinds []*kind.Kind) (found []*format) {
	for _, k := range kinds {
		if f, ok := k.Format.(*format); ok {
			found = append(found, f)
		}
	}
	return found
}

// OpenAPI returns the v3 document for the kinds of one group version. It has schemas and no paths.
func OpenAPI(kinds []*kind.Kind) (map[string]any, error) {
	described := formats(kinds)
	if len(described) == 0 {
		return nil, kind.NotModelled("OpenAPI for the kinds that client-go has a schema for")
	}
	models := sharedModels()
	for _, f := range described {
		models[f.modelName()] = f.model()
	}
	return map[string]any{
		"openapi":    "3.0.0",
		"info":       map[string]any{"title": "Kubernetes CRD Swagger", "version": "v0.1.0"},
		"paths":      map[string]any{},
		"components": map[string]any{"schemas": models},
	}, nil
}

// OpenAPIDigest changes when the document for the kinds does. It is false if they have none.
func OpenAPIDigest(kinds []*kind.Kind) (string, bool) {
	described, hash := formats(kinds), sha256.New()
	for _, f := range described {
		fmt.Fprint(hash, f.gvk, identity(f.source), f.selectable)
	}
	return fmt.Sprintf("%X", hash.Sum(nil)), len(described) > 0
}

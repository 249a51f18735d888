package shape

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// definition is the part of an OpenAPI schema that matters here. kube-openapi's converter drops
// nullable, and returns types of a structured-merge-diff whose version we cannot name.
type definition struct {
	Ref                  string                 `json:"$ref"`
	AllOf                []*definition          `json:"allOf"`
	Type                 string                 `json:"type"`
	Format               string                 `json:"format"`
	Nullable             bool                   `json:"nullable"`
	Default              json.RawMessage        `json:"default"`
	Properties           map[string]*definition `json:"properties"`
	AdditionalProperties *schemaOrBool          `json:"additionalProperties"`
	Items                *definition            `json:"items"`

	Kinds           []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
	PreserveUnknown bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	MapType         string                    `json:"x-kubernetes-map-type"`
	ListType        string                    `json:"x-kubernetes-list-type"`
	ListKeys        []string                  `json:"x-kubernetes-list-map-keys"`
	PatchStrategy   string                    `json:"x-kubernetes-patch-strategy"`
	PatchKey        string                    `json:"x-kubernetes-patch-merge-key"`
}

// schemaOrBool is the type of additionalProperties, which may be true or false instead of a schema.
type schemaOrBool definition

func (s *schemaOrBool) UnmarshalJSON(text []byte) error {
	if string(text) == "true" || string(text) == "false" {
		s.PreserveUnknown = true
		return nil
	}
	return json.Unmarshal(text, (*definition)(s))
}

// FromOpenAPI returns the types of the kinds in an OpenAPI document, version 2 or 3, as JSON.
// Only those of the group and version are built.
func FromOpenAPI(document []byte, gv schema.GroupVersion) (map[string]*Type, error) {
	var doc struct {
		Definitions map[string]*definition
		Components  struct{ Schemas map[string]*definition }
	}
	if err := json.Unmarshal(document, &doc); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	r := resolver{definitions: doc.Components.Schemas, types: map[string]*Type{}}
	if r.definitions == nil {
		r.definitions = doc.Definitions
	}
	byKind := map[string]*Type{}
	for name, def := range r.definitions {
		for _, gvk := range def.kinds() {
			if gvk.GroupVersion() == gv {
				t := r.named(name)
				if t.Kind != Map {
					t = &Type{Elem: freeForm}
				}
				byKind[gvk.Kind] = object(t.Fields, t.Elem)
			}
		}
	}
	return byKind, nil
}

func (d *definition) kinds() []schema.GroupVersionKind {
	if d == nil {
		return nil
	}
	return d.Kinds
}

// resolver builds the types of one document. It builds each named definition once.
type resolver struct {
	definitions map[string]*definition
	types       map[string]*Type
}

func (r resolver) named(name string) *Type {
	t := r.types[name]
	if t == nil {
		t = &Type{Name: shortName(name)}
		r.types[name] = t
		if t.Name == "Quantity" {
			t.Kind = Quantity
		} else if def := r.definitions[name]; def != nil {
			r.fill(t, def)
		}
	}
	return t
}

func (r resolver) typeOf(def *definition) *Type {
	if def == nil {
		return unknown
	}
	ref := def.Ref
	if len(def.AllOf) == 1 && def.AllOf[0] != nil && def.Type == "" {
		ref = def.AllOf[0].Ref
	}
	t := &Type{}
	if ref == "" {
		r.fill(t, def)
	} else {
		*t = *r.named(path.Base(ref))
		if def.MapType != "" {
			t.Atomic = def.MapType == "atomic"
		}
	}
	t.Nullable = t.Nullable || def.Nullable
	// A default that does not parse stays unknown, which costs a dry run at most.
	_ = utiljson.Unmarshal(def.Default, &t.Default)
	return t
}

func (r resolver) fill(t *Type, def *definition) {
	switch {
	case def.Type == "array":
		t.Kind = List
		t.Keys, t.Atomic = def.listKeys()
		t.Elem = r.typeOf(def.Items)
	case def.Type == "object" || def.Properties != nil:
		t.Kind, t.Atomic, t.Fields = Map, def.MapType == "atomic", map[string]*Type{}
		if def.AdditionalProperties != nil {
			t.Elem = r.typeOf((*definition)(def.AdditionalProperties))
		} else if def.PreserveUnknown || len(def.Properties) == 0 {
			t.Elem = freeForm
		}
		for name, property := range def.Properties {
			t.Fields[name] = r.typeOf(property)
		}
	case def.Format == "int-or-string":
		t.Kind = Scalar
	default:
		t.Kind = map[string]Kind{"string": String, "integer": Number, "number": Number, "boolean": Boolean}[def.Type]
		t.Atomic = def.MapType == "atomic"
		if t.Kind == Any && def.PreserveUnknown {
			t.Elem = freeForm
		}
	}
}

// listKeys follows the list type, or the patch strategy where an older schema has no list type.
// See https://kubernetes.io/docs/reference/using-api/server-side-apply/#merge-strategy
func (d *definition) listKeys() (keys []string, atomic bool) {
	merges := d.ListType == "" && strings.Contains(d.PatchStrategy, "merge")
	switch {
	case d.ListType == "map":
		return slices.Sorted(slices.Values(d.ListKeys)), false
	case merges && d.PatchKey != "":
		return []string{d.PatchKey}, false
	default:
		return nil, d.ListType != "set" && !merges
	}
}

// shortName turns a schema's name for a built-in type into its Go name. It is "" for any other type.
func shortName(name string) string {
	if !strings.HasPrefix(name, "io.k8s.") {
		return ""
	}
	return name[strings.LastIndex(name, ".")+1:]
}

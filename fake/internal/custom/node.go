// Package custom serves the kinds that an OpenAPI schema describes: custom resources,
// and the few built-in kinds that client-go has no Go type for.
package custom

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// node is the part of a structural schema that pruning, defaulting and rules need.
type node struct {
	Type       string           `json:"type"`
	Format     string           `json:"format"`
	Properties map[string]*node `json:"properties"`
	Additional additional       `json:"additionalProperties"`
	Items      *node            `json:"items"`
	Default    any              `json:"default"`
	Nullable   bool             `json:"nullable"`
	Ref        string           `json:"$ref"`
	Pattern    string           `json:"pattern"`
	Required   []string         `json:"required"`

	Preserve    bool     `json:"x-kubernetes-preserve-unknown-fields"`
	Embedded    bool     `json:"x-kubernetes-embedded-resource"`
	IntOrString bool     `json:"x-kubernetes-int-or-string"`
	ListType    string   `json:"x-kubernetes-list-type"`
	ListKeys    []string `json:"x-kubernetes-list-map-keys"`
	Rules       []*rule  `json:"x-kubernetes-validations"`
}

// additional is the schema of a map's values, which may be given as a boolean.
type additional struct{ *node }

func (a *additional) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "true":
		a.node = &node{Preserve: true, Nullable: true}
	case "false":
	default:
		return kjson.UnmarshalCaseSensitivePreserveInts(data, &a.node)
	}
	return nil
}

// reread converts a JSON value to a Go type.
func reread(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

// child returns the schema of an object's field, or nil.
func (n *node) child(name string) *node {
	if property := n.Properties[name]; property != nil {
		return property
	}
	return n.Additional.node
}

// visitor sees a value, and its counterpart in the old object or nil.
type visitor func(n *node, path *field.Path, value, old any)

// walk visits every value that has a schema, parents first.
func (n *node) walk(path *field.Path, value, old any, visit visitor) {
	if n == nil || value == nil {
		return
	}
	visit(n, path, value, old)
	switch value := value.(type) {
	case map[string]any:
		before, _ := old.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(value)) {
			at := path.Key(name)
			if n.Properties[name] != nil {
				at = path.Child(name)
			}
			n.child(name).walk(at, value[name], before[name], visit)
		}
	case []any:
		before := n.byKey(old)
		for i, item := range value {
			var counterpart any
			if len(before) > 0 {
				counterpart = before[identity(n.itemKey(item))]
			}
			n.Items.walk(path.Index(i), item, counterpart, visit)
		}
	}
}

// byKey indexes a keyed list. The items of any other list have no counterparts.
func (n *node) byKey(list any) map[string]any {
	items, _ := list.([]any)
	if n.ListType != "map" {
		return nil
	}
	index := map[string]any{}
	for _, item := range items {
		index[identity(n.itemKey(item))] = item
	}
	return index
}

// itemKey is what must be unique in a set or a keyed list.
func (n *node) itemKey(item any) any {
	fields, ok := item.(map[string]any)
	if !ok || n.ListType != "map" {
		return item
	}
	key := map[string]any{}
	for _, name := range n.ListKeys {
		if value, ok := fields[name]; ok {
			key[name] = value
		}
	}
	return key
}

func identity(value any) string {
	data, _ := json.Marshal(value) // A JSON value always encodes.
	return string(data)
}

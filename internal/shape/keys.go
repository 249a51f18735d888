package shape

import (
	"encoding/json"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"
)

// identify finds an item's key. It is false for an item that has none of the list's keys.
func (t *Type) identify(item any) (Node, bool) {
	n := Node{Type: t.Item(), Value: item}
	if len(t.Keys) == 0 {
		v := value.NewValueInterface(item)
		n.Step.Value, n.ID = &v, string(appendText(nil, item))
		return n, true
	}
	fields, _ := item.(map[string]any)
	keys, id := make(value.FieldList, 0, len(t.Keys)), make([]byte, 0, 64)
	for _, name := range t.Keys {
		key := fields[name]
		if key == nil {
			key = n.Type.keyDefault(name)
		}
		if key != nil {
			keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(key)})
		}
		id = append(appendText(id, key), ',')
	}
	n.ID = string(id)
	n.Step.Key = &keys
	return n, fields != nil && len(keys) > 0
}

// appendText appends a spelling of a value that no other value has.
func appendText(id []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		return append(append(strconv.AppendInt(id, int64(len(v)), 10), ':'), v...)
	case int64:
		return strconv.AppendInt(id, v, 10)
	default:
		encoded, _ := json.Marshal(v)
		return append(id, encoded...)
	}
}

// idOf returns the ID of the item that a step leads to.
func (t *Type) idOf(step fieldpath.PathElement) string {
	var item any
	switch {
	case step.Value != nil:
		item = (*step.Value).Unstructured()
	case step.Key != nil:
		keys := map[string]any{}
		for _, key := range *step.Key {
			keys[key.Name] = key.Value.Unstructured()
		}
		item = keys
	}
	n, _ := t.identify(item)
	return n.ID
}

// keyDefault returns the value that identifies a list item which leaves the key out.
func (t *Type) keyDefault(key string) any {
	if value := t.Field(key).Default; value != nil {
		return value
	}
	// OpenAPI v2 carries no defaults, and this is the one that keys depend on in practice.
	if key == "protocol" {
		return "TCP"
	}
	return nil
}

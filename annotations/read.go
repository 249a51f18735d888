package annotations

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var errNotText = errors.New("the value is a list or a map; write it as a string, in quotes or after |")

// Read returns the directives of a typed or unstructured object, by their keys without the prefix. It
// returns nil if the object has none. [Config.Parse] checks the keys and the values.
//
// In an unstructured object, an unquoted YAML boolean or number is read as its text, and null as a blank
// value. A list or a map gives a terminal [*Error].
func (c Config) Read(obj metav1.Object) (map[string]string, error) {
	switch obj := obj.(type) {
	case nil:
		return nil, nil
	case runtime.Unstructured:
		// Its GetAnnotations returns nothing at all if one value is not a string.
		return c.readContent(obj.UnstructuredContent())
	default:
		return c.readStrings(obj.GetAnnotations()), nil
	}
}

func (c Config) readContent(obj map[string]any) (map[string]string, error) {
	metadata, _ := obj["metadata"].(map[string]any)
	if typed, ok := metadata["annotations"].(map[string]string); ok {
		return c.readStrings(typed), nil
	}
	all, _ := metadata["annotations"].(map[string]any)
	var found map[string]string
	var first *Error
	for annotation, value := range all {
		key, isDirective := c.cut(annotation)
		if !isDirective {
			continue
		}
		text, ok := scalarText(value)
		// Of several faults the first by name is reported, so that the message is always the same.
		comesFirst := first == nil || annotation < first.Key
		if !ok && comesFirst {
			first = c.inputError(key, errNotText)
		}
		found = with(found, key, text)
	}
	if first != nil {
		return nil, first
	}
	return found, nil
}

func (c Config) readStrings(all map[string]string) map[string]string {
	var found map[string]string
	for annotation, value := range all {
		if key, isDirective := c.cut(annotation); isDirective {
			found = with(found, key, value)
		}
	}
	return found
}

// with sets a key. It allocates the map only now, since most objects have no directive.
func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// scalarText returns what the author of an unquoted YAML value wrote. It is false for a list or a map.
func scalarText(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case string:
		return value, true
	case bool, int, int32, int64, float64, json.Number:
		return fmt.Sprint(value), true
	default:
		return "", false
	}
}

// Strip removes every annotation with the prefix from an unstructured object's content, in place. If no
// other annotation is left, it removes metadata.annotations too.
func (c Config) Strip(obj map[string]any) {
	metadata, _ := obj["metadata"].(map[string]any)
	emptied := false
	switch all := metadata["annotations"].(type) {
	case map[string]any:
		emptied = strip(c, all)
	case map[string]string:
		emptied = strip(c, all)
	}
	if emptied {
		delete(metadata, "annotations")
	}
}

func strip[V any](c Config, all map[string]V) (emptied bool) {
	before := len(all)
	maps.DeleteFunc(all, func(annotation string, _ V) bool {
		_, isDirective := c.cut(annotation)
		return isDirective
	})
	return before > 0 && len(all) == 0
}

package custom

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// prune removes unknown fields, which it names, and nulls that have no meaning.
func (n *node) prune(path *field.Path, value any) (unknown []error) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			switch child := n.child(name); {
			case n.Embedded && (name == "apiVersion" || name == "kind" || name == "metadata"):
			case child == nil && n.Preserve:
			case child == nil:
				delete(value, name)
				unknown = append(unknown, unknownField(path.Child(name).String()))
			case value[name] == nil && !child.Nullable && child.Default == nil:
				delete(value, name)
			default:
				unknown = append(unknown, child.prune(path.Child(name), value[name])...)
			}
		}
	case []any:
		for i := 0; i < len(value) && n.Items != nil; i++ {
			unknown = append(unknown, n.Items.prune(path.Index(i), value[i])...)
		}
	}
	return unknown
}

func unknownField(path string) error { return fmt.Errorf("unknown field %q", path) }

// fill sets defaults, also inside the defaults that it sets.
func (n *node) fill(value any) {
	if n == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for name, property := range n.Properties {
			if _, ok := value[name]; !ok && property != nil && property.Default != nil {
				value[name] = runtime.DeepCopyJSONValue(property.Default)
			}
		}
		for name := range value {
			value[name] = n.child(name).filled(value[name])
		}
	case []any:
		for i := range value {
			value[i] = n.Items.filled(value[i])
		}
	}
}

func (n *node) filled(value any) any {
	if value == nil && n != nil && !n.Nullable {
		value = runtime.DeepCopyJSONValue(n.Default)
	}
	n.fill(value)
	return value
}

// coerce makes content fit the schema as decoding does, and names the fields that it drops.
func (n *node) coerce(content map[string]any) (unknown []error, err error) {
	n.walk(nil, content, nil, func(n *node, path *field.Path, value, _ any) {
		if resource, ok := value.(map[string]any); ok && n.Embedded {
			dropped, fault := coerceMetadata(resource, path.Child("metadata"))
			unknown, err = append(unknown, dropped...), errors.Join(err, fault)
		}
	})
	unknown = append(unknown, n.prune(nil, content)...)
	n.fill(content)
	return unknown, err
}

// coerceMetadata passes metadata through its Go type, which drops empty and unknown fields.
func coerceMetadata(resource map[string]any, path *field.Path) (unknown []error, err error) {
	given, ok := resource["metadata"]
	if !ok {
		return nil, nil
	}
	var meta metav1.ObjectMeta
	strict, err := kjson.UnmarshalStrict([]byte(identity(given)), &meta)
	if err != nil {
		return nil, err
	}
	for _, fault := range strict {
		if at := kjson.FieldError(nil); errors.As(fault, &at) {
			unknown = append(unknown, unknownField(path.Child(at.FieldPath()).String()))
		}
	}
	resource["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&meta)
	return unknown, err
}

package custom

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"k8s.io/kube-openapi/pkg/validation/strfmt"
)

var (
	celKeywords = strings.Fields(
		"true false null in as break const continue else for function if import let loop package namespace return var void while")
	celEscapes = strings.NewReplacer("__", "__underscores__", ".", "__dot__", "-", "__dash__", "/", "__slash__")
)

// celValue gives a JSON value the names and types that a rule sees.
func (n *node) celValue(value any) any {
	if n == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return n.celObject(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = n.Items.celValue(item)
		}
		return items
	case int64:
		if n.Type == "number" {
			return float64(value)
		}
	case string:
		if formatted, err := n.celString(value); err == nil {
			return formatted
		}
	}
	return value
}

func (n *node) celObject(value map[string]any) map[string]any {
	fields := map[string]any{}
	for name, item := range value {
		switch property := n.Properties[name]; {
		case property == nil, n.Embedded && name == "metadata":
			fields[name] = n.Additional.celValue(item)
		case item == nil:
		case slices.Contains(celKeywords, name):
			fields[name] = property.celValue(item)
			fields["__"+name+"__"] = fields[name]
		default:
			fields[celEscapes.Replace(name)] = property.celValue(item)
		}
	}
	return fields
}

func (n *node) celString(value string) (any, error) {
	switch n.Format {
	case "date-time":
		return time.Parse(time.RFC3339Nano, value)
	case "date":
		return time.Parse(time.DateOnly, value)
	case "duration":
		return strfmt.ParseDuration(value)
	case "byte":
		return base64.StdEncoding.DecodeString(value)
	}
	return value, nil
}

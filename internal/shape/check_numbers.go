package shape

import (
	"encoding/json"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// ReadNumbers returns obj with each json.Number as a number, or as a string where the type has a
// string. It returns obj itself if that holds no json.Number.
func (t *Type) ReadNumbers(obj map[string]any) map[string]any {
	if !jsonval.HasJSONNumber(obj) {
		return obj
	}
	return t.readNumbers(obj).(map[string]any)
}

func (t *Type) readNumbers(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, child := range v {
			out[name] = t.Field(name).readNumbers(child)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = t.Item().readNumbers(item)
		}
		return out
	case json.Number:
		return t.readNumber(v)
	default:
		return v
	}
}

func (t *Type) readNumber(n json.Number) any {
	number := jsonval.ParseNumber(n)
	_, isInteger := number.(int64)
	switch {
	case t.Kind == String, t.Kind == Bytes:
		return string(n)
	case t.Kind == Quantity:
		// The server stores a quantity as a string, and a float64 would round it.
		return string(n)
	case t.Kind == Scalar && !isInteger:
		// An int-or-string takes 0.5 only as a string.
		return string(n)
	default:
		return number
	}
}

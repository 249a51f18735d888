// Package jsonval works on JSON values as unstructured objects hold them: nil, bool, int64,
// float64, string, []any and map[string]any. A desired object may also hold a json.Number, until
// its schema says whether that is a number or a string.
package jsonval

import (
	"encoding/json"
	"maps"
	"slices"
)

// Equal reports whether two values are the same JSON. 1 and 1.0 are.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case nil, bool, int64, float64, json.Number, string:
		return canonical(a) == canonical(b)
	default:
		return false
	}
}

// IsZero reports whether v is null, false, 0 or empty.
func IsZero(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	default:
		v = canonical(v)
		return v == nil || v == false || v == "" || v == int64(0)
	}
}

// Get returns the value under the keys, or nil.
func Get(obj map[string]any, keys ...string) any {
	var v any = obj
	for _, key := range keys {
		m, _ := v.(map[string]any)
		v = m[key]
	}
	return v
}

// Map returns the map under the keys, or nil.
func Map(obj map[string]any, keys ...string) map[string]any {
	m, _ := Get(obj, keys...).(map[string]any)
	return m
}

// String returns the string under the keys, or "".
func String(obj map[string]any, keys ...string) string {
	s, _ := Get(obj, keys...).(string)
	return s
}

// With returns obj with v under the keys. It copies the maps on the way and shares the rest.
func With(obj map[string]any, v any, keys ...string) map[string]any {
	out := make(map[string]any, len(obj)+1)
	maps.Copy(out, obj)
	if len(keys) > 1 {
		v = With(Map(obj, keys[0]), v, keys[1:]...)
	}
	out[keys[0]] = v
	return out
}

// Without returns a shallow copy of obj that lacks the keys. Unlike maps.Clone, it never returns nil.
func Without(obj map[string]any, keys ...string) map[string]any {
	out := make(map[string]any, len(obj))
	maps.Copy(out, obj)
	for _, key := range keys {
		delete(out, key)
	}
	return out
}

// Contains reports whether the test is true for v or for any value inside it.
func Contains(v any, test func(any) bool) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, child := range v {
			if Contains(child, test) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if Contains(child, test) {
				return true
			}
		}
	}
	return test(v)
}

// Describe names the JSON type of v, for messages that must not quote it.
func Describe(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	default:
		return "a number"
	}
}

// Copy returns a deep copy of an object.
func Copy(obj map[string]any) map[string]any {
	return CopyValue(obj).(map[string]any)
}

// CopyValue returns a deep copy of a value. Unlike runtime.DeepCopyJSONValue, it does not panic on a Go
// type that JSON lacks.
func CopyValue(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, child := range v {
			out[key] = CopyValue(child)
		}
		return out
	case map[string]string:
		out := make(map[string]any, len(v))
		for key, text := range v {
			out[key] = text
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = CopyValue(item)
		}
		return out
	default:
		return v
	}
}

// HasChildren reports whether v is a map or a list, and is not empty.
func HasChildren(v any) bool {
	switch v.(type) {
	case map[string]any, []any:
		return !IsZero(v)
	default:
		return false
	}
}

package jsonval

import (
	"encoding/json"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// wholeAsInt64 returns f as an int64 if it is whole, which is how it reads back from a server.
func wholeAsInt64(f float64) any {
	if f >= -(1<<63) && f < 1<<63 && f == float64(int64(f)) {
		return int64(f)
	}
	return f
}

// ParseNumber returns the int64 or float64 that a server would read. A json.Number can hold any
// text, and one that is not a number comes back as a string.
func ParseNumber(n json.Number) any {
	var parsed any
	if utiljson.Unmarshal([]byte(n), &parsed) == nil {
		switch parsed.(type) {
		case int64, float64:
			return canonical(parsed)
		}
	}
	return string(n)
}

// Text returns a string, or the digits of a json.Number. It is for a field that is known to hold a
// string.
func Text(v any) (string, bool) {
	if n, isNumber := v.(json.Number); isNumber {
		return string(n), true
	}
	text, isString := v.(string)
	return text, isString
}

// canonical gives all spellings of a number one Go type, and leaves other values alone.
func canonical(v any) any {
	switch v := v.(type) {
	case float64:
		return wholeAsInt64(v)
	case json.Number:
		return ParseNumber(v)
	}
	return v
}

// HasJSONNumber reports whether v is or contains a json.Number.
func HasJSONNumber(v any) bool {
	return Contains(v, func(v any) bool {
		_, isNumber := v.(json.Number)
		return isNumber
	})
}

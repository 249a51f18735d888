package jsonval

import (
	"encoding/json"
	"hash/maphash"
	"math"
)

// The seed differs from process to process, so nobody can prepare two values that collide, and
// a hash says nothing of a Secret to anyone who sees it.
var seed = maphash.MakeSeed()

// Each JSON type mixes in a tag of its own, so that "", [] and {} differ.
const (
	tagOther = iota
	tagFalse
	tagTrue
	tagInteger
	tagFloat
	tagNumberText
	tagList
	tagMap
)

// Hash digests a value. Equal values have equal hashes within one process, except that a
// json.Number equals only the same text.
func Hash(v any) uint64 {
	switch v := v.(type) {
	case string:
		return HashString(v)
	case map[string]any:
		// A sum does not depend on the order of iteration.
		var sum uint64
		for key, child := range v {
			sum += Mix(HashString(key), Hash(child))
		}
		return Mix(tagMap, sum)
	case []any:
		h := uint64(tagList)
		for _, item := range v {
			h = Mix(h, Hash(item))
		}
		return h
	case int64:
		return Mix(tagInteger, uint64(v))
	case float64:
		if whole, ok := Number(v).(int64); ok {
			return Hash(whole)
		}
		return Mix(tagFloat, math.Float64bits(v))
	case json.Number:
		// In a string field, 1.0 and 1 differ, and so the text counts.
		return Mix(tagNumberText, HashString(string(v)))
	case bool:
		if v {
			return tagTrue
		}
		return tagFalse
	default:
		return tagOther
	}
}

// HashString digests a string.
func HashString(s string) uint64 { return maphash.String(seed, s) }

// Mix digests two hashes, in order.
func Mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

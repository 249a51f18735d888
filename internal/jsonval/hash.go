package jsonval

import (
	"encoding/json"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
)

// The seed differs from process to process, so nobody can prepare two values that collide, and
// a hash says nothing of a Secret to anyone who sees it.
var seed = maphash.MakeSeed()

// Each JSON type mixes in a tag of its own, so that "", [] and {} differ.
const (
	tagNull = iota
	tagFalse
	tagTrue
	tagInteger
	tagFloat
	tagNumberText
	tagList
	tagMap
	// These replace the value at an omitted path.
	tagOmitted
	tagOmittedZero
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
		return hashInteger(v)
	case float64:
		if whole, ok := wholeAsInt64(v).(int64); ok {
			return hashInteger(whole)
		}
		return Mix(tagFloat, math.Float64bits(v))
	case json.Number:
		// In a string field, 1.0 and 1 differ, and so the text counts.
		return Mix(tagNumberText, HashString(string(v)))
	case bool:
		return hashBool(v)
	default:
		return tagNull
	}
}

func hashInteger(n int64) uint64 { return Mix(tagInteger, uint64(n)) }

func hashBool(b bool) uint64 {
	if b {
		return tagTrue
	}
	return tagFalse
}

// HashString digests a string.
func HashString(s string) uint64 { return maphash.String(seed, s) }

// mixKeys are as secret as the seed.
var mixKeys = [4]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}

// Mix digests two hashes, in order. It is two keyed multiplications, as in wyhash. It runs once for
// each field of an object, and maphash.Comparable would take a quarter of the time of hashing one.
func Mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^mixKeys[0], b^mixKeys[1])
	high, low = bits.Mul64(high^mixKeys[2], low^mixKeys[3])
	return high ^ low
}

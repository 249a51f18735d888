package jsonval_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/jsonval"
)

type object = map[string]any

func TestEqualAndHashTellTheSameValuesApart(t *testing.T) {
	distinct := []any{
		nil, false, true, "", "0", int64(0), int64(9007199254740993), float64(9007199254740992), 0.5, []any{}, object{},
		[]any{"a", "b"}, []any{"b", "a"}, []any{"ab"}, []any{[]any{"a"}, "b"},
		object{"a": "b"}, object{"b": "a"}, object{"a": nil}, object{"a": "1", "b": "2"}, object{"a": "2", "b": "1"},
	}
	for i, a := range distinct {
		for j, b := range distinct {
			assert.Equal(t, i == j, jsonval.Equal(a, b), "%v and %v", a, b)
			assert.Equal(t, i == j, jsonval.Hash(a) == jsonval.Hash(b), "%v and %v", a, b)
		}
	}
	assert.True(t, jsonval.Equal(int64(2), 2.0))
	assert.Equal(t, jsonval.Hash(int64(2)), jsonval.Hash(2.0))
}

func TestNewPatch(t *testing.T) {
	from := object{"same": []any{"a"}, "gone": "a", "map": object{"a": "1", "b": "1"}}
	assert.Equal(t, jsonval.Patch{Body: object{"gone": nil, "map": object{"a": "2"}}},
		jsonval.NewPatch(from, object{"same": []any{"a"}, "map": object{"a": "2", "b": "1"}}))
	assert.True(t, jsonval.NewPatch(from, jsonval.With(from, []any{"b"}, "same")).Rebuilds)
	assert.True(t, jsonval.NewPatch(from, jsonval.Without(from, "map")).Rebuilds)
	assert.True(t, jsonval.NewPatch(from, jsonval.With(from, []any{object{"a": nil}}, "new")).NeedsNull)
}

package converge

import (
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// generations is a range of one object's generations that all have the same spec.
type generations struct{ first, current int64 }

// sameStatus reports whether a wanted value differs from the live one at most in an observedGeneration
// that would move to the current generation from another of the range.
func (g generations) sameStatus(want, have any) bool {
	switch want := want.(type) {
	case []any:
		items, isList := have.([]any)
		return isList && slices.EqualFunc(want, items, g.sameStatus)
	case map[string]any:
		const key = "observedGeneration"
		fields, isMap := have.(map[string]any)
		if observed, isSet := fields[key].(int64); isSet && want[key] == g.current && g.first <= observed && observed < g.current {
			want = jsonval.With(want, observed, key)
		}
		return isMap && maps.EqualFunc(want, fields, g.sameStatus)
	default:
		return jsonval.Equal(want, have)
	}
}

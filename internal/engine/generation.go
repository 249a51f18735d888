package engine

import (
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// OnlyObserves reports whether a status differs from the live one only in observing the current
// generation in place of an earlier one, from first on.
func (p *Plan) OnlyObserves(first, current int64) bool {
	return len(p.Changes) > 0 && generations{first, current}.sameStatus(p.Target()["status"], p.merge.in.Live["status"])
}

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

package engine

import (
	"slices"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Verdict is what a comparison without the server can tell.
type Verdict int

// The verdicts. A wrong Different costs a write that changes nothing; Same must never be wrong.
const (
	// Same means that no write is needed.
	Same Verdict = iota
	// Unsure means that a default or the server's spelling may explain every difference.
	Unsure
	// Different means that a write changes the object, unless admission undoes it.
	Different
)

func (m *objectMerge) verdict() Verdict {
	switch {
	case m.live == nil, m.bookkeepingIsStale(), slices.ContainsFunc(m.changes, m.isCertain):
		return Different
	case len(m.changes) > 0, m.prunesByApplyEntry() && !m.applyIsCurrent():
		return Unsure
	default:
		return Same
	}
}

// prunesByApplyEntry reports whether nothing but our Apply entry says what we applied.
func (m *objectMerge) prunesByApplyEntry() bool {
	return m.owners.record == nil && m.in.Part != StatusOnly
}

// isCertain reports whether the server is sure to make a change, unless admission undoes it.
func (m *objectMerge) isCertain(c change) bool {
	switch {
	case c.reordered:
		return true
	case c.from == nil:
		return m.isCertainAddition(c)
	case c.to == nil:
		return m.isCertainRemoval(c)
	default:
		return c.to.Type.Contradicts(c.to.Value, c.from.Value)
	}
}

func (m *objectMerge) isCertainAddition(c change) bool {
	switch {
	case isEmptyList(c.to.Value):
		// Most kinds do not store one.
		return false
	case !fields.At(m.owners.before, c.path).Any():
		return true
	default:
		// We applied the field before, and it is absent. Either someone removed it, or the server does not
		// store it. The second is possible for a zero value, and for one that our Apply entry still owns.
		return !jsonval.IsZero(c.to.Value) && !fields.At(m.owners.apply, c.path).Any()
	}
}

func (m *objectMerge) isCertainRemoval(c change) bool {
	switch {
	case fields.At(m.owners.before, c.path).Any():
		return true
	case m.in.Strategy == Replace:
		// A struct's field may come back as a default, and what nobody owns may be admission's.
		return !c.from.Declared && m.owners.hasManagedFields() && len(m.owners.takenFrom(c)) > 0
	default:
		// Without a schema, a field in a list that we applied as one value may be a default.
		return c.from.IsItem() || !c.from.Type.Guessed
	}
}

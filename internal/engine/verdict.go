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
	Same Verdict = iota
	// Unsure means that a default or the server's spelling may explain every difference.
	Unsure
	Different
)

func (o *merged) judge() Verdict {
	switch {
	case o.recordIsStale() || slices.ContainsFunc(o.changes, o.isCertain):
		return Different
	case len(o.changes) > 0:
		return Unsure
	case o.in.Part != StatusOnly && o.owners.record == nil && !o.applyIsCurrent():
		return Unsure
	default:
		return Same
	}
}

// recordIsStale reports whether later pruning needs a write now, even if no value changes.
func (o *merged) recordIsStale() bool {
	switch {
	case o.in.Part == StatusOnly:
		return len(o.owners.adopted) > 0 && !o.in.StatusSubresource
	case len(o.owners.adopted) > 0, o.markerIsStale():
		return true
	case o.leaves():
		return o.owners.record != nil || !o.owners.apply.Empty()
	case o.owners.record != nil:
		return !o.owners.record.Equals(o.applied)
	default:
		return o.in.Strategy != SSA && !o.applyIsCurrent()
	}
}

func (o *merged) markerIsStale() bool {
	marker := o.in.Marker
	return marker.Key != "" && jsonval.String(o.in.Live, "metadata", "annotations", marker.Key) != marker.Value
}

// applyIsCurrent reports whether our server-side apply entry holds just what we apply.
func (o *merged) applyIsCurrent() bool {
	sameVersion := o.in.Strategy != SSA || o.owners.applyVersion == "" || o.owners.applyVersion == o.in.Desired["apiVersion"]
	return sameVersion && o.owners.apply.Leaves().Equals(o.applied.Leaves())
}

func (o *merged) isCertain(c change) bool {
	switch {
	case c.reordered:
		return true
	case c.from == nil:
		if items, isList := c.to.Value.([]any); isList && len(items) == 0 {
			return false
		}
		// What we hold but do not find, the server or a webhook drops.
		return !fields.At(o.owners.before, c.path).Any() || !jsonval.IsZero(c.to.Value) && !fields.At(o.owners.apply, c.path).Any()
	case c.to == nil:
		// A struct's field may come back as a default, which its creator holds.
		return o.in.Strategy != Replace || fields.At(o.owners.before, c.path).Any() ||
			!c.from.Declared && o.owners.tracked() && len(o.owners.holders(c)) > 0
	default:
		return c.to.Type.Contradicts(c.to.Value, c.from.Value)
	}
}

// Alters reports whether the write that got this reply, for real or in a dry run, changes the object.
func (o *merged) Alters(w Request, reply map[string]any) bool {
	if o.recordIsStale() || len(diff(o.live, o.content(reply))) > 0 {
		return true
	}
	if o.in.Strategy != SSA || o.owners.record != nil || o.in.Part == StatusOnly {
		return false
	}
	if w.Method != Apply {
		return !o.applyIsCurrent()
	}
	after, err := readOwners(Input{Live: reply, Manager: o.in.Manager}, nil)
	return err != nil || !after.apply.Equals(o.owners.apply) || after.applyVersion != o.owners.applyVersion
}

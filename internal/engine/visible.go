package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/shape"
)

// A cached object may have lost fields to a transform or to its Go type. Its managedFields still
// name them, which is what the tests in this file go by.

// LacksDropped reports whether the live object lacks our record, or a field that we applied and
// no longer send. A write could then forget the field, or remove one that is to stay.
func (o *Outcome) LacksDropped() bool {
	dropped := o.owners.before.Difference(fields.Of(o.sent))
	for _, e := range o.owners.entries {
		if o.owners.record == nil && e.Set.Has(recordPath(o.in.Manager)) {
			return true
		}
	}
	return !dropped.Empty() && !dropped.Difference(fields.Everything(o.live)).Empty()
}

// InventsApplied reports whether the live object shows a field of ours that nobody holds, as a Go
// type does with a zero that the stored object lacks.
func (o *Outcome) InventsApplied() bool {
	held := fields.Union(o.owners.entries, func(fields.Entry) bool { return true })
	invented := false
	fields.Of(o.sent).Leaves().Iterate(func(path fieldpath.Path) { invented = invented || !fields.At(held, path).Any() })
	return invented && o.owners.tracked()
}

// LacksManaged reports whether an object lacks a field that some manager holds.
func LacksManaged(t *shape.Type, live map[string]any) bool {
	entries, err := fields.Entries(live)
	if err != nil {
		return true
	}
	lacks := false
	held := fields.Union(entries, func(fields.Entry) bool { return true })
	held.Difference(fields.Everything(shape.Root(t, live))).Iterate(func(path fieldpath.Path) {
		// A zero can be held though it is not stored.
		lacks = lacks || !typeAt(t, path).OmitsZero
	})
	return lacks
}

func typeAt(t *shape.Type, path fieldpath.Path) *shape.Type {
	for _, step := range path {
		if step.FieldName != nil {
			t = t.Field(*step.FieldName)
		} else {
			t = t.Item()
		}
	}
	return t
}

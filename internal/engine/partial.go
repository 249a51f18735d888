package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
)

// This file has the rules for a few fields of an object that belongs to someone else.

// isPartial reports whether the rest of the object is someone else's.
func (in Input) isPartial() bool { return in.Part == SomeFields || in.Part == NoFields }

// leavesObject reports whether the write ends our part in the object, so that no record and no
// managedFields entry of ours is to stay.
func (m *objectMerge) leavesObject() bool {
	return m.in.isPartial() && m.applied != nil && m.applied.Empty()
}

// contributed returns the fields to record on an object without managedFields: those that we added
// or changed. Nothing else would show later that the container to which we added a variable was
// there before us, and must stay after us.
func (m *objectMerge) contributed() *fieldpath.Set {
	found := fields.Everything(m.live).Difference(m.owners.before).Difference(changedPaths(m.changes))
	return fields.Everything(m.sent).Difference(found)
}

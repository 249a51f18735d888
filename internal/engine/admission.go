package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
)

// AlreadyAdmitted returns the paths of the changes that admission would undo. admitted is the reply to a
// dry-run create of the desired object. Where the live object has the same value as that, it differs from
// the manifest only because a webhook rewrote it. The result is nil if there is no such path.
func (p *Plan) AlreadyAdmitted(admitted map[string]any) (same []fieldpath.Path) {
	m := p.merge
	differing := changedPaths(diff(m.live, m.content(admitted)))
	for _, c := range m.changes {
		isDropped := c.to == nil && fields.At(m.owners.before, c.path).Any()
		if !isDropped && !fields.Touches(differing, c.path) {
			same = append(same, c.path)
		}
	}
	return same
}

// changesValues reports whether the changes that the server made are more than admission's stamps.
func (m *objectMerge) changesValues(made []change) bool {
	// A webhook may turn a field into an annotation, such as a password into its hash. So if the reply
	// lacks a field that we add, even a stamp counts.
	madePaths := changedPaths(made)
	isConsumed := func(c change) bool { return c.from == nil && isPresent(c.to) && !fields.Touches(madePaths, c.path) }
	if len(made) > 0 && slices.ContainsFunc(m.changes, isConsumed) {
		return true
	}
	return slices.ContainsFunc(made, func(c change) bool { return !m.isStamp(c) })
}

// isStamp reports whether a change is a new value for a label or an annotation that we do not apply.
// Only admission makes those. A webhook that stamps every write would make every dry run differ.
func (m *objectMerge) isStamp(c change) bool {
	steps := objpath.Of(c.path).Steps()
	if c.from == nil || c.to == nil || len(steps) < 3 {
		return false
	}
	grandparent, parent := steps[len(steps)-3].Name, steps[len(steps)-2].Name
	isLabelOrAnnotation := grandparent == "metadata" && (parent == "annotations" || parent == "labels")
	return isLabelOrAnnotation && !m.sentFields.Has(c.path) && !m.owners.before.Has(c.path)
}

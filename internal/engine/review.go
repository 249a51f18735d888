package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// Review is what a request really changed, or in a dry run would change.
type Review struct {
	// Alters is false if the request leaves the object as it is, or only renews admission's stamps.
	Alters    bool
	Changes   []Change
	Conflicts []Conflict
	// Warnings name the changes that the server accepted and did not make. They hold only for a whole
	// reply, not for one that has passed through a Go type.
	Warnings []string
}

// Review compares the server's reply to the request, or to its dry run, with the live object.
func (p *Plan) Review(reply map[string]any) Review {
	m := p.merge
	if m.live == nil {
		return Review{Alters: true}
	}
	made := diff(m.live, m.content(reply))
	review := Review{
		Alters:    m.changesValues(made) || m.changesBookkeeping(p.Request, reply),
		Changes:   report(m.in.Kind, m.owners, m.withoutDefaults(made)),
		Conflicts: m.conflicts(made, m.in.Fails),
		Warnings:  m.warnOfDiscarded(made),
	}
	// A field that is known only by another version's path cannot be yielded, so that is a conflict too.
	if len(review.Conflicts) == 0 && p.SharedAcrossVersions {
		review.Conflicts = m.conflictsAcrossVersions(reply)
	}
	return review
}

func (m *objectMerge) changesValues(made []change) bool {
	// An added field that the reply lacks may have been turned into the very annotation that changed.
	madePaths := changedPaths(made)
	isConsumed := func(c change) bool { return c.from == nil && isPresent(c.to) && !fields.Touches(madePaths, c.path) }
	if len(made) > 0 && slices.ContainsFunc(m.changes, isConsumed) {
		return true
	}
	return slices.ContainsFunc(made, func(c change) bool { return !m.isStamp(c) })
}

// isStamp reports whether a change is a new value for a label or an annotation that is none of ours.
// Only admission makes those. A webhook that stamps every write would make every dry run differ.
func (m *objectMerge) isStamp(c change) bool {
	steps := objpath.Of(c.path).Steps()
	if c.from == nil || c.to == nil || len(steps) < 3 {
		return false
	}
	holder, parent := steps[len(steps)-3].Name, steps[len(steps)-2].Name
	isLabelOrAnnotation := holder == "metadata" && (parent == "annotations" || parent == "labels")
	return isLabelOrAnnotation && !m.sentFields.Has(c.path) && !m.owners.before.Has(c.path)
}

func (m *objectMerge) changesBookkeeping(request Request, reply map[string]any) bool {
	switch {
	case m.bookkeepingIsStale():
		return true
	case m.in.Strategy != SSA || !m.prunesByApplyEntry():
		return false
	case request.Method != Apply:
		return !m.applyIsCurrent()
	}
	before := fields.Union(m.owners.entries, m.owners.isOurApply)
	entries, err := fields.Entries(reply)
	changesVersion := func(e fields.Entry) bool { return m.owners.isOurApply(e) && e.APIVersion != m.owners.applyVersion }
	return err != nil || !before.Equals(fields.Union(entries, m.owners.isOurApply)) || slices.ContainsFunc(entries, changesVersion)
}

// withoutDefaults leaves out what comes with a new struct or item, or goes with an old one, and that
// nobody asked for.
func (m *objectMerge) withoutDefaults(made []change) (changes []change) {
	added := map[string]*shape.Node{}
	for _, c := range m.changes {
		if c.from == nil {
			added[c.path.String()] = c.to
		}
	}
	for _, c := range made {
		isDefault := false
		switch {
		case c.from == nil:
			asked := added[c.path.String()]
			isDefault = c.inside && asked == nil
			if asked != nil && asked.IsItem() {
				c.to = asked
			}
		case c.to == nil:
			isDefault = c.inside && !fields.At(m.owners.before, c.path).Any() && !fields.At(m.owners.others, c.path).Any()
		}
		if !isDefault {
			changes = append(changes, c)
		}
	}
	return changes
}

func changedPaths(changes []change) *fieldpath.Set {
	paths := make([]fieldpath.Path, len(changes))
	for i, c := range changes {
		paths[i] = c.path
	}
	return fields.FromPaths(paths)
}

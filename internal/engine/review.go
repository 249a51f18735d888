package engine

import (
	"slices"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/shape"
)

// Review is what a request really changed, or in a dry run would change.
type Review struct {
	// Alters is false if the request leaves the object as it is, or only renews admission's stamps.
	Alters    bool
	Changes   []Change
	Conflicts []Conflict
	// Warnings name the changes that the server accepted and did not make. They are right only for a
	// complete reply, and not for one that a Go type may have dropped fields from.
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
		Conflicts: m.refusedConflicts(made),
		Warnings:  m.warnOfDiscarded(made),
	}
	// A field that is known only by another version's path cannot be yielded, so that is a conflict too.
	if len(review.Conflicts) == 0 && p.SharedAcrossVersions {
		review.Conflicts = m.conflictsAcrossVersions(reply)
	}
	return review
}

// changesBookkeeping reports whether the request changes our record, our Apply entry or the set's marker.
func (m *objectMerge) changesBookkeeping(request Request, reply map[string]any) bool {
	switch {
	case m.bookkeepingIsStale():
		return true
	case m.in.Strategy != SSA || !m.prunesByApplyEntry():
		return false
	case request.Method != Apply:
		return !m.applyIsCurrent()
	}
	entries, err := fields.Entries(reply)
	if err != nil {
		return true
	}
	before, after := fields.Union(m.owners.entries, m.owners.isOurApply), fields.Union(entries, m.owners.isOurApply)
	changesVersion := func(e fields.Entry) bool { return m.owners.isOurApply(e) && e.APIVersion != m.owners.applyVersion }
	return !before.Equals(after) || slices.ContainsFunc(entries, changesVersion)
}

// withoutDefaults leaves out the defaults that the server adds to a new struct or item, and those that
// go with a removed one. Users want to see only what somebody asked for.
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

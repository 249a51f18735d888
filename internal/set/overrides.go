package set

import (
	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/inventory"
)

// An override may set or clear the directives that an entry holds, which shows only at the member's
// turn. So the entry of a member with overrides is written just before the member is, or else once the
// pass has been through all members. Writing the manifest's directives any earlier would cost two
// writes in every pass where an override clears them.

// entryFor returns what the inventory should say of a member.
func entryFor(m *member, entries map[inventory.Key]inventory.Entry) inventory.Entry {
	if !m.intent.Directives.HasOverrides() || m.isDecided {
		return m.entry
	}
	// Until it is decided, the entry stays as it is, or is of the kind that deletes nothing.
	entry := m.entry
	entry.Strategy = annotations.Orphan
	if listed, ok := entries[m.entry.Key]; ok {
		entry.Strategy, entry.Paused = listed.Strategy, listed.Paused
	}
	return entry
}

// listedEntry returns a member's entry in the last reading of the inventory.
func (p *pass) listedEntry(m *member) inventory.Entry {
	if p.stored.entries == nil {
		return m.entry
	}
	return p.stored.entries[m.entry.Key]
}

// decideEntry gives an entry its directives, and reports whether the inventory has others.
func (p *pass) decideEntry(m *member, strategy annotations.DeletionStrategy, paused bool) (changes bool) {
	listed := p.listedEntry(m)
	m.entry.Strategy, m.entry.Paused, m.isDecided = strategy, paused, true
	return listed.Deletion != m.entry.Deletion
}

// settleEntries gives the entries the directives that the members were applied with, and reports
// whether the inventory lacks one of them. A member that is still undecided gets the safer of its
// manifest's directives and the listed ones.
func (p *pass) settleEntries() (outdated bool) {
	for i := range p.members {
		m := &p.members[i]
		if !m.intent.Directives.HasOverrides() || !m.isListable {
			continue
		}
		strategy, paused := m.result.Outcome.DeletionStrategy, m.result.Outcome.Paused
		if m.result.Outcome.Action == "" {
			if m.isDecided {
				// Its entry was written, and then its own write failed.
				continue
			}
			listed, stated := p.listedEntry(m), &m.intent.Directives
			strategy, paused = listed.Strategy, listed.Paused || stated.DisableReconciliation
			if stated.DeletionStrategy == annotations.Orphan {
				strategy = annotations.Orphan
			}
		}
		outdated = p.decideEntry(m, strategy, paused) || outdated
	}
	return outdated
}

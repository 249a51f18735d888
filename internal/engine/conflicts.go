package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Conflict is a field that a write would change, and another manager that owns it.
type Conflict struct {
	Path, Manager string
	path          fieldpath.Path
}

// conflicts lists the changes that take a field from a manager for which test is true. A nil test is
// true for none. Removing an owner reference that Input.DropOwner selects is never a conflict, and neither is
// the bookkeeping of restarts.
func (m *objectMerge) conflicts(changes []change, test func(manager string) bool) (found []Conflict) {
	if test == nil {
		return nil
	}
	for _, c := range changes {
		if fields.Touches(m.droppedOwners, c.path) || isAboutRestarts(c.path) {
			continue
		}
		for _, manager := range m.owners.takenFrom(c) {
			if test(manager) {
				found = append(found, Conflict{Path: objpath.Of(c.path).String(), Manager: manager, path: c.path})
			}
		}
	}
	return found
}

// refusedConflicts lists the conflicts that stop the write.
func (m *objectMerge) refusedConflicts(changes []change) []Conflict {
	found := m.conflicts(changes, m.in.Fails)
	for _, c := range m.atomicConflicts(changes) {
		if !slices.ContainsFunc(found, func(known Conflict) bool { return known.Path == c.Path && known.Manager == c.Manager }) {
			found = append(found, c)
		}
	}
	return found
}

// isRespectedInOtherVersion reports whether an entry belongs to a manager that we fail on or yield to,
// and is in another API version. A field may have another path there, so the diff can miss a conflict.
func (m *objectMerge) isRespectedInOtherVersion(e fields.Entry) bool {
	isAnotherManagers := !m.owners.isOurs(e) && !isAnonymous(e)
	return isAnotherManagers && m.in.isSamePartInOtherVersion(e) && m.in.respects(e.Manager)
}

// conflictsAcrossVersions lists the fields that those entries have lost in the server's reply. The
// paths are those of each entry's own API version.
func (m *objectMerge) conflictsAcrossVersions(reply map[string]any) (found []Conflict) {
	// The server has just written these entries, so they are valid.
	after, _ := fields.Entries(reply)
	for _, e := range m.owners.entries {
		if m.isRespectedInOtherVersion(e) {
			left := fields.Union(after, func(other fields.Entry) bool { return other.Manager == e.Manager })
			e.Set.Leaves().Difference(left).Iterate(func(path fieldpath.Path) {
				found = append(found, Conflict{Path: objpath.Of(path).String(), Manager: e.Manager})
			})
		}
	}
	return found
}

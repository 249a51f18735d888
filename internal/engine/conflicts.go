package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Conflict is a field that a write would change, and another manager that owns it.
type Conflict struct {
	Path, Manager string
	path          fieldpath.Path
}

// conflicts lists the changes that take a field from a manager who passes the test, which may be nil.
func (m *objectMerge) conflicts(changes []change, test func(manager string) bool) (found []Conflict) {
	if test == nil {
		return nil
	}
	for _, c := range changes {
		if fields.Touches(m.droppedOwners, c.path) {
			continue
		}
		for _, manager := range m.owners.losers(c) {
			if test(manager) {
				found = append(found, Conflict{Path: objpath.Of(c.path).String(), Manager: manager, path: c.path})
			}
		}
	}
	return found
}

// isRespectedInOtherVersion is true of the entry of a manager that we fail on or yield to, if that
// wrote in another API version, where a field may have another path.
func (m *objectMerge) isRespectedInOtherVersion(e fields.Entry) bool {
	isInOurPart := (e.Subresource == "status") == m.in.goesToStatusSubresource()
	isAnothers := !m.owners.isOurs(e) && !isAnonymous(e)
	return isAnothers && isInOurPart && e.APIVersion != m.in.apiVersion() && m.in.respects(e.Manager)
}

// conflictsAcrossVersions lists the fields, by their paths there, that such managers lose in a reply.
func (m *objectMerge) conflictsAcrossVersions(reply map[string]any) (found []Conflict) {
	// The server has just written these entries.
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

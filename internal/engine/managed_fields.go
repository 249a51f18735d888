package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
)

// This file has the edits that a write makes to managedFields, beyond those that the server makes.

// managedFields returns the managedFields that the write must carry, or nil if they can stay.
func (m *objectMerge) managedFields() ([]any, error) {
	gifts, released := m.gifts(), m.releasedFromApply()
	editsOurEntries := len(gifts) > 0 || !released.Empty() || m.leavesObject()
	if len(m.owners.adopted) == 0 && len(m.in.GoneVersions) == 0 && !editsOurEntries {
		return nil, nil
	}
	var entries []fields.Entry
	for _, e := range withServedVersions(m.owners.entries, m.in) {
		switch {
		case m.owners.isAdopted(e) && m.owners.forStatus:
			entries = append(entries, moveFields(e, statusRoot, m.in.Manager)...)
		case m.owners.isOurs(e) && e.Subresource != "status":
			entries = append(entries, m.ourEntryAfterWrite(e, gifts, released)...)
		default:
			entries = append(entries, e)
		}
	}
	return fields.Encode(slices.DeleteFunc(entries, func(e fields.Entry) bool { return e.Set.Empty() }))
}

// ourEntryAfterWrite returns what becomes of an entry that is ours or adopted.
func (m *objectMerge) ourEntryAfterWrite(e fields.Entry, gifts []claim, released *fieldpath.Set) (entries []fields.Entry) {
	if m.owners.isAdopted(e) {
		// It is renamed rather than dropped, since with no entry left the server stops tracking.
		e.Manager, e.Operation = m.in.Manager, metav1.ManagedFieldsOperationUpdate
	}
	for _, gift := range gifts {
		split := moveFields(e, gift.set, gift.manager)
		entries, e = append(entries, split[0]), split[1]
	}
	if m.owners.isOurApply(e) {
		e.Set = e.Set.Difference(released)
	}
	if !m.leavesObject() {
		entries = append(entries, e)
	}
	return entries
}

// releasedFromApply returns the fields of our Apply entry that we drop and that stay for another
// manager. An apply would take them out of the entry, so a merge does too. Otherwise two managers that
// have both dropped a field would each keep it for the other.
func (m *objectMerge) releasedFromApply() *fieldpath.Set {
	if m.applied == nil || m.in.Part == StatusOnly || m.dropped.Empty() {
		return &fieldpath.Set{}
	}
	return m.owners.apply.Intersection(m.owners.others).Difference(m.applied)
}

// moveFields splits an entry in two: another manager's, with the fields at or under roots, and the rest.
func moveFields(from fields.Entry, roots *fieldpath.Set, toManager string) []fields.Entry {
	moved := from
	moved.Manager, moved.Operation = toManager, metav1.ManagedFieldsOperationUpdate
	moved.Set, from.Set = fields.Within(from.Set, roots), fields.Outside(from.Set, roots)
	return []fields.Entry{moved, from}
}

// withServedVersions moves the entries of API versions that are gone to the live object's version.
// Such an entry breaks server-side apply, and makes any other write wipe all entries.
func withServedVersions(entries []fields.Entry, in Input) []fields.Entry {
	repaired := slices.Clone(entries)
	for i, e := range repaired {
		if slices.Contains(in.GoneVersions, e.APIVersion) {
			repaired[i].APIVersion = in.apiVersion()
		}
	}
	return repaired
}

// gifts returns the fields that we drop and that stay for the sake of another manager's record, where
// our entries own them. They are handed to that manager. If they stayed in our entries, it would take
// us for an owner, and never prune them.
func (m *objectMerge) gifts() (gifts []claim) {
	if len(m.owners.otherRecords) == 0 || m.applied == nil || m.dropped.Empty() {
		return nil
	}
	ours := withoutBookkeeping(fields.Union(m.owners.entries, m.owners.isOurs), m.recordKey)
	dropped := m.owners.before.Difference(m.applied)
	for _, record := range m.owners.otherRecords {
		var roots []fieldpath.Path
		dropped.Intersection(record.set).Iterate(func(path fieldpath.Path) {
			// A struct that we drop whole is handed over whole, with the defaults that we own in it.
			for len(path) > 1 && m.dropsWhole(path[:len(path)-1]) {
				path = path[:len(path)-1]
			}
			roots = append(roots, path.Copy())
		})
		if gift := fields.Within(ours, fields.FromPaths(roots)); !gift.Empty() {
			gifts = append(gifts, claim{record.manager, gift})
		}
	}
	return gifts
}

// dropsWhole reports whether we apply nothing in a place any more. Our record keeps us in metadata.
func (m *objectMerge) dropsWhole(path fieldpath.Path) bool {
	holdsRecord := len(path) <= 2 && path.Equals(markerPath[:len(path)])
	return !holdsRecord && !fields.At(m.applied, path).Any()
}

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
	transfers, released := m.transfers(), m.releasedFromApply()
	editsOurEntries := len(transfers) > 0 || !released.Empty() || m.leavesObject()
	adoptsOrRepairs := m.owners.adopts() || len(m.in.GoneVersions) > 0
	if !editsOurEntries && !adoptsOrRepairs {
		return nil, nil
	}
	var entries []fields.Entry
	for _, e := range withServedVersions(m.owners.entries, m.in) {
		switch {
		case m.owners.isAdopted(e) && m.owners.forStatus:
			moved, rest := moveFields(e, statusRoot, m.in.Manager)
			entries = append(entries, moved, rest)
		case m.owners.isOurs(e) && e.Subresource != "status":
			entries = append(entries, m.ourEntryAfterWrite(e, transfers, released)...)
		default:
			entries = append(entries, e)
		}
	}
	return fields.Encode(slices.DeleteFunc(entries, func(e fields.Entry) bool { return e.Set.Empty() }))
}

// ourEntryAfterWrite returns what becomes of an entry that is ours or adopted.
func (m *objectMerge) ourEntryAfterWrite(e fields.Entry, transfers []ownedFields, released *fieldpath.Set) (entries []fields.Entry) {
	if m.owners.isAdopted(e) {
		// The entry is renamed and not removed, because the server stops tracking the managers of an
		// object that has no entry left.
		// See skipNonAppliedManager.Update in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/skipnonapplied.go
		e.Manager, e.Operation = m.in.Manager, metav1.ManagedFieldsOperationUpdate
	}
	for _, transfer := range transfers {
		moved, rest := moveFields(e, transfer.set, transfer.manager)
		entries, e = append(entries, moved), rest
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

// moveFields splits an entry in two. The fields at or under roots move to an Update entry of toManager.
func moveFields(from fields.Entry, roots *fieldpath.Set, toManager string) (moved, rest fields.Entry) {
	moved, rest = from, from
	moved.Manager, moved.Operation = toManager, metav1.ManagedFieldsOperationUpdate
	moved.Set, rest.Set = fields.Within(from.Set, roots), fields.Outside(from.Set, roots)
	return moved, rest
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

// transfers returns, by manager, the fields whose ownership the write hands to another manager: those that
// we drop, that our entries own, and that stay because that manager's record names them. If they stayed
// in our entries, that manager would see us as an owner, and never prune them.
func (m *objectMerge) transfers() (transfers []ownedFields) {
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
		if transfer := fields.Within(ours, fields.FromPaths(roots)); !transfer.Empty() {
			transfers = append(transfers, ownedFields{record.manager, transfer})
		}
	}
	return transfers
}

// dropsWhole reports whether we no longer apply anything at or under a path. That is never true of
// metadata and its annotations, because our record is there.
func (m *objectMerge) dropsWhole(path fieldpath.Path) bool {
	containsRecord := len(path) <= len(annotationsPath) && path.Equals(annotationsPath[:len(path)])
	return !containsRecord && !fields.At(m.applied, path).Any()
}

// handOver returns the patch that adopts or repairs managedFields entries for a write to /status.
func (m *objectMerge) handOver() (*Request, error) {
	if !m.in.goesToStatusSubresource() {
		return nil, nil
	}
	managed, err := m.managedFields()
	if managed == nil {
		return nil, err
	}
	metadata := withPreconditions(map[string]any{"managedFields": managed}, m.in.Live)
	return &Request{Method: Patch, Body: map[string]any{"metadata": metadata}}, nil
}

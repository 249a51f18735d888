package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// This file is about what we keep on an object for later calls: the record, our Apply entry and the
// set's marker.

// bookkeepingIsStale reports whether later calls need a write now, even if no value changes.
func (m *objectMerge) bookkeepingIsStale() bool {
	switch {
	case m.in.Part == StatusOnly:
		// Through /status, an adoption takes a request of its own.
		return len(m.owners.adopted) > 0 && !m.in.StatusSubresource
	case m.applied == nil:
		return false
	case len(m.owners.adopted) > 0, m.markerIsStale():
		return true
	case m.leavesObject():
		return m.owners.record != nil || !m.owners.apply.Empty()
	case m.owners.record != nil:
		return !m.recordIsCurrent()
	default:
		// An apply may turn out to leave our entry as it is, but a merge would add a record.
		return m.in.Strategy != SSA && !m.applyIsCurrent()
	}
}

// recordIsCurrent reports whether the record names just what we apply. It may have been written with
// less knowledge of the kind than we have now, which is no reason for a write:
//
//   - Without a schema, a map counts beside its keys until managedFields show its structure.
//   - A list that is named as one value will do, where managedFields protect others' items.
func (m *objectMerge) recordIsCurrent() bool {
	record, applied := m.owners.record, m.applied
	if record.Equals(applied) {
		return true
	}
	if m.in.Type.Guessed {
		record, applied = record.Leaves(), applied.Leaves()
	}
	var paths []fieldpath.Path
	record.Difference(applied).Iterate(func(path fieldpath.Path) {
		items, _ := m.sent.At(path).Open()
		if items.IsList && m.owners.hasManagedFields() && !fields.At(record, path).Below() {
			paths = append(paths, path.Copy())
		}
	})
	wholeLists := fields.FromPaths(paths)
	return record.Equals(fields.Join(fields.Outside(applied, wholeLists), wholeLists))
}

// applyIsCurrent reports whether our Apply entry owns just what we apply.
func (m *objectMerge) applyIsCurrent() bool {
	o := m.owners
	isInOtherVersion := o.applyVersion != "" && o.applyVersion != m.in.apiVersion()
	if m.in.Strategy == SSA && isInOtherVersion {
		return false
	}
	// Servers differ in whether they count a map as well as its keys.
	return o.apply.Equals(m.applied) || o.apply.Leaves().Equals(m.applied.Leaves())
}

func (m *objectMerge) withRecord(obj map[string]any) (_ map[string]any, err error) {
	if m.applied == nil || m.leavesObject() {
		return obj, nil
	}
	// The same set may compress to other bytes under another Go release.
	record := jsonval.String(m.in.Live, "metadata", "annotations", m.recordKey)
	if m.owners.record == nil || !m.owners.record.Equals(m.applied) {
		if record, err = fields.EncodeRecord(m.applied); err != nil {
			return nil, err
		}
	}
	return jsonval.With(obj, record, "metadata", "annotations", m.recordKey), nil
}

func (m *objectMerge) liveMarker() any {
	return jsonval.Get(m.in.Live, "metadata", "annotations", fields.MarkerKey)
}

func (m *objectMerge) markerIsStale() bool {
	return m.in.Marker != "" && m.liveMarker() != m.in.Marker
}

// withMarker adds the set's marker. A call that has none leaves the live one as it is.
func (m *objectMerge) withMarker(obj map[string]any) map[string]any {
	marker := m.liveMarker()
	if m.in.Marker != "" {
		marker = m.in.Marker
	}
	if marker == nil {
		return obj
	}
	return jsonval.With(obj, marker, "metadata", "annotations", fields.MarkerKey)
}

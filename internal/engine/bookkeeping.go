package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// This file is about what we keep on an object for later calls: the record, our Apply entry and the
// set's marker with its label.

// bookkeepingIsStale reports whether later calls need a write now, even if no value changes.
func (m *objectMerge) bookkeepingIsStale() bool {
	switch {
	case m.in.Part == StatusOnly:
		// Through /status, an adoption takes a request of its own.
		return m.owners.adopts() && !m.in.StatusSubresource
	case m.applied == nil:
		return false
	case m.owners.adopts(), m.markerIsStale():
		return true
	case m.leavesObject():
		return m.owners.record != nil || !m.owners.apply.Empty()
	case m.owners.record != nil:
		return !m.recordIsCurrent()
	case m.sendsEmptyList:
		return true
	default:
		// Only our Apply entry says what we applied. If it is out of date, a merge must add a record.
		// Whether an apply would change the entry shows in a dry run; see [objectMerge.verdict].
		return m.in.Strategy != SSA && !m.applyIsCurrent()
	}
}

// recordIsCurrent reports whether the record names just what we apply. It may have been written with
// less knowledge of the kind than we have now, which is no reason for a write:
//
//   - Without a schema, a record may name a map as well as its keys. So only the leaves are compared.
//   - A record may name a keyed list as one value. That is enough if the object has managedFields,
//     because those protect other managers' items.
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
		isRecordedAsOneValue := items.IsList && !fields.At(record, path).Below()
		if isRecordedAsOneValue && m.owners.hasManagedFields() {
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

// withRecord adds the record of the fields that we apply, unless the write is to leave none. If the
// record is too large, it returns obj as it is, together with the error.
func (m *objectMerge) withRecord(obj map[string]any) (_ map[string]any, err error) {
	if m.applied == nil || m.leavesObject() {
		return obj, nil
	}
	// An unchanged record keeps its text, because another Go release may compress it to other bytes.
	record := jsonval.String(m.in.Live, "metadata", "annotations", m.recordKey)
	if m.owners.record == nil || !m.owners.record.Equals(m.applied) {
		if record, err = fields.EncodeRecord(m.applied); err != nil {
			return obj, err
		}
	}
	return jsonval.With(obj, record, "metadata", "annotations", m.recordKey), nil
}

// mark is the set's marker, or the label that goes with it. A call that wants none leaves the live one as it is.
type mark struct {
	// in is the field of metadata that has the key.
	in, key string
	wanted  string
	live    any
}

func (m *objectMerge) marks() [2]mark {
	return [...]mark{
		{"annotations", fields.MarkerKey, m.in.Marker, jsonval.Get(m.in.Live, "metadata", "annotations", fields.MarkerKey)},
		{"labels", fields.LabelKey, m.in.Label, jsonval.Get(m.in.Live, "metadata", "labels", fields.LabelKey)},
	}
}

func (k mark) path() fieldpath.Path { return fieldPath("metadata", k.in, k.key) }
func (k mark) isStale() bool        { return k.wanted != "" && k.live != k.wanted }

func (k mark) addTo(obj map[string]any) map[string]any {
	switch {
	case k.wanted != "":
		return jsonval.With(obj, k.wanted, "metadata", k.in, k.key)
	case k.live != nil:
		return jsonval.With(obj, k.live, "metadata", k.in, k.key)
	default:
		return obj
	}
}

func (m *objectMerge) markerIsStale() bool {
	marks := m.marks()
	return slices.ContainsFunc(marks[:], mark.isStale)
}

// withMarker adds the set's marker and its label.
func (m *objectMerge) withMarker(obj map[string]any) map[string]any {
	for _, k := range m.marks() {
		obj = k.addTo(obj)
	}
	return obj
}

func annotationPath(key string) fieldpath.Path { return fieldPath("metadata", "annotations", key) }

var annotationsPath = fieldPath("metadata", "annotations")

var markerPath = annotationPath(fields.MarkerKey)

var labelPath = fieldPath("metadata", "labels", fields.LabelKey)

// isAboutRestarts reports whether a path leads to a workload's digests or to its stamp. A restore or
// `kubectl rollout undo` makes them another manager's, and to yield one would lose restarts or repeat them.
func isAboutRestarts(path fieldpath.Path) bool {
	if len(path) == 0 {
		return false
	}
	key := path[len(path)-1].FieldName
	return key != nil && (*key == kinds.RestartOnKey || *key == kinds.RestartStampKey)
}

// withoutBookkeeping removes a record, the set's marker and its label from a set, because they are not content.
func withoutBookkeeping(set *fieldpath.Set, recordKey string) *fieldpath.Set {
	annotations := fields.Top(set).Field("metadata").Field("annotations")
	if !annotations.Field(recordKey).Member && !annotations.Field(fields.MarkerKey).Member && !set.Has(labelPath) {
		return set
	}
	return set.Difference(fieldpath.NewSet(annotationPath(recordKey), markerPath, labelPath))
}

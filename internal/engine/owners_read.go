package engine

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// readOwners reads the managedFields and the records of in.Live. kept are the cluster's own fields,
// which an adoption does not take.
func readOwners(in Input, entries []fields.Entry, kept *fieldpath.Set) (o *owners, err error) {
	if in.Part == StatusOnly {
		return readStatusOwners(in, entries), nil
	}
	o = &owners{manager: in.Manager, entries: entries}
	recordKey := fields.RecordKey(in.Manager)
	if o.record, err = readRecord(in.Live, recordKey); err != nil {
		return nil, err
	}
	o.apply = withoutBookkeeping(fields.Union(entries, o.isOurApply), recordKey)
	if i := slices.IndexFunc(entries, o.isOurApply); i >= 0 {
		o.applyVersion = entries[i].APIVersion
	}
	// Earlier code may have applied a status along with the object, if that has no subresource.
	o.before = storedFields(in.Kind, fields.Outside(o.apply, statusRoot))
	if o.record != nil {
		o.before = fields.Join(o.before, o.record)
	}
	for _, manager := range in.Adopt {
		if err := o.adopt(in, manager, kept); err != nil {
			return nil, err
		}
	}
	if o.otherRecords, err = o.readOtherRecords(in.Live, recordKey); err != nil {
		return nil, err
	}
	o.otherEntries = o.readOtherEntries(in)
	o.others = fields.Join(unionOf(o.otherEntries), unionOf(o.otherRecords))
	return o, nil
}

// withoutRecord returns those of the managers that have no record on the object.
func withoutRecord(managers []string, live map[string]any) []string {
	return slices.DeleteFunc(slices.Clone(managers), func(manager string) bool { return hasRecord(live, manager) })
}

func hasRecord(live map[string]any, manager string) bool {
	return jsonval.Get(live, "metadata", "annotations", fields.RecordKey(manager)) != nil
}

// readRecord returns nil if the object has no such annotation.
func readRecord(live map[string]any, key string) (*fieldpath.Set, error) {
	text, exists := jsonval.Map(live, "metadata", "annotations")[key].(string)
	if !exists {
		return nil, nil
	}
	record, err := fields.DecodeRecord(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read the record in the annotation %s: %w; to reset it, remove the annotation "+
			"(kubectl annotate KIND NAME %[1]s-), after which fields that were dropped meanwhile are not pruned", key, err)
	}
	return record, nil
}

// adopt adds a manager's fields to ours, except the cluster's own. An Update entry also owns the defaults
// that its request caused, and pruning those would reset replicas and unbind volumes.
func (o *owners) adopt(in Input, manager string, kept *fieldpath.Set) error {
	// Our own Update entry is adopted once. From the first record on it owns only our defaults.
	if manager == o.manager && o.record != nil {
		return nil
	}
	recordKey := fields.RecordKey(manager)
	record, err := readRecord(in.Live, recordKey)
	if err != nil {
		return err
	}
	theirs := fields.Union(o.entries, func(e fields.Entry) bool {
		return e.Manager == manager && o.canAdopt(e)
	})
	if record == nil && theirs.Empty() {
		return nil
	}
	o.adopted = append(o.adopted, manager)
	if record != nil {
		theirs = fields.Join(theirs, record)
		// Their record is pruned like a field that we dropped.
		o.before = fields.Join(o.before, fieldpath.NewSet(annotationPath(recordKey)))
	}
	theirs = storedFields(in.Kind, withoutBookkeeping(theirs, recordKey))
	o.before = fields.Join(o.before, fields.Outside(theirs, in.leftByAdoption(kept)))
	return nil
}

// readOtherEntries returns what the managedFields entries of other managers own.
func (o *owners) readOtherEntries(in Input) (owned []ownedFields) {
	for _, e := range o.entries {
		if o.isOurs(e) {
			continue
		}
		set := storedFields(in.Kind, e.Set)
		// We may be among the anonymous writers of our own object, so what we applied is not theirs.
		if isAnonymous(e) && !in.isPartial() {
			set = set.Difference(o.before)
		}
		// A manager that keeps a record has named there all that it wants. The defaults that its patches
		// caused are nobody's, as under server-side apply, or they would keep a dropped struct alive.
		keepsRecord := slices.ContainsFunc(o.otherRecords, func(record ownedFields) bool { return record.manager == e.Manager })
		isUpdateOfObject := e.Operation == metav1.ManagedFieldsOperationUpdate && e.Subresource == ""
		if keepsRecord && isUpdateOfObject {
			set = set.Difference(defaultsAmong(set, shape.Root(in.Type, in.Live)))
		}
		owned = append(owned, ownedFields{e.Manager, set})
	}
	return owned
}

// defaultsAmong returns the members of a set that their manager need not have chosen: fields that have
// their default value, and fields that only contain other fields.
func defaultsAmong(set *fieldpath.Set, live *shape.Node) *fieldpath.Set {
	var paths []fieldpath.Path
	set.Iterate(func(path fieldpath.Path) {
		parent := live.At(path[:len(path)-1])
		field := parent.At(path[len(path)-1:])
		if field == nil || !field.Declared {
			return
		}
		_, hasChildren := field.Open()
		builtInDefault := kinds.DefaultOnReplace(parent.Type.Name, field.ID, fieldsOf(parent))
		if hasChildren || field.Type.Unset(field.Value) || jsonval.Equal(field.Value, builtInDefault) {
			paths = append(paths, path.Copy())
		}
	})
	return fields.FromPaths(paths)
}

// readOtherRecords returns what the records of other managers name, except those that we adopt.
func (o *owners) readOtherRecords(live map[string]any, ourKey string) (owned []ownedFields, err error) {
	records, err := fields.DecodeRecords(jsonval.Map(live, "metadata", "annotations"), func(key string) bool {
		return key == ourKey || slices.ContainsFunc(o.adopted, func(manager string) bool { return fields.RecordKey(manager) == key })
	})
	for _, key := range slices.Sorted(maps.Keys(records)) {
		// The key may spell the name in a shortened form, so prefer the one in managedFields.
		manager := fields.NameInRecordKey(key)
		if i := slices.IndexFunc(o.entries, func(e fields.Entry) bool { return fields.RecordKey(e.Manager) == key }); i >= 0 {
			manager = o.entries[i].Manager
		}
		owned = append(owned, ownedFields{manager, records[key]})
	}
	return owned, err
}

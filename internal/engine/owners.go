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

// unknownManager owns, where the server keeps no managedFields, whatever no record names.
const unknownManager = "unknown"

// owners is who owns which field of the live object.
//
// A field is ours if our record or our Apply entry names it. Our Update entry does not count, because
// it also owns the defaults that our requests caused.
//
// A field is another manager's if its entries or its record name it. The record is needed because a
// patch that leaves a value as it is takes no ownership in managedFields.
type owners struct {
	manager string
	entries []fields.Entry
	// forStatus is true if the sets are those of the status, and false if of all else.
	forStatus bool
	// adopted are the managers whose entries the next write makes ours.
	adopted []string
	// keepApply are the managers that keep their Apply entry, even if they are adopted.
	keepApply []string

	// record is nil if the object has none.
	record *fieldpath.Set
	// apply is our Apply entry, and applyVersion its API version.
	apply        *fieldpath.Set
	applyVersion string
	// before is all that we applied or adopt.
	before *fieldpath.Set

	// otherEntries and otherRecords are what other managers own, and others is their union.
	otherEntries, otherRecords []claim
	others                     *fieldpath.Set
}

// claim is a set of fields and the manager that owns them.
type claim struct {
	manager string
	set     *fieldpath.Set
}

func unionOf(claims []claim) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, c := range claims {
		set = fields.Join(set, c.set)
	}
	return set
}

func annotationPath(key string) fieldpath.Path { return fieldPath("metadata", "annotations", key) }

var markerPath = annotationPath(fields.MarkerKey)

// withoutBookkeeping removes the annotations that are no content: a record, and the set's marker.
func withoutBookkeeping(set *fieldpath.Set, recordKey string) *fieldpath.Set {
	annotations := fields.Top(set).Field("metadata").Field("annotations")
	if !annotations.Field(recordKey).Member && !annotations.Field(fields.MarkerKey).Member {
		return set
	}
	return set.Difference(fieldpath.NewSet(annotationPath(recordKey), markerPath))
}

// readOwners reads in.Live. An adoption leaves out the kept fields.
func readOwners(in Input, entries []fields.Entry, kept *fieldpath.Set) (o *owners, err error) {
	if in.Part == StatusOnly {
		return readStatusOwners(in, entries), nil
	}
	o = &owners{manager: in.Manager, entries: entries, keepApply: in.AdoptPatches}
	recordKey := fields.RecordKey(in.Manager)
	if o.record, err = readRecord(in.Live, recordKey); err != nil {
		return nil, err
	}
	o.apply = withoutBookkeeping(fields.Union(entries, o.isOurApply), recordKey)
	if i := slices.IndexFunc(entries, o.isOurApply); i >= 0 {
		o.applyVersion = entries[i].APIVersion
	}
	o.before = storedFields(in.Kind, o.apply)
	if o.record != nil {
		o.before = fields.Join(o.before, o.record)
	}
	for _, manager := range slices.Concat(in.Adopt, withoutRecord(in.AdoptPatches, in.Live)) {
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
	return slices.DeleteFunc(slices.Clone(managers), func(manager string) bool {
		return jsonval.Get(live, "metadata", "annotations", fields.RecordKey(manager)) != nil
	})
}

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

// adopt adds a manager's fields to ours, but for the cluster's: an Update entry also owns the
// replicas and bindings that its request was defaulted to.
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

func (o *owners) readOtherEntries(in Input) (claims []claim) {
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
		keepsRecord := slices.ContainsFunc(o.otherRecords, func(record claim) bool { return record.manager == e.Manager })
		if keepsRecord && e.Operation == metav1.ManagedFieldsOperationUpdate && e.Subresource == "" {
			set = set.Difference(defaultsAmong(set, shape.Root(in.Type, in.Live)))
		}
		claims = append(claims, claim{e.Manager, set})
	}
	return claims
}

// defaultsAmong returns the members of a set that say nothing: fields that have their default value,
// and fields that only hold others.
func defaultsAmong(set *fieldpath.Set, live *shape.Node) *fieldpath.Set {
	var paths []fieldpath.Path
	set.Iterate(func(path fieldpath.Path) {
		parent := live.At(path[:len(path)-1])
		field := parent.At(path[len(path)-1:])
		if field == nil || !field.Declared {
			return
		}
		_, holdsOthers := field.Open()
		builtInDefault := kinds.DefaultOnReplace(parent.Type.Name, field.ID, fieldsOf(parent))
		if holdsOthers || field.Type.Unset(field.Value) || jsonval.Equal(field.Value, builtInDefault) {
			paths = append(paths, path.Copy())
		}
	})
	return fields.FromPaths(paths)
}

func (o *owners) readOtherRecords(live map[string]any, ourKey string) (claims []claim, err error) {
	records, err := fields.DecodeRecords(jsonval.Map(live, "metadata", "annotations"), func(key string) bool {
		return key == ourKey || slices.ContainsFunc(o.adopted, func(manager string) bool { return fields.RecordKey(manager) == key })
	})
	for _, key := range slices.Sorted(maps.Keys(records)) {
		// The key may spell the name in a shortened form, so prefer the one in managedFields.
		manager := fields.NameInRecordKey(key)
		if i := slices.IndexFunc(o.entries, func(e fields.Entry) bool { return fields.RecordKey(e.Manager) == key }); i >= 0 {
			manager = o.entries[i].Manager
		}
		claims = append(claims, claim{manager, records[key]})
	}
	return claims, err
}

// isAnonymous is true of the entries in which the server pools writers that it cannot name: those
// from before it tracked managers, and the oldest of too many.
func isAnonymous(e fields.Entry) bool {
	return e.Manager == "before-first-apply" || e.Manager == "ancient-changes"
}

// tracked is false of an object that has no managedFields.
func (o *owners) hasManagedFields() bool { return len(o.entries) > 0 }

func (o *owners) isOurApply(e fields.Entry) bool {
	subresource := ""
	if o.forStatus {
		subresource = "status"
	}
	return e.Manager == o.manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == subresource
}

func (o *owners) isOurUpdate(e fields.Entry) bool { return e.Manager == o.manager && !o.isOurApply(e) }

// canAdopt reports whether adopting an entry's manager takes the entry along.
func (o *owners) canAdopt(e fields.Entry) bool {
	isInOurPart := o.forStatus || e.Subresource != "status"
	isKeptApply := e.Operation == metav1.ManagedFieldsOperationApply && slices.Contains(o.keepApply, e.Manager)
	return isInOurPart && !o.isOurApply(e) && !isKeptApply
}

func (o *owners) isAdopted(e fields.Entry) bool {
	return slices.Contains(o.adopted, e.Manager) && o.canAdopt(e)
}

func (o *owners) isOurs(e fields.Entry) bool { return e.Manager == o.manager || o.isAdopted(e) }

// sharedByUpdate returns the recorded fields that our Update entry owns together with another
// manager. The server will not remove them when that one lets go, so they stay in the record until we
// can. A manager that has them in its own record prunes them itself.
func (o *owners) sharedByUpdate() *fieldpath.Set {
	if o.record == nil {
		return &fieldpath.Set{}
	}
	shared := o.record.Intersection(o.others)
	if shared.Empty() {
		return shared
	}
	return shared.Intersection(fields.Union(o.entries, o.isOurUpdate)).Difference(unionOf(o.otherRecords))
}

// owns reports whether we applied a field and nobody has taken it since.
func (o *owners) owns(path fieldpath.Path) bool {
	isInOurEntry := func(e fields.Entry) bool { return o.isOurs(e) && fields.At(e.Set, path).Any() }
	isInClaim := func(c claim) bool { return fields.At(c.set, path).Any() }
	isTaken := slices.ContainsFunc(o.otherEntries, isInClaim) && !slices.ContainsFunc(o.entries, isInOurEntry)
	return fields.At(o.before, path).Any() && !isTaken
}

// othersAt names, sorted, the other managers that own a field or one inside it.
func (o *owners) othersAt(path fieldpath.Path) (names []string) {
	if !fields.At(o.others, path).Any() {
		return nil
	}
	for _, c := range slices.Concat(o.otherEntries, o.otherRecords) {
		if fields.At(c.set, path).Any() {
			names = append(names, c.manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// losers names the other managers from which a change takes a field.
func (o *owners) losers(c change) []string {
	if c.reordered {
		// Nobody owns the order of a list.
		return nil
	}
	names := o.othersAt(c.path)
	if c.from == nil {
		// A record may still name a field that is gone. Nobody loses anything when it comes back.
		return slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(o.otherEntries, func(e claim) bool { return e.manager == name && fields.At(e.set, c.path).Any() })
		})
	}
	// A status without managedFields is ours whole.
	if len(names) == 0 && !o.hasManagedFields() && !o.forStatus && !fields.At(o.before, c.path).Any() {
		return []string{unknownManager}
	}
	return names
}

// ownerToReport names the one manager to report for a change: another if there is one.
func (o *owners) ownerToReport(c change) string {
	if names := o.losers(c); len(names) > 0 {
		return names[0]
	}
	if c.from == nil || c.reordered {
		return ""
	}
	for _, e := range o.entries {
		if fields.At(e.Set, c.path).Any() {
			return e.Manager
		}
	}
	if fields.At(o.before, c.path).Any() {
		return o.manager
	}
	return ""
}

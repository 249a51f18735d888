package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
)

// unknownManager is reported as the owner of a field that no record names, if the object has no
// managedFields.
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
	// forStatus is true if the sets below describe the status, and false if they describe the rest.
	forStatus bool
	// adopted are the managers whose entries the next write makes ours.
	adopted []string
	// adoptsPatches is true if entries already show some fields as ours that the next write must take over.
	adoptsPatches bool

	// record is nil if the object has none.
	record *fieldpath.Set
	// apply is our Apply entry, and applyVersion its API version.
	apply        *fieldpath.Set
	applyVersion string
	// before is all that we applied or adopt.
	before *fieldpath.Set

	// otherEntries and otherRecords are what other managers own, and others is their union.
	otherEntries, otherRecords []ownedFields
	others                     *fieldpath.Set
}

// ownedFields is a set of fields and the manager that owns them.
type ownedFields struct {
	manager string
	set     *fieldpath.Set
}

func unionOf(owned []ownedFields) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, c := range owned {
		set = fields.Join(set, c.set)
	}
	return set
}

// isAnonymous is true for the entries in which the server pools writers that it cannot name: those
// from before the object had managedFields, and the oldest ones once there are too many.
// See skipnonapplied.go and capmanagers.go in https://github.com/kubernetes/apimachinery/tree/v0.34.3/pkg/util/managedfields/internal
func isAnonymous(e fields.Entry) bool {
	return e.Manager == "before-first-apply" || e.Manager == "ancient-changes"
}

func (o *owners) hasManagedFields() bool { return len(o.entries) > 0 }

func (o *owners) isOurApply(e fields.Entry) bool {
	subresource := ""
	if o.forStatus {
		subresource = "status"
	}
	return e.Manager == o.manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == subresource
}

func (o *owners) isOurUpdate(e fields.Entry) bool { return e.Manager == o.manager && !o.isOurApply(e) }

// adopts reports whether the next write must take over fields of another manager.
func (o *owners) adopts() bool { return len(o.adopted) > 0 || o.adoptsPatches }

// canAdopt reports whether adopting an entry's manager takes the entry along.
func (o *owners) canAdopt(e fields.Entry) bool {
	isInOurPart := o.forStatus || e.Subresource != "status"
	return isInOurPart && !o.isOurApply(e)
}

func (o *owners) isAdopted(e fields.Entry) bool {
	return slices.Contains(o.adopted, e.Manager) && o.canAdopt(e)
}

// isOurs is true for our manager's entries, and for those that we adopt.
func (o *owners) isOurs(e fields.Entry) bool { return e.Manager == o.manager || o.isAdopted(e) }

// sharedByUpdate returns the recorded fields that our Update entry owns together with another
// manager. The server will not remove them when that manager drops them, so they stay in our record
// until we can prune them. A manager that has them in its own record prunes them itself.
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
	isInOtherEntry := func(other ownedFields) bool { return fields.At(other.set, path).Any() }
	isTaken := slices.ContainsFunc(o.otherEntries, isInOtherEntry) && !slices.ContainsFunc(o.entries, isInOurEntry)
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

// takenFrom names the other managers from which a change takes a field.
func (o *owners) takenFrom(c change) []string {
	if c.reordered {
		// Nobody owns the order of a list.
		return nil
	}
	names := o.othersAt(c.path)
	if c.from == nil {
		// A record may still name a field that is gone. Nobody loses anything when it comes back.
		return slices.DeleteFunc(names, func(name string) bool {
			ownsByEntry := func(e ownedFields) bool { return e.manager == name && fields.At(e.set, c.path).Any() }
			return !slices.ContainsFunc(o.otherEntries, ownsByEntry)
		})
	}
	// Without managedFields, only the records say who owns a field. A status has none, and is all ours.
	goesByRecords := !o.hasManagedFields() && !o.forStatus
	if goesByRecords && len(names) == 0 && !fields.At(o.before, c.path).Any() {
		return []string{unknownManager}
	}
	return names
}

// ownerToReport names the manager that owned a changed field. It prefers another manager to ours.
func (o *owners) ownerToReport(c change) string {
	if names := o.takenFrom(c); len(names) > 0 {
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

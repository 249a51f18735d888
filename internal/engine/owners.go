package engine

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// unknownManager holds, where the server keeps no managedFields, whatever we did not apply.
const unknownManager = "unknown"

// isAnonymous is true of the entries in which the server pools writers that it cannot name: those
// from before it tracked managers, and the oldest of too many. We may be among them.
func isAnonymous(e fields.Entry) bool {
	return e.Manager == "before-first-apply" || e.Manager == "ancient-changes"
}

// owners is who holds which field of the live object.
type owners struct {
	manager string
	entries []fields.Entry
	// forStatus is true if the sets are those of the status, and false if of all else.
	forStatus bool
	// adopted are the managers whose entries the next write makes ours.
	adopted []string
	// record is nil if the object has none. apply is our server-side apply entry.
	record, apply *fieldpath.Set
	applyVersion  string
	// before is all that we applied or adopt. others is what other managers hold.
	before, others *fieldpath.Set
}

func readOwners(in Input, kept *fieldpath.Set) (*owners, error) {
	o := &owners{manager: in.Manager}
	var err error
	if o.entries, err = fields.Entries(in.Live); err != nil {
		return nil, err
	}
	if in.Part == StatusOnly {
		return readStatusOwners(in, o.entries), nil
	}
	if o.record, err = readRecord(in.Live, in.Manager); err != nil {
		return nil, err
	}
	o.apply = fields.Union(o.entries, o.isOurApply).Difference(fieldpath.NewSet(recordPath(in.Manager), markerPath))
	if i := slices.IndexFunc(o.entries, o.isOurApply); i >= 0 {
		o.applyVersion = o.entries[i].APIVersion
	}
	o.before = o.apply
	if o.record != nil {
		o.before = o.before.Union(o.record)
	}
	for _, manager := range in.Adopt {
		if err := o.adopt(in.Live, manager, kept); err != nil {
			return nil, err
		}
	}
	anonymous := fields.Union(o.entries, isAnonymous)
	if !in.isPartial() {
		anonymous = anonymous.Difference(o.before)
	}
	o.others = fields.Union(o.entries, func(e fields.Entry) bool { return !o.isOurs(e) && !isAnonymous(e) }).Union(anonymous)
	return o, nil
}

func readRecord(live map[string]any, manager string) (*fieldpath.Set, error) {
	key := fields.RecordKey(manager)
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

var markerPath = fieldpath.MakePathOrDie("metadata", "annotations", fields.MarkerKey)

func recordPath(manager string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "annotations", fields.RecordKey(manager))
}

// adopt adds a manager's fields to ours, but for the cluster's: an Update entry also holds the
// replicas and bindings that its request was defaulted to.
func (o *owners) adopt(live map[string]any, manager string, kept *fieldpath.Set) error {
	// Our own Update entry is adopted once. From the first record on it holds only our defaults.
	if manager == o.manager && o.record != nil {
		return nil
	}
	record, err := readRecord(live, manager)
	if err != nil {
		return err
	}
	theirs := fields.Union(o.entries, func(e fields.Entry) bool {
		return e.Manager == manager && e.Subresource != "status" && !o.isOurApply(e)
	})
	if record != nil {
		theirs = theirs.Union(record)
		o.before = o.before.Union(fieldpath.NewSet(recordPath(manager)))
	}
	if record != nil || !theirs.Empty() {
		o.adopted = append(o.adopted, manager)
		o.before = o.before.Union(theirs.RecursiveDifference(kept).Difference(fieldpath.NewSet(markerPath)))
	}
	return nil
}

// shared returns the recorded fields that our Update entry holds together with another manager. The
// server will not remove them when that one lets go, so they stay in the record until we can.
func (o *owners) shared() *fieldpath.Set {
	if o.record == nil {
		return &fieldpath.Set{}
	}
	updated := fields.Union(o.entries, func(e fields.Entry) bool { return e.Manager == o.manager && !o.isOurApply(e) })
	return o.record.Intersection(o.others).Intersection(updated)
}

func (o *owners) tracked() bool { return len(o.entries) > 0 }

func (o *owners) isOurApply(e fields.Entry) bool {
	subresource := ""
	if o.forStatus {
		subresource = "status"
	}
	return e.Manager == o.manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == subresource
}

func (o *owners) isAdopted(e fields.Entry) bool {
	return (o.forStatus || e.Subresource != "status") && !o.isOurApply(e) && slices.Contains(o.adopted, e.Manager)
}

func (o *owners) isOurs(e fields.Entry) bool { return e.Manager == o.manager || o.isAdopted(e) }

// holders names the other managers that hold the field of a change, or one inside it.
func (o *owners) holders(c change) []string {
	if c.reordered {
		return nil
	}
	if !o.tracked() {
		// A status without managedFields is ours whole.
		if c.from != nil && !o.forStatus && !fields.At(o.before, c.path).Any() {
			return []string{unknownManager}
		}
		return nil
	}
	if !fields.At(o.others, c.path).Any() {
		return nil
	}
	var names []string
	for _, e := range o.entries {
		if !o.isOurs(e) && fields.At(e.Set, c.path).Any() {
			names = append(names, e.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// holder names the one manager to report for a change: another if there is one.
func (o *owners) holder(c change) string {
	if names := o.holders(c); len(names) > 0 {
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

// holds reports whether we applied a field and nobody has taken it since.
func (o *owners) holds(path fieldpath.Path) bool {
	stillOurs := func(e fields.Entry) bool { return o.isOurs(e) && fields.At(e.Set, path).Any() }
	return fields.At(o.before, path).Any() && (!fields.At(o.others, path).Any() || slices.ContainsFunc(o.entries, stillOurs))
}

// rewritten returns the managedFields that a write must carry, or nil if they can stay. Adopted
// entries are renamed rather than dropped, since with no entry left the server stops tracking.
// If we leave the object, our entries go.
func (o *owners) rewritten(apiVersion string, goneVersions []string, leave bool) ([]any, error) {
	if len(o.adopted) == 0 && len(goneVersions) == 0 && !leave {
		return nil, nil
	}
	var entries []fields.Entry
	for _, e := range o.entries {
		if slices.Contains(goneVersions, e.APIVersion) {
			e.APIVersion = apiVersion
		}
		switch {
		case leave && o.isOurs(e) && e.Subresource != "status":
		case o.isAdopted(e) && o.forStatus:
			entries = append(entries, o.handOverStatus(e)...)
		case o.isAdopted(e):
			e.Manager, e.Operation = o.manager, metav1.ManagedFieldsOperationUpdate
			fallthrough
		default:
			entries = append(entries, e)
		}
	}
	return fields.Encode(entries)
}

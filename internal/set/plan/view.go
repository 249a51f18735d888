package plan

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
)

// View is all that one pass has learnt. A runner changes it only through its methods and GaveUp.
type View struct {
	Objects map[Key]Fact[Object]
	Lists   map[List]Fact[[]Object]
	// Members has the positions of Want.Members.
	Members []Progress
	// Attempts has the last change of each object that was carried out or has failed.
	Attempts map[Key]Attempt
	// Forgotten has the former members that this pass has dropped from an inventory.
	Forgotten map[Key]Removal
	// GaveUp is why no further request should be made, such as a server that is overloaded.
	GaveUp error

	// isOvertaken is true once someone else has written an inventory during the pass. All that the pass
	// has learnt of the parent and the members may be older than that.
	isOvertaken bool

	want *Want
	seq  int
}

// NewView returns the View of a pass that has not begun.
func NewView(want *Want) *View {
	return &View{
		Objects: map[Key]Fact[Object]{}, Lists: map[List]Fact[[]Object]{}, Members: make([]Progress, len(want.Members)),
		Attempts: map[Key]Attempt{}, Forgotten: map[Key]Removal{}, want: want,
	}
}

// Fact is something that we know, with how we came to know it.
type Fact[T any] struct {
	Value  T
	Source Source
	// Seq is the order in which this pass learnt it, from 1.
	Seq int
	// Err is set if the Source is Forbidden or Unanswered.
	Err error
}

// Source says where a Fact came from.
type Source uint8

// The sources.
const (
	Unread Source = iota
	Cached
	Server
	Forbidden
	Unanswered
)

// isEnough reports whether reading again would be of no use.
func (f Fact[T]) isEnough(how Freshness) bool {
	return f.Source != Unread && (f.Source != Cached || how != FromServer)
}

// Object is one reading of an object, as far as a set cares. Its slices and maps are never changed.
type Object struct {
	// Reading is the runner's name for this reading, by which it guards a change.
	Reading int

	Exists, Terminating  bool
	CreatedAt, DeletedAt time.Time
	Namespace            string
	UID                  types.UID
	Generation           int64
	Labels               map[string]string
	Finalizers           []string
	Owners               []metav1.OwnerReference

	// Marker is zero if the object has none that was written for it.
	Marker inventory.Marker
	// Borrowed is true if it existed before it became a member, with no evidence that it is ours.
	Borrowed bool
	// OfferedBy is the set that lets any other take it, if that is still the set of its marker.
	OfferedBy inventory.ID
	// Managers are those in its managedFields, if it has another set's marker or is an inventory from the server.
	Managers []string
	// Fault is why its marker, its inventory or a parent's directives cannot be read.
	Fault error

	// Content is the whole object, if it came from the server.
	Content map[string]any
	// OwnsData is true for a StatefulSet whose claims would be deleted with it.
	OwnsData bool
	// Usage is set for an object that may use others.
	Usage kinds.Usage

	// Inventory is set for an inventory. Its Entries may be nil if its Digest is the Want's.
	Inventory inventory.Inventory
	Digest    inventory.Digest

	// These are for the parent. Differs is true if it has no generation, and other content than the passed one.
	Paused, Orphans, Differs bool
}

func (o Object) hasReference(test func(metav1.OwnerReference) bool) bool {
	return slices.ContainsFunc(o.Owners, test)
}

// withoutReferences returns the object without some of its owner references.
func (o Object) withoutReferences(drops func(metav1.OwnerReference) bool) Object {
	o.Owners = filter(o.Owners, func(ref metav1.OwnerReference) bool { return !drops(ref) })
	return o
}

// withFinalizers returns the object with one more finalizer, unless that is "", and without others.
func (o Object) withFinalizers(add string, remove ...string) Object {
	o.Finalizers = filter(o.Finalizers, func(name string) bool { return name == add || !slices.Contains(remove, name) })
	if add != "" && !slices.Contains(o.Finalizers, add) {
		o.Finalizers = append(o.Finalizers, add)
	}
	return o
}

// hasMetadataOf compares what EditMetadata can change, for two versions of one reading.
func (o Object) hasMetadataOf(other Object) bool {
	sameOwner := func(a, b metav1.OwnerReference) bool {
		return a.UID == b.UID && a.APIVersion == b.APIVersion && a.Name == b.Name && isController(a) == isController(b)
	}
	return slices.Equal(o.Finalizers, other.Finalizers) && slices.EqualFunc(o.Owners, other.Owners, sameOwner) &&
		o.Marker == other.Marker && o.Borrowed == other.Borrowed && o.OfferedBy == other.OfferedBy
}

func isController(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }

// Progress is how far one member has come in this pass.
type Progress struct {
	Phase Phase
	// Source and Seq are those of the reading on which it was decided.
	Source Source
	Seq    int
	// Deletion has its directives after the overrides, if IsDecided.
	Deletion  inventory.Deletion
	IsDecided bool

	// These are for an open member. Live.OwnsData is also true if the desired object would.
	Live *Object
	// NoEvidence is nil if something other than a marker shows that the live object is ours.
	NoEvidence    error
	NeedsRecreate bool

	// These are for a settled member.
	Verdict
	// IsApplied is true if the live object is as its directives allow it to be.
	IsApplied bool
	// LetsOthersGo is true if nothing has to wait for it. In a dry run that needs no readiness.
	LetsOthersGo bool
	// RunsOldSpec is true for a paused member that may run pods, and does not opt out of readiness.
	RunsOldSpec bool
	// IsSkipped is true if a directive keeps the live object from being updated.
	IsSkipped bool
	// IsOffered is true if the live object has an offer, valid or not.
	IsOffered bool
}

// Phase is the stage of a Progress.
type Phase uint8

// The phases.
const (
	Untried Phase = iota
	Open
	Settled
)

// Attempt is a change that was carried out, or has failed.
type Attempt struct {
	Change
	Err error
}

// Learn records a reading, or its failure.
func (v *View) Learn(key Key, fact Fact[Object]) {
	v.seq++
	fact.Seq = v.seq
	v.Objects[key] = fact
}

// LearnList records the answer to a List.
func (v *View) LearnList(list List, fact Fact[[]Object]) { v.Lists[list] = fact }

// LearnProgress records what has become of a member. That outdates any fact about it, unless that is
// the fact about the owner, whose place in the order must stand.
func (v *View) LearnProgress(member int, progress Progress) {
	v.seq++
	progress.Seq = v.seq
	v.Members[member] = progress
	if key := v.want.Members[member].Key; key != keyOf(v.want.Owner) {
		delete(v.Objects, key)
	}
}

// LearnRace records what a change found in place of its revision.
func (v *View) LearnRace(key Key, live Object) {
	expected, found := v.Objects[key].Value.Inventory, live.Inventory
	// An inventory that is created unread is the pass's first write, so nothing rests on its absence yet.
	wasRead := v.Objects[key].Source != Cached
	// The garbage collector may come first to one that a teardown has emptied.
	wasCollected := v.want.Teardown && len(expected.Entries) == 0 && !live.Exists
	if wasRead && !wasCollected {
		v.isOvertaken = v.isOvertaken || !found.Equal(expected.Header) || !maps.Equal(found.Entries, expected.Entries)
	}
	v.Learn(key, Fact[Object]{Value: live, Source: Server})
	v.decideAgain(key)
}

// LearnChange records a change. If err is nil, change.To becomes the fact, but counts as no later than
// the reading that it was made from. After a Delete, the runner goes on to Learn what is left.
func (v *View) LearnChange(change Change, err error) {
	v.Attempts[change.Key] = Attempt{Change: change, Err: err}
	if err != nil {
		return
	}
	v.Objects[change.Key] = Fact[Object]{Value: change.To, Source: Server, Seq: max(1, v.Objects[change.Key].Seq)}
	v.decideAgain(change.Key)
	for _, removal := range change.Forgets {
		v.Forgotten[removal.Key] = removal
	}
}

// decideAgain is for an object that has changed, if that is an open member.
func (v *View) decideAgain(key Key) {
	if i, isMember := v.want.index[key]; isMember && v.Members[i].Phase == Open {
		v.Members[i].Phase = Untried
	}
}

// hasDone reports whether this pass has carried out a change of an object, and what its last one was.
func (v *View) hasDone(key Key) (Change, bool) {
	attempt, wasTried := v.Attempts[key]
	return attempt.Change, wasTried && attempt.Err == nil
}

package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
)

// Step is a [Read], a [List], a [Decide], an [Apply], [Changes] or a [Finish]. The items of one step do
// not depend on each other.
type Step interface{ isStep() }

func (Read) isStep()    {}
func (List) isStep()    {}
func (Decide) isStep()  {}
func (Apply) isStep()   {}
func (Changes) isStep() {}
func (Finish) isStep()  {}

// Target is an object to read or to change.
type Target struct {
	Key
	// Version is the API version to try first.
	Version string
	// Set is the id of the set whose inventory this is, or "".
	Set inventory.ID
}

func targetOf(e Entry) Target { return Target{Key: e.Key, Version: e.Version} }

// Freshness says where a reading may come from.
type Freshness uint8

const (
	// FromAnyCache believes a cache even if it lacks the object.
	FromAnyCache Freshness = iota
	// FromCache believes that an object is absent only if the server has once said so, since the cache may be filtered.
	FromCache
	// FromServer believes no cache.
	FromServer
)

// Read asks for facts about objects.
type Read struct {
	Targets   []Target
	Freshness Freshness
}

// List asks the server for the objects of a kind. An empty Namespace or Name is any, and a Limit of 0 is none.
type List struct {
	Kind                      schema.GroupVersionKind
	Resource, Namespace, Name string
	Limit                     int64
}

// Decide reads members and evaluates their directives. It writes nothing. It settles a member that is
// known to be as desired, and leaves any other [Open].
type Decide struct {
	Members   []int
	Freshness Freshness
}

// Apply lets open members be written, each against the very reading on which it was decided. A member
// is open again if that reading was out of date, or if it has to be recreated.
type Apply []Grant

// Grant says how one member may be written.
type Grant struct {
	Member int
	intent.Ties
	MayRecreate bool
	// Refusal, if it has a State, settles the member with no write.
	Refusal Verdict
}

// Changes are writes that no manifest describes.
type Changes []Change

// Change is one write. It is guarded by the uid and resourceVersion of the fact that To was made from.
type Change struct {
	Target
	Verb Verb
	// To is the object as it should be.
	To          Object
	Propagation metav1.DeletionPropagation
	// Why is the message of a former member that is no longer the set's after this change.
	Why string
	// Forgets has the former members that a Store drops from the inventory.
	Forgets []Removal
}

// Verb is the kind of a Change.
type Verb uint8

const (
	// EditMetadata changes the finalizers, the owner references and the set's annotations.
	EditMetadata Verb = iota + 1
	// Store creates or replaces an inventory.
	Store
	// Delete deletes the object, and reads what is left of it.
	Delete
)

// Finish ends the pass.
type Finish struct {
	Done bool
	// Halt says why the pass stopped, though nothing is wrong. Paused is true if a directive asked for that.
	Halt   string
	Paused bool
	// Err is about the set as a whole.
	Err error
	// Remark adds to the message of a set that is not done.
	Remark  string
	Removed []Removal
	// Verdicts, by position, stand in for those of the members' Progress.
	Verdicts map[int]Verdict
}

// State is how far a member has come. The values are those of reconcile.State.
type State string

// The states.
const (
	Ready    State = "ready"
	Waiting  State = "waiting"
	Failed   State = "failed"
	Blocked  State = "blocked"
	Deleting State = "deleting"
	Gone     State = "gone"
	Released State = "released"
)

// Verdict is the state of a current or former member, and its cause.
type Verdict struct {
	State   State
	Message string
	Err     error
}

// Failure returns the Verdict of an error.
func Failure(err error) Verdict { return Verdict{State: Failed, Message: err.Error(), Err: err} }

// Removal is what has become of a former member.
type Removal struct {
	Entry
	Verdict
	// InUse is true if it stays because a member uses it, and Lasts if that may go on for ever.
	InUse, Lasts bool
	// IsKept is true if the set would not delete it, whether or not it exists.
	IsKept bool
}

func (r Removal) isFinished() bool { return r.State == Gone || r.State == Released }
func (r Removal) isPending() bool  { return !r.isFinished() && !r.Lasts }

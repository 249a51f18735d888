package plan

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Key names an object.
type Key = inventory.Key

// Entry is what an inventory says of an object.
type Entry = inventory.Entry

// SpareFinalizerPrefix is followed by the set's id in Want.SpareFinalizer.
const SpareFinalizerPrefix = fields.RecordPrefix + "/"

// Task limits a pass whose members are not known. Such a pass removes nothing.
type Task int

const (
	// OnlyHolds gives the parent the set's finalizer.
	OnlyHolds Task = iota + 1
	// OnlyDisowns takes the owner's reference off the listed objects that have deletion-strategy orphan.
	OnlyDisowns
)

// Want is what the caller asks of one set. Call [Want.Complete] once it is filled in.
type Want struct {
	Name
	// Managers has the field manager, and then the earlier ones whose sets this one takes over.
	Managers []string
	// Passed is the parent as the caller passed it, which may be out of date.
	Passed Object
	// Owner is nil without WithOwner.
	Owner *intent.Owner
	// TakeOver has the sets that the call names in WithTakeOver.
	TakeOver []Name

	// Members is empty in a teardown. The members that the caller passed are then in Given.
	Members []Member
	Given   []Member
	// GivenErr is set if Given lacks a member that may exist, because discovery gave no answer.
	GivenErr error

	Labels map[string]string
	// Finalizer is as it is stored on the parent.
	Finalizer string
	// SpareFinalizer, if it is set, stands in for an empty Finalizer while the set cannot do without one.
	SpareFinalizer string
	// Finalizes is true if the caller has yet to clean up outside the cluster. See [FinalizeIsDue].
	Finalizes bool

	Prune       PrunePolicy
	AllowEmpty  bool
	AllowDelete []schema.GroupKind
	// Orphans is true if the call asks to release former members instead of deleting them. ParentOrphans
	// is true if the parent does, which counts only for those with no strategy of their own.
	Orphans, ParentOrphans bool

	// Teardown is true if all members are to go. Explicit is true for DeleteSet, which also serves a
	// parent that lives on or is long gone.
	Teardown, Explicit bool
	// Task is the zero value for a whole pass.
	Task Task
	// LooksNew is true if the cache would hold the inventory, and nothing shows that the set has had a pass.
	LooksNew bool
	Now      time.Time

	// ID and Digest are set by Complete. The Digest covers the entries that the members call for.
	ID     inventory.ID
	Digest inventory.Digest

	// mayMove is true if WithTakeOver names the set itself, for the call or for a member.
	mayMove    bool
	home       Target
	earlierIDs []inventory.ID
	index      map[Key]int
	stages     [][]int
	without    guard
}

// Name is what tells one set from another, beside the field manager.
type Name struct {
	// Parent is nil if there is none.
	Parent          *intent.Owner
	Name, Namespace string
}

// IDUnder returns the set's id under a field manager.
func (n Name) IDUnder(manager string) inventory.ID {
	if n.Parent == nil {
		return inventory.NewID(Key{Namespace: n.Namespace}, manager, n.Name)
	}
	return inventory.NewID(keyOf(n.Parent), manager, n.Name)
}

// isSameSet reports whether two names give one id.
func (n Name) isSameSet(other Name) bool {
	return n.Name == other.Name && keyOf(n.Parent) == keyOf(other.Parent) && (n.Parent != nil || n.Namespace == other.Namespace)
}

// inventoryIn names the ConfigMap that the set with this id has, or would have, in a namespace.
func (n Name) inventoryIn(namespace string, id inventory.ID) Target {
	name := id.ConfigMapName(keyOf(n.Parent).Name, n.Name)
	return Target{Key: Key{Kind: "ConfigMap", Namespace: namespace, Name: name}, Version: "v1", Set: id}
}

// keyOf is zero for no owner.
func keyOf(owner *intent.Owner) Key {
	if owner == nil {
		return Key{}
	}
	return inventory.KeyOf(owner.Identity)
}

// PrunePolicy says when former members are removed. The values are those of reconcile.PrunePolicy.
type PrunePolicy int

// The policies.
const (
	PruneWhenReady PrunePolicy = iota
	PruneWhenApplied
	PruneFirst
	PruneNever
)

// Member is one object that is wanted.
type Member struct {
	Entry
	ReadinessGroup int
	// Needs has the positions of its Namespace, its CRD or APIService and the sources of its restarts, if those are members too.
	Needs []int
	// TakeOver has the sets from which it may be taken.
	TakeOver []Name
	// HasOverrides is true if its deletion directives are known only once it is decided.
	HasOverrides bool
	// Unscoped is true if neither discovery nor a CRD in the set tells its scope. It then gets no entry.
	Unscoped bool
	// MayUseOthers is true if it may name other members, or has a readiness rule that reads its content.
	MayUseOthers bool
	// Desired gives its manifest, which a set at rest never builds.
	Desired interface {
		Manifest() (map[string]any, error)
	}
}

// manifest is nil for one that cannot be built, which fails the member elsewhere.
func (m *Member) manifest() map[string]any {
	manifest, _ := m.Desired.Manifest()
	return manifest
}

// Complete derives the rest of a Want. It returns the errors of the members that cannot be in this set,
// by their positions. Each is terminal.
func (w *Want) Complete() (faults map[int]error) {
	w.ID = w.IDUnder(w.Managers[0])
	w.home = w.inventoryIn(w.Namespace, w.ID)
	for _, manager := range w.Managers[1:] {
		w.earlierIDs = append(w.earlierIDs, w.IDUnder(manager))
	}
	// The parent may have the spare finalizer though its inventory is lost, so a teardown always removes that.
	if w.Finalizer == "" && (w.Teardown || w.Finalizes || !w.mayOwn(w.home.Key)) {
		w.Finalizer = w.SpareFinalizer
	}
	w.mayMove = slices.ContainsFunc(w.TakeOver, w.isSameSet)
	faults = map[int]error{}
	w.index = make(map[Key]int, len(w.Members))
	positions := make([]int, len(w.Members))
	for i := range w.Members {
		m := &w.Members[i]
		if err := w.check(m); err != nil {
			faults[i] = terminal.Mark(err)
		}
		if !m.Unscoped {
			w.Digest = w.Digest.Add(m.Entry)
		}
		w.mayMove = w.mayMove || slices.ContainsFunc(m.TakeOver, w.isSameSet)
		w.index[m.Key] = i
		positions[i] = i
	}
	w.stages = inTurns(positions, func(i int) turn { return turnToApply(&w.Members[i]) })
	return faults
}

// check takes the SpareFinalizer for a member that it would otherwise refuse for the lack of one.
func (w *Want) check(m *Member) error {
	_, isRepeated := w.index[m.Key]
	switch {
	case isRepeated:
		return errors.New("it is in the set twice; add it once")
	case m.Key == keyOf(w.Parent):
		return errors.New("it is the set's parent, which cannot be a member; write to it with ApplyStatus or ApplyFields")
	case m.Key == w.home.Key:
		return errors.New("it is the set's inventory, which cannot be a member; leave it out")
	case w.Owner == nil || w.Finalizer != "" || m.Unscoped:
		return nil
	}
	mayBeOwned, kind := w.mayOwn(m.Key), m.GroupKind()
	if mayBeOwned && !slices.Contains(w.AllowDelete, kind) {
		return nil
	}
	const wayOut = "set Set.Finalizer (and Set.Parent), so that the set deletes it"
	switch p := (pass{want: w, view: &View{}}); {
	case !p.needsFinalizer(m.Entry, Object{OwnsData: kinds.MayOwnData(kind) && kinds.OwnsData(kind, m.manifest())}):
		return nil
	case w.SpareFinalizer != "":
		w.Finalizer = w.SpareFinalizer
		return nil
	case mayBeOwned || kinds.MayHoldData(kind):
		return errors.New("it holds data, so it gets no owner reference and would outlive the owner; " + wayOut)
	default:
		return errors.New("it cannot have a reference to this owner, and would outlive it; " + wayOut)
	}
}

// Inventory names the set's own inventory. It needs only the Name and the Managers.
func (w *Want) Inventory() Key { return w.inventoryIn(w.Namespace, w.IDUnder(w.Managers[0])).Key }

// Position returns a member's place in Members.
func (w *Want) Position(key Key) (_ int, isMember bool) {
	i, isMember := w.index[key]
	return i, isMember
}

// mayOwn reports whether there is an owner, and the garbage collector can follow a reference to it.
func (w *Want) mayOwn(dependent Key) bool {
	return w.Owner != nil && w.Owner.CheckMayOwn(dependent.In("")) == nil
}

// createsUnread reports whether an inventory that the cache lacks is created with no read before. That
// create is the set's first write and fails if there is one, so it stands in for the read.
func (w *Want) createsUnread() bool {
	_, hasNamespace := w.index[Key{Kind: kinds.Namespace.Kind, Name: w.Namespace}]
	isBesideOwner := w.Owner != nil && w.Owner.Namespace == w.Namespace && len(w.Passed.Finalizers) == 0
	return w.LooksNew && !w.Teardown && isBesideOwner && !hasNamespace && len(w.earlierIDs)+len(w.TakeOver) == 0
}

package plan

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
)

// The parent that the caller passed usually comes from a cache. These guards ask the server about it.

const (
	parentIsGone = "the parent no longer exists, or another object has taken its name"
	// OwnerIsGone is the Halt of a set whose owner wants no more dependents.
	OwnerIsGone = "the owner no longer exists, or is being deleted"
	// FinalizeIsDue is the Halt of a teardown that may go on once Want.Finalizes is false.
	FinalizeIsDue = "waiting for Finalize to clean up"
	// FinalizeIsMoot is the same for one that must never call it, and has to write that down.
	FinalizeIsMoot = "the members are orphaned, so Finalize is not called"
	// IsPaused is the Halt of a set that has disable-reconciliation.
	IsPaused = "disable-reconciliation is true, so nothing is written or deleted"
)

func targetOfOwner(owner *intent.Owner) Target {
	return Target{Key: keyOf(owner), Version: owner.Kind.Version}
}

// readParent returns the parent as the server had it after an earlier fact, or nothing if there is none.
func (p *pass) readParent(after int) (Object, Step) {
	if p.want.Parent == nil {
		return Object{}, nil
	}
	return p.read(targetOfOwner(p.want.Parent), FromServer, after)
}

// isParent reports whether a live object is the very parent that was passed. One that was passed
// without a uid goes by its name.
func (p *pass) isParent(live Object) bool {
	return live.Exists && (p.want.Parent.UID == "" || p.want.Parent.UID == live.UID)
}

// isBehind reports whether the parent that was passed is older than a generation of the same object.
func (p *pass) isBehind(generation int64) bool {
	return p.want.Parent.UID != "" && p.want.Passed.Generation < generation
}

// requireParent halts a pass whose parent no longer wants its members.
func (p *pass) requireParent(after int) Step {
	live, step := p.readParent(after)
	switch {
	case step != nil, p.want.Parent == nil:
		return step
	case !p.isParent(live):
		return halt(parentIsGone)
	case live.Terminating:
		return halt("the parent is being deleted")
	default:
		return nil
	}
}

// requireAlive comes before an existing object gains a reference. The garbage collector may just have
// taken that off, because the owner is deleted with orphan propagation, and putting it back would have
// the object deleted. Only a fact that is newer than the one about the object rules that out.
func (p *pass) requireAlive(after int) Step {
	owner := p.want.Owner
	if !p.has(readsOwnerAfterObject) {
		after = 0
	}
	if step := p.requireParent(after); step != nil || owner == nil || keyOf(owner) == keyOf(p.want.Parent) {
		return step
	}
	live, step := p.read(targetOfOwner(owner), FromServer, after)
	isNewToSet := p.own.header().Owner != keyOf(owner)
	switch fact := p.view.Objects[keyOf(owner)]; {
	case fact.Source == Forbidden && isNewToSet:
		// Only the inventory is about to be written, and the set has no dependents of this owner yet.
		return nil
	case fact.Source == Forbidden:
		// WithOwner does not call for the right to read the owner. The inventory then answers for it, if it can.
		own, step := p.readInventory(p.want.home, FromServer, after-1)
		if step == nil && !own.hasReference(owner.Is) {
			return Finish{Err: fmt.Errorf("%w; the inventory has no reference to show that it is alive, so allow get on the owner", fact.Err)}
		}
		return step
	case step != nil:
		return step
	case live.Exists && live.UID == owner.UID && !live.Terminating:
		return nil
	case isNewToSet && !live.Terminating:
		return Finish{Err: owner.ErrNotInCluster()}
	default:
		return halt(OwnerIsGone)
	}
}

// requireCurrentParent comes before a deletion. The inventory's generation alone cannot rule out a
// stale pass, because a member that is dropped and wanted again never changes the inventory.
func (p *pass) requireCurrentParent(after int) Step {
	if step := p.requireParent(after); step != nil || p.want.Parent == nil {
		return step
	}
	return p.checkIsCurrent(p.liveParent())
}

func (p *pass) liveParent() Object { return p.view.Objects[keyOf(p.want.Parent)].Value }

// checkIsCurrent halts a pass whose parent may have wanted other members than the live one does. A
// terminating one wants none. An annotation does not move the generation, so the live directives count too.
func (p *pass) checkIsCurrent(live Object) Step {
	switch {
	case !live.Terminating && p.isBehind(live.Generation) && p.has(checksParentIsCurrent):
		return halt("the parent has a later generation than the one that was passed")
	case !live.Terminating && live.Differs:
		return halt("the parent has changed since the one that was passed")
	case live.Fault != nil:
		return Finish{Err: live.Fault}
	case live.Paused:
		return Finish{Halt: IsPaused, Paused: true}
	default:
		return nil
	}
}

// isToOurOwner returns a test for the references on a listed object. It goes by name, because a restore
// from backup gives the owner another uid. An inventory knows the owner even if this call was not given it.
func (p *pass) isToOurOwner(on Key) func(metav1.OwnerReference) bool {
	owners := []*intent.Owner{p.want.Owner, p.want.Parent}
	for _, s := range p.sources {
		if s.Key.Namespace == p.want.Namespace || p.want.mayMove {
			owners = append(owners, ownerIn(s.header()))
		}
	}
	return func(ref metav1.OwnerReference) bool {
		return slices.ContainsFunc(owners, func(owner *intent.Owner) bool { return owner.HasNameOf(ref, on.Namespace) })
	}
}

// ownerIn returns the owner that an inventory names, without a uid, or nil.
func ownerIn(header inventory.Header) *intent.Owner {
	if header.Owner == (Key{}) {
		return nil
	}
	return &intent.Owner{Identity: header.Owner.In("")}
}

// hasLostReference is the lasting sign of a deletion with orphan propagation.
func (s source) hasLostReference(want *Want) bool {
	header := s.header()
	return (header.Owned && !s.hasReference(header.Owner.IsNamedBy)) || (header.RefersToParent && !s.hasReference(keyOf(want.Parent).IsNamedBy))
}

func (s source) showsOrphaning(want *Want) bool {
	return s.header().Orphaned || s.hasLostReference(want)
}

// finalizer returns the one that the parent should have. The removal of Set.Finalizer is put off while
// a former member is listed that nothing else would delete with the owner, or a member's scope is unknown.
func (p *pass) finalizer() string {
	w := p.want
	if w.Finalizer != "" || w.Owner == nil || (len(p.finalizers) == 0 && w.SpareFinalizer == "") {
		return w.Finalizer
	}
	needsIt := func(e Entry) bool {
		return !e.Paused && p.needsFinalizer(e, Object{OwnsData: slices.Contains(w.AllowDelete, e.GroupKind())})
	}
	mayNeedIt := len(p.finalizers) > 0 && slices.ContainsFunc(w.Members, func(m Member) bool { return m.Unscoped })
	if mayNeedIt || slices.ContainsFunc(p.former(), needsIt) {
		return cmp.Or(slices.Concat([]string{p.own.header().Finalizer}, p.finalizers, []string{w.SpareFinalizer})...)
	}
	return ""
}

// retired lists the set's finalizers but one.
func (p *pass) retired(wanted string) []string {
	return filter(p.finalizers, func(name string) bool { return name != wanted })
}

// holdParent gives the parent the set's finalizer, and takes away those that the set had before. The
// inventory names them all by now, so a crash cannot leave one that no later pass knows to be ours.
func (p *pass) holdParent() Step {
	wanted := p.finalizer()
	retired := p.retired(wanted)
	if p.own.Terminating {
		// A terminating inventory cannot get a new finalizer, and would go at once without its old one.
		// So the parent keeps the old one too.
		// See ValidateNoNewFinalizers in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/api/validation/objectmeta.go
		retired = nil
	}
	if p.want.Parent == nil || (wanted == "" && len(retired) == 0) {
		return nil
	}
	known, fact := p.want.Passed, p.view.Objects[keyOf(p.want.Parent)]
	if fact.Source != Unread {
		known = fact.Value
	}
	switch {
	case len(retired) == 0 && p.isParent(known) && slices.Contains(known.Finalizers, wanted):
		return nil
	case len(retired) == 0 && fact.Source == Unread:
		// The caller may pass the same struct again, while the cache has the finalizer by now.
		return Read{Targets: []Target{targetOfOwner(p.want.Parent)}, Freshness: FromCache}
	}
	if step := p.requireParent(0); step != nil {
		return step
	}
	return p.changeParentFinalizers(wanted, retired...)
}

// changeParentFinalizers needs the parent as the server has it. It leaves another object of its name alone.
func (p *pass) changeParentFinalizers(add string, remove ...string) Step {
	live := p.liveParent()
	to := live.withFinalizers(add, remove...)
	if p.want.Parent == nil || !p.isParent(live) || to.hasMetadataOf(live) {
		return nil
	}
	return p.change(Change{Target: targetOfOwner(p.want.Parent), Verb: EditMetadata, To: to})
}

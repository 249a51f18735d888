package set

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
)

// tearDown removes every member that the inventory lists, then the inventory, and then the parent's
// finalizer. explicit is true for DeleteSet, which also serves a parent that lives on or is long gone.
func (p *pass) tearDown(ctx context.Context, explicit bool) error {
	p.tearingDown = true
	if err := p.obeyDirectives(p.lender()); err != nil {
		return err
	}
	if p.finished = p.hasNothingToTearDown(ctx); p.finished {
		return nil
	}
	// The parent is read first. The garbage collector takes its orphan finalizer off only after the
	// inventory's owner reference, so one of the two reads shows a deletion with orphan propagation.
	if p.parent != nil {
		if _, err := p.readParent(ctx); err != nil {
			return err
		}
	}

	if err := p.readForTeardown(ctx, explicit); err != nil {
		return err
	}
	if err := p.lookForMovedInventories(ctx); err != nil {
		return err
	}
	home := p.namespace
	var emptied []emptiedInventory
	for i, at := range p.placesToEmpty() {
		if i > 0 {
			p.id, p.namespace, p.isAway = at.id, at.namespace, at.namespace != home
			if err := p.readForTeardown(ctx, explicit); err != nil {
				return err
			}
		}
		if !p.stored.live.Exists() {
			continue
		}
		one := emptiedInventory{place: at}
		if name := p.stored.header.Finalizer; name != p.finalizer && !p.isAway {
			one.retiredFinalizer = name
		}
		if err := p.removeInTurns(ctx, p.formerMembers()); err != nil {
			return err
		}
		if !p.allRemoved() {
			return p.disownOrphans(ctx)
		}
		emptied = append(emptied, one)
	}
	if err := p.deleteEmptied(ctx, emptied); err != nil {
		return err
	}
	if err := p.letGoOfParent(ctx, p.finalizer); err != nil {
		return err
	}
	p.finished = true
	return nil
}

// emptiedInventory is one that a teardown has emptied, and is about to delete.
type emptiedInventory struct {
	place
	// retiredFinalizer is the one that it names, unless that is the set's present one.
	retiredFinalizer string
}

// placesToEmpty lists the inventories of a teardown, the set's own first. An earlier manager has one if
// its set was never taken over whole, or if it has run again since. The markers of each of these sets
// count for all from now on.
func (p *pass) placesToEmpty() (places []place) {
	p.earlierIDs = append([]inventory.ID{p.id}, union(p.earlierIDs, leftovers(p.stored.header))...)
	for _, id := range p.earlierIDs {
		places = append(places, place{p.namespace, id})
	}
	for _, namespace := range p.movedFrom {
		places = append(places, place{namespace, p.id})
	}
	return places
}

// hasNothingToTearDown spares the requests of a DeleteSet that is called on every pass, as for a feature
// that is switched off.
func (p *pass) hasNothingToTearDown(ctx context.Context) bool {
	holdsParent := p.parent != nil && len(p.spec.Parent.GetFinalizers()) > 0 &&
		(p.spec.Parent.GetDeletionTimestamp() != nil || slices.Contains(p.spec.Parent.GetFinalizers(), p.finalizer))
	mayHoldParentUnseen := p.parent != nil && p.finalizer != "" && p.parent.UID == ""
	if holdsParent || mayHoldParentUnseen || len(p.earlierIDs) > 0 {
		return false
	}
	// If this reading fails, so will the next, which reports it.
	live, err := p.converger.Look(ctx, p.draftOf(p.inventoryOf(p.id)), converge.Options{})
	return err == nil && !live.Exists() && live.Cached() && !p.mayHaveAddedFinalizer(ctx)
}

// mayHaveAddedFinalizer is for a parent that was passed as it was before an ApplySet that got no
// further than the finalizer.
func (p *pass) mayHaveAddedFinalizer(ctx context.Context) bool {
	if p.finalizer == "" {
		return false
	}
	live, err := p.converger.Look(ctx, p.draftOf(p.parent.Identity), converge.Options{})
	return err != nil || slices.Contains(live.Metadata().GetFinalizers(), p.finalizer)
}

// readForTeardown reads the inventory from the server, and halts unless it is this pass's to empty.
func (p *pass) readForTeardown(ctx context.Context, explicit bool) error {
	return p.editInventory(ctx, func(_ context.Context, live *observe.Snapshot, inv *inventory.Inventory, _ metav1.Object) error {
		// Without an inventory, only the parent's finalizer can be left.
		if !live.Exists() && (p.parent == nil || !p.isParent(p.liveParent)) {
			return nil
		}
		if err := p.checkNotOutdated(inv.Header); err != nil {
			return err
		}
		if err := p.checkSameOwner(inv.Header); err != nil {
			return err
		}
		if err := p.checkParentForTeardown(explicit); err != nil {
			return err
		}
		// It is written down, because the parent's finalizer lasts only milliseconds.
		inv.Orphaned = inv.Orphaned || lostOwnerReference(live, inv.Header) || p.parentOrphansDependents()
		return nil
	})
}

func (p *pass) checkParentForTeardown(explicit bool) error {
	live := p.liveParent
	switch {
	case p.parent == nil, !live.Exists() && explicit:
		return nil
	case !p.isParent(live):
		// The members are now its successor's, or are left to an explicit DeleteSet.
		return errParentGone
	case !explicit && !live.Terminating() && p.parent.UID == "":
		// Without uids, this is how a successor shows.
		return errParentGone
	case !live.Terminating():
		if err := p.checkParentIsCurrent(live); err != nil {
			return err
		}
	}
	// An annotation does not move the generation.
	return p.obeyDirectives(&unstructured.Unstructured{Object: live.Object()})
}

func (p *pass) parentOrphansDependents() bool {
	orphans := func(parent metav1.Object) bool {
		return parent.GetDeletionTimestamp() != nil && slices.Contains(parent.GetFinalizers(), metav1.FinalizerOrphanDependents)
	}
	return p.parent != nil && (orphans(p.spec.Parent) || orphans(p.liveParent.Metadata()))
}

// deleteEmptied deletes the inventories of a teardown, and halts unless they are then gone. The set's
// own comes last, because it names the others.
func (p *pass) deleteEmptied(ctx context.Context, emptied []emptiedInventory) error {
	if p.spec.DryRun {
		return nil
	}
	if err := p.dropRetiredFinalizers(ctx, emptied); err != nil {
		return err
	}
	isEmpty := func(inv *inventory.Inventory) bool { return len(inv.Entries) == 0 }
	for _, one := range slices.Backward(emptied) {
		left, err := p.deleteInventory(ctx, one.place, isEmpty)
		if err != nil {
			return err
		}
		if !left.Exists() {
			continue
		}
		why := "another call has written it again"
		if left.Terminating() {
			why = terminatingMessage(left)
		}
		return &halt{message: "waiting for its inventory, " + Describe(p.inventoryAt(one.place)) + ": " + why}
	}
	return nil
}

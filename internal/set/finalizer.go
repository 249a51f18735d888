package set

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
)

// The inventory has a finalizer only while the parent has one. Nobody would remove it if the parent
// could just go.

// settleFinalizer gives the parent the set's finalizer, and takes away one that the set had before.
func (p *pass) settleFinalizer(ctx context.Context) error {
	retired := p.stored.header.Finalizer
	// A terminating inventory keeps the finalizer that it has, so the parent does too.
	if retired == p.finalizer || p.stored.live.Terminating() || p.spec.DryRun {
		retired = ""
	}
	if retired != "" && p.finalizer == "" {
		_, err := p.converger.Revise(ctx, p.draftOf(p.inventoryOf(p.id)), p.options(), func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
			if !live.Exists() {
				return converge.Revision{}, errInventoryVanished
			}
			return changingFinalizers("", retired), nil
		})
		if err != nil {
			return p.aboutInventory(p.id, err)
		}
	}
	return p.holdParent(ctx, retired)
}

// keepFinalizerForFormerMembers puts off the removal of Set.Finalizer while the inventory lists a former
// member that should go with the owner, but that the garbage collector will not delete.
func (p *pass) keepFinalizerForFormerMembers() {
	if p.owner == nil || p.finalizer != "" || p.stored.header.Finalizer == "" {
		return
	}
	needsFinalizer := func(e inventory.Entry) bool {
		mayLackReference := p.owner.CheckMayOwn(e.In(e.Version)) != nil || slices.Contains(p.spec.AllowDelete, e.GroupKind())
		return mayLackReference && !e.Paused && !p.orphans(e)
	}
	if slices.ContainsFunc(p.formerMembers(), needsFinalizer) {
		p.finalizer = p.stored.header.Finalizer
	}
}

// dropRetiredFinalizers takes the finalizers off the parent that only these inventories still name.
// Once they are deleted, no later call could tell that the finalizers are the set's.
func (p *pass) dropRetiredFinalizers(ctx context.Context, emptied []emptiedInventory) error {
	var retired []string
	for _, one := range emptied {
		name := one.retiredFinalizer
		if name == "" {
			continue
		}
		retired = append(retired, name)
		_, err := p.converger.Revise(ctx, p.draftOf(p.inventoryAt(one.place)), p.options(), func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
			// A terminating inventory would go at once without its finalizer.
			if !live.Exists() || live.Terminating() {
				return converge.Revision{}, nil
			}
			return changingFinalizers("", name), nil
		})
		if err != nil {
			return p.aboutInventoryAt(one.place, err)
		}
	}
	return p.letGoOfParent(ctx, retired...)
}

// whatInventoryHolds explains an inventory that someone has deleted, as with its Namespace, and that
// the set's finalizer keeps. It is "" for any other.
func (p *pass) whatInventoryHolds() string {
	live := p.stored.live
	if p.tearingDown || live == nil || !live.Terminating() || !slices.Contains(live.Metadata().GetFinalizers(), p.stored.header.Finalizer) {
		return ""
	}
	return "; its inventory, " + Describe(p.inventoryOf(p.id)) + ", is terminating, and the set's finalizer keeps it and its Namespace " +
		"while the parent exists; to let them go, call DeleteSet or delete the parent"
}

// holdParent adds the set's finalizer to the parent, and removes a retired one. Either may be empty.
func (p *pass) holdParent(ctx context.Context, retired string) error {
	if p.parent == nil || p.spec.DryRun || (p.finalizer == "" && retired == "") {
		return nil
	}
	isHeld := func(finalizers []string) bool { return retired == "" && slices.Contains(finalizers, p.finalizer) }
	known := p.liveParent
	if known == nil && isHeld(p.spec.Parent.GetFinalizers()) {
		return nil
	}
	if known == nil {
		// The caller may pass the same struct again, while the cache has the finalizer by now.
		known, _ = p.converger.Look(ctx, p.draftOf(p.parent.Identity), converge.Options{})
	}
	if p.isParent(known) && isHeld(known.Metadata().GetFinalizers()) {
		return nil
	}
	return p.reviseParent(ctx, func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
		return changingFinalizers(p.finalizer, retired), p.checkParent(live)
	})
}

// letGoOfParent removes finalizers from the parent, if that still exists.
func (p *pass) letGoOfParent(ctx context.Context, finalizers ...string) error {
	if p.parent == nil || p.spec.DryRun || !slices.ContainsFunc(finalizers, func(name string) bool { return name != "" }) {
		return nil
	}
	return p.reviseParent(ctx, func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
		if !p.isParent(live) {
			return converge.Revision{}, nil
		}
		return changingFinalizers("", finalizers...), nil
	})
}

// finalizerManager owns the sets' finalizers on a parent. Under the controller's own name they would
// look like its hand-written patches, which WithAdopt takes over and prunes.
const finalizerManager = "kconverge-set"

func (p *pass) reviseParent(ctx context.Context, judge converge.Judge) error {
	outcome, err := p.converger.Revise(ctx, p.converger.Config.Named(p.parent.Identity, finalizerManager), p.options(), judge)
	if err != nil {
		return fmt.Errorf("on its parent's finalizer: %w", err)
	}
	p.liveParent = outcome.Live
	return nil
}

func changingFinalizers(add string, remove ...string) converge.Revision {
	return converge.Revision{EditMetadata: func(metadata map[string]any) {
		obj := &unstructured.Unstructured{Object: map[string]any{"metadata": metadata}}
		obj.SetFinalizers(withFinalizers(obj.GetFinalizers(), add, remove...))
	}}
}

// withFinalizers returns nil instead of an empty list. An empty name is none.
func withFinalizers(finalizers []string, add string, remove ...string) (changed []string) {
	for _, name := range finalizers {
		if name == add || !slices.Contains(remove, name) {
			changed = append(changed, name)
		}
	}
	if add != "" && !slices.Contains(changed, add) {
		changed = append(changed, add)
	}
	return changed
}

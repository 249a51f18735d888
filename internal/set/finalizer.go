package set

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/converge"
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

func (p *pass) reviseParent(ctx context.Context, judge converge.Judge) error {
	outcome, err := p.converger.Revise(ctx, p.draftOf(p.parent.Identity), p.options(), judge)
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

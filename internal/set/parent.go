package set

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/observe"
)

// The parent that the caller passed usually comes from a cache, and may be out of date.
var (
	errParentGone     = &halt{message: "the parent no longer exists, or another object has taken its name"}
	errParentDeleting = &halt{message: "the parent is being deleted"}
	errParentOutdated = &halt{message: "the parent has a later generation than the one that was passed"}
)

// readParent reads the parent from the server, once in a pass.
func (p *pass) readParent(ctx context.Context) (*observe.Snapshot, error) {
	if p.liveParent != nil {
		return p.liveParent, nil
	}
	live, err := p.converger.Look(ctx, p.draftOf(p.parent.Identity), converge.Options{SkipCache: true})
	if err != nil {
		return nil, fmt.Errorf("on its parent: %w", err)
	}
	p.liveParent = live
	return live, nil
}

// isParent reports whether a live object is the very parent that was passed. One that was passed
// without a uid goes by its name.
func (p *pass) isParent(live *observe.Snapshot) bool {
	return live.Exists() && (p.parent.UID == "" || p.parent.UID == live.UID())
}

func (p *pass) generation() int64 {
	if p.parent == nil {
		return 0
	}
	return p.spec.Parent.GetGeneration()
}

// requireParent halts a pass whose parent, on the server, no longer wants its members.
func (p *pass) requireParent(ctx context.Context) error {
	if p.parent == nil || p.spec.DryRun {
		return nil
	}
	live, err := p.readParent(ctx)
	if err != nil {
		return err
	}
	return p.checkParent(live)
}

func (p *pass) checkParent(live *observe.Snapshot) error {
	switch {
	case !p.isParent(live):
		return errParentGone
	case live.Terminating():
		return errParentDeleting
	default:
		return nil
	}
}

// requireCurrentParent comes before a deletion. The inventory's generation alone cannot rule out a
// stale pass, because a member that is dropped and wanted again never changes the inventory.
func (p *pass) requireCurrentParent(ctx context.Context) error {
	if err := p.requireParent(ctx); err != nil || p.liveParent == nil {
		return err
	}
	if p.isBehind(p.liveParent.Metadata().GetGeneration()) {
		return errParentOutdated
	}
	// An annotation does not move the generation.
	return p.obeyDirectives(&unstructured.Unstructured{Object: p.liveParent.Object()})
}

// isBehind reports whether the parent that was passed is older than a generation of the same object.
func (p *pass) isBehind(generation int64) bool {
	return p.parent != nil && p.parent.UID != "" && p.generation() < generation
}

// holdParent gives the parent the set's finalizer, and takes away one that the set had before. It
// comes before the inventory, whose own finalizer nobody would remove if the parent could just go.
func (p *pass) holdParent(ctx context.Context) error {
	retired := p.stored.header.Finalizer
	if retired == p.finalizer {
		retired = ""
	}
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
	if _, err := p.converger.Revise(ctx, p.draftOf(p.parent.Identity), p.options(), judge); err != nil {
		return fmt.Errorf("on its parent's finalizer: %w", err)
	}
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

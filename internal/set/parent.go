package set

import (
	"context"
	"fmt"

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

package set

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/observe"
)

// The parent that the caller passed usually comes from a cache, and may be out of date.
var (
	errParentGone     = &halt{message: "the parent no longer exists, or another object has taken its name"}
	errParentDeleting = &halt{message: "the parent is being deleted"}
	errParentOutdated = &halt{message: "the parent has a later generation than the one that was passed"}
	errParentChanged  = &halt{message: "the parent has changed since the one that was passed"}
	errOwnerGone      = &halt{message: "the owner no longer exists, or is being deleted"}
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

// requireParentAndOwner comes before an object that exists gets a reference to the owner.
func (p *pass) requireParentAndOwner(ctx context.Context) error {
	if err := p.requireParent(ctx); err != nil {
		return err
	}
	if p.owner == nil || p.ownerIsParent() || p.ownerIsChecked || p.spec.DryRun {
		return nil
	}
	live, err := p.converger.Look(ctx, p.draftOf(p.owner.Identity), converge.Options{SkipCache: true})
	switch {
	case apierrors.IsForbidden(err):
		// WithOwner does not call for the right to read the owner.
	case err != nil:
		return fmt.Errorf("on its owner: %w", err)
	case !live.Exists(), live.UID() != p.owner.UID, live.Terminating():
		return errOwnerGone
	}
	p.ownerIsChecked = true
	return nil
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
	if err := p.checkParentIsCurrent(p.liveParent); err != nil {
		return err
	}
	// An annotation does not move the generation.
	return p.obeyDirectives(&unstructured.Unstructured{Object: p.liveParent.Object()})
}

// checkParentIsCurrent halts a pass whose parent may have wanted other members than the live one does.
func (p *pass) checkParentIsCurrent(live *observe.Snapshot) error {
	generation := live.Metadata().GetGeneration()
	if p.isBehind(generation) {
		return errParentOutdated
	}
	isSameRevision := live.Metadata().GetResourceVersion() == p.spec.Parent.GetResourceVersion()
	if generation != 0 || p.parent.UID == "" || isSameRevision {
		return nil
	}
	// Its kind has no generation, as a ConfigMap. The set's own finalizer moves the resourceVersion too,
	// so the content decides.
	passed, err := jsonval.FromStored(intent.Content(p.spec.Parent))
	if err != nil {
		return fmt.Errorf("on its parent: %w", err)
	}
	if !jsonval.Equal(specOf(passed), specOf(live.Object())) {
		return errParentChanged
	}
	return nil
}

// specOf returns the part of an object that a generation would cover.
func specOf(obj map[string]any) map[string]any {
	return jsonval.Without(obj, "apiVersion", "kind", "metadata", "status")
}

// isBehind reports whether the parent that was passed is older than a generation of the same object.
func (p *pass) isBehind(generation int64) bool {
	return p.parent != nil && p.parent.UID != "" && p.generation() < generation
}

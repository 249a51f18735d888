package converge

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
)

// delete is the pass of Delete.
func (p *pass) delete(ctx context.Context) (next, error) {
	if step, err := p.decide(ctx); step != proceed {
		return step, err
	}
	p.outcome.RequeueAfter = 0
	in, directives := p.call.intent, p.decision.Directives
	switch {
	case directives.DisableReconciliation:
		return p.leave(Skipped, "disable-reconciliation is true")
	case !p.live.Exists():
		return p.leave(Unchanged, "there is no such object")
	case p.isAnotherObject():
		return p.leave(Skipped, "the live object has another uid than the one that was passed")
	}
	if err := p.admit(); err != nil {
		return done, err
	}
	switch {
	case directives.DeletionStrategy == annotations.Orphan:
		return p.orphan(ctx)
	case in.Owner != nil && p.live.Controller() == nil:
		return done, fmt.Errorf("%w; delete it without WithOwner if it is yours to delete", intent.ErrNotControlled)
	case p.live.Terminating():
		p.outcome.requeueWithin(WhileDeleting)
		return p.leave(Skipped, "the object is already being deleted")
	case directives.DeletionStrategy == annotations.Foreground:
		return p.deleteLive(ctx, metav1.DeletePropagationForeground)
	default:
		return p.deleteLive(ctx, metav1.DeletePropagationBackground)
	}
}

func (p *pass) leave(action Action, reason string) (next, error) {
	p.outcome.Reason = reason
	return p.finish(action, p.live)
}

// deleteLive deletes the very revision that was judged.
func (p *pass) deleteLive(ctx context.Context, propagation metav1.DeletionPropagation) (next, error) {
	if _, err := p.call.executor.delete(ctx, p, propagation); err != nil {
		return p.stepAfter(ctx, engine.Request{Method: engine.Update}, err)
	}
	if propagation == metav1.DeletePropagationForeground || p.live.HasFinalizers() {
		p.outcome.requeueWithin(WhileDeleting)
	}
	p.outcome.Reason = "propagation is " + string(propagation)
	return p.finish(Deleted, nil)
}

// orphan removes WithOwner's reference, or without that option those that we applied.
func (p *pass) orphan(ctx context.Context) (next, error) {
	p.outcome.Reason = "deletion-strategy is orphan"
	if len(p.live.Metadata().GetOwnerReferences()) == 0 {
		return p.finish(Unchanged, p.live)
	}
	owner := p.call.intent.Owner
	return p.removeItems(ctx, listRemoval{
		list: "ownerReferences",
		drops: func(item any, pruned bool) bool {
			if owner == nil {
				return pruned
			}
			return owner.Is(intent.Reference(item))
		},
		ifDone: Updated, ifNone: Unchanged,
	})
}

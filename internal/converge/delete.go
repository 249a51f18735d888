package converge

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// deletion is the change that deletes the object.
type deletion struct{ propagation metav1.DeletionPropagation }

func (deletion) isStep() {}

func (s *situation) prepareDelete() step {
	directives := &s.decision.Directives
	switch refused := s.admit(); {
	case directives.DisableReconciliation:
		return settled{action: Skipped, live: s.live, reason: "disable-reconciliation is true"}
	case !s.live.Exists():
		return settled{action: Unchanged, reason: "there is no such object"}
	case s.isAnotherObject():
		return settled{action: Skipped, live: s.live, reason: "the live object has another uid than the one that was passed"}
	case refused != nil:
		return refused
	case directives.DeletionStrategy == annotations.Orphan:
		return s.orphan()
	case s.intent.Owner != nil && s.live.Controller() == nil:
		return failf("%w; delete it without WithOwner if it is yours to delete", intent.ErrNotControlled)
	case s.live.Terminating():
		return settled{action: Skipped, live: s.live, reason: "the object is already being deleted", requeue: WhileDeleting}
	case directives.DeletionStrategy == annotations.Foreground:
		return deletion{metav1.DeletePropagationForeground}
	default:
		return deletion{metav1.DeletePropagationBackground}
	}
}

// orphan removes WithOwner's reference, or without that option those that we applied.
func (s *situation) orphan() step {
	const reason = "deletion-strategy is orphan"
	if len(s.live.Metadata().GetOwnerReferences()) == 0 {
		return settled{action: Unchanged, live: s.live, reason: reason}
	}
	owner := s.intent.Owner
	drops := func(item any, _, applied bool) bool {
		return owner.Is(intent.Reference(item)) || (owner == nil && applied)
	}
	return s.removeItems(listRemoval{list: "ownerReferences", drops: drops, ifDone: Updated, ifNone: Unchanged, reason: reason})
}

func (d deletion) commit(ctx context.Context, c *Call) step {
	if refusal := c.server.delete(ctx, c.live, d.propagation); refusal != nil {
		return c.afterRefusal(ctx, refusal)
	}
	deleted := settled{action: Deleted, reason: "propagation is " + string(d.propagation)}
	if d.mayLinger(c.live) {
		deleted.requeue = WhileDeleting
	}
	return deleted
}

// mayLinger reports whether the object has a finalizer, or gets one from the propagation.
func (d deletion) mayLinger(live *observe.Snapshot) bool {
	return live.HasFinalizers() || d.propagation != metav1.DeletePropagationBackground
}

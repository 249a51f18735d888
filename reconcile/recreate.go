package reconcile

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/kinds"
)

// recreate deletes the object and creates it again, if that is allowed, and else returns immutable.
func (u *update) recreate(ctx context.Context, immutable *ImmutableError) error {
	if lost := kinds.LostOnDelete(u.gvk.GroupKind()); lost != "" {
		immutable.wayOut = fmt.Sprintf("recreate never deletes a %s, which would lose %s, so restore the field or delete it yourself", u.gvk.Kind, lost)
		return immutable
	}
	if !u.directives.Recreate {
		immutable.wayOut = fmt.Sprintf(`restore it, or set %s: "true" to delete the object and create it again`, u.directiveKey(annotations.KeyRecreate))
		return immutable
	}
	u.result.Reason += "; recreated to change the immutable " + brief(immutable.Fields)
	changes := u.outcome.Changes(nil)
	if u.plan {
		u.report(Recreated, u.live.object, changes)
		return nil
	}
	if err := u.deleteLive(ctx, metav1.DeletePropagationBackground); err != nil {
		return err
	}
	u.report(Deleted, nil, changes)
	successor := u.successor()
	u.live = live{}
	err := u.create(ctx, successor, Recreated, changes)
	if isRace(err) {
		// Finalizers hold the old object, and a later call creates the new one.
		u.awaitDeletion()
		return nil
	}
	return err
}

package reconcile

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

func (c *call) delete(ctx context.Context, obj Object) error {
	if err := c.identify(obj); err != nil {
		return terminalError{err}
	}
	if err := c.prepare(ctx, obj); err != nil {
		return err
	}
	if err := c.normalize(); err != nil {
		return err
	}
	// A cache that is filtered or behind would say that the object is gone, and it would stay for good.
	return c.run(ctx, false, func(a *attempt, ctx context.Context) error { return a.delete(ctx, string(obj.GetUID())) })
}

// delete deletes the live object, unless a uid was given and it has another.
func (a *attempt) delete(ctx context.Context, uid string) error {
	if _, err := a.override(ctx); err != nil {
		return err
	}
	a.result.RequeueAfter = 0
	switch {
	case a.directives.DisableReconciliation:
		return a.leave(Skipped, "disable-reconciliation is true")
	case a.live.object == nil:
		return a.leave(Unchanged, "there is no such object")
	case uid != "" && uid != a.live.uid():
		return a.leave(Skipped, "the live object has another uid than the one that was passed")
	}
	if err := a.checkController(); err != nil {
		return err
	}
	switch {
	case a.directives.DeletionStrategy == annotations.Orphan:
		return a.orphan(ctx)
	case a.ownerUID != "" && controllerOf(a.live.object) == nil:
		return fmt.Errorf("%w; delete it without WithOwner if it is yours to delete", ErrNotControlled)
	case a.live.terminating():
		a.awaitDeletion()
		return a.leave(Skipped, "the object is already being deleted")
	}
	propagation := metav1.DeletePropagationBackground
	if a.directives.DeletionStrategy == annotations.Foreground {
		propagation = metav1.DeletePropagationForeground
	}
	if err := a.deleteLive(ctx, propagation); err != nil {
		return err
	}
	if propagation == metav1.DeletePropagationForeground || a.live.hasFinalizers() {
		a.awaitDeletion()
	}
	a.result.Reason = "propagation is " + string(propagation)
	a.report(Deleted, nil, nil)
	return nil
}

func (a *attempt) leave(action Action, reason string) error {
	a.result.Reason = reason
	a.report(action, a.live.object, nil)
	return nil
}

// deleteLive deletes the very revision that was judged. The propagation is always explicit, since
// a Job's default orphans its pods.
func (a *attempt) deleteLive(ctx context.Context, propagation metav1.DeletionPropagation) error {
	opts := metav1.DeleteOptions{PropagationPolicy: &propagation}
	if uid, version := types.UID(a.live.uid()), a.live.version(); uid != "" {
		opts.Preconditions = &metav1.Preconditions{UID: &uid, ResourceVersion: &version}
	}
	a.rememberSending()
	if err := a.endpoint().Delete(ctx, a.result.Ref.Name, opts); err != nil {
		return a.failed("delete", err)
	}
	return nil
}

// orphan removes WithOwner's reference, or without that option those that we applied.
func (a *attempt) orphan(ctx context.Context) error {
	a.result.Reason = "deletion-strategy is orphan"
	return a.release(ctx, map[string]any{}, "ownerReferences", func(ref any, pruned bool) bool {
		return a.isOwner(ref) || a.ownerUID == "" && pruned
	}, Updated, Unchanged)
}

// release removes items from one list in the live object's metadata, and leaves all else. drop is
// told whether merging the manifest would prune the item.
func (a *attempt) release(ctx context.Context, manifest map[string]any, list string, drop func(item any, pruned bool) bool, ifWritten, ifNot Action) error {
	if jsonval.IsZero(jsonval.Get(a.live.object, "metadata", list)) {
		a.report(ifNot, a.live.object, nil)
		return nil
	}
	t := shape.Schemaless()
	manifest, _, fault := t.Clean(manifest, shape.RefuseDuplicates)
	if fault != nil {
		return a.fault(fault)
	}
	in := engine.Input{
		Type: t, Desired: manifest, Live: a.live.object, Strategy: engine.Merge, Manager: a.opts.FieldManager, Ignore: a.ignored,
	}
	outcome, err := engine.Release(in, list, drop)
	if err != nil {
		return err
	}
	releases := outcome.Verdict != engine.Same
	switch {
	case a.live.cached && (releases || !outcome.Tracked):
		return errAskServer
	case !releases:
		a.report(ifNot, a.live.object, nil)
		return nil
	}
	reply, err := a.sendRelease(ctx, outcome, func(gone []string) (*engine.Plan, error) {
		in.GoneVersions = gone
		return engine.Release(in, list, drop)
	})
	if err == nil {
		a.report(ifWritten, reply, outcome.Changes)
	}
	return err
}

func (a *attempt) sendRelease(ctx context.Context, outcome *engine.Plan, replan func([]string) (*engine.Plan, error)) (map[string]any, error) {
	if a.plan && !a.canDryRun() {
		return outcome.Target(), nil
	}
	gone, err := a.goneVersions(ctx)
	if err != nil {
		return nil, err
	}
	outcome, err = replan(gone)
	if err != nil {
		return nil, err
	}
	return a.send(ctx, outcome.Request, a.plan)
}

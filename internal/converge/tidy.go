package converge

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/carry"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/shape"
)

// tidyUp removes what a [carrier] has left, once a call is settled. It is nil if the call may end.
func (c carrier) tidyUp(ctx context.Context) step {
	var err error
	switch live := c.outcome.Live; {
	case c.opts.DryRun, c.outcome.Paused:
	case c.intent.Purpose == intent.Delete && c.outcome.DeletionStrategy != annotations.Orphan:
		err = c.afterDelete(ctx)
	case c.intent.Purpose != intent.Apply, live == nil:
	case !isMarked(live) && c.tookOverObject():
		err = c.store().Remove(ctx)
	case !isMarked(live), live.Terminating():
	case live.Cached():
		// The cache may still show the old object, whose values are needed.
		return readFromServer
	default:
		err = c.afterCreate(ctx, live)
	}
	if err != nil {
		c.outcome.Live = nil
		return failf("cannot clean up after a recreate: %w", err)
	}
	return nil
}

// tookOverObject reports whether this was our first write to an object that someone else may have
// created in the middle of a recreate, and so without the mark.
func (c carrier) tookOverObject() bool {
	in, before := c.intent, c.live
	if c.outcome.Action != Updated || !c.decision.Directives.Recreate || (before.Cached() && !before.HasManagedFields()) {
		return false
	}
	isOurs := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == in.Manager }
	wasOurs := before.Annotation(fields.RecordKey(in.Manager)) != "" || slices.ContainsFunc(before.Metadata().GetManagedFields(), isOurs)
	return !wasOurs && c.mayBeUnderWay(engine.Input{Kind: in.Kind.GroupKind(), SetIfAbsent: in.SetIfAbsent})
}

// afterCreate removes the values, and then the mark. That patch carries no resourceVersion, because a new
// object's controller writes to it at once.
func (c carrier) afterCreate(ctx context.Context, marked *observe.Snapshot) error {
	if err := c.store().Remove(ctx); err != nil {
		return err
	}
	c.note(false)
	patch := map[string]any{"uid": string(marked.UID()), "annotations": map[string]any{fields.RecreateKey: nil}}
	reply, refusal := c.server.send(ctx, marked, write{request: engine.Request{Method: engine.Patch, Body: map[string]any{"metadata": patch}}}, false)
	if refusal != nil {
		c.subject.NoteUnknownOutcome(marked)
		return refusal
	}
	c.outcome.Live = observe.OnServer(reply)
	c.subject.NoteRead(c.outcome.Live)
	switch c.outcome.Action {
	case Unchanged:
		c.outcome.Action = Updated
	case Created, Recreated:
		// The object is as we created it, unless more than the mark differs.
		if changes, err := engine.Diff(shape.Schemaless(), c.kind.GroupKind(), marked.Object(), reply); err == nil && len(changes) == 1 {
			c.remember(c.outcome.Live, false)
		}
	default:
	}
	return nil
}

// afterDelete removes the values of an object that is deleted instead of recreated.
func (c carrier) afterDelete(ctx context.Context) error {
	if c.live.Exists() && (!isMarked(c.live) || c.isAnotherObject()) {
		return nil
	}
	// A reconciler may delete an absent object in every pass, and pays for the read only in the first.
	if hasValues, isKnown := c.recall(); isKnown && !hasValues && !c.live.Exists() {
		return nil
	}
	owner := carry.OwnerOf(c.intent)
	err := c.store().RemoveUnless(ctx, func(values carry.Values) bool { return owner != "" && values.Owner != "" && values.Owner != owner })
	if err == nil {
		c.note(false)
	}
	return err
}

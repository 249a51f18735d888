package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kconverge/kconverge/internal/carry"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
)

// carrier takes an object's replicas and set-if-absent values through a recreate, in six writes:
//
//	mark the old object, store the values, delete the old object,
//	create the new one with the mark, remove the values, remove the mark
//
// So wherever a crash falls, values are stored only while the object is absent or marked. A call that
// finds the object needs no request to know whether anything is left to remove.
type carrier struct{ *Call }

func (c carrier) store() carry.Store {
	store := carry.StoreFor(c.server.Cluster, c.intent.Identity)
	store.IsInUse, _ = c.recall()
	return store
}

func isMarked(live *observe.Snapshot) bool { return live.Annotation(fields.RecreateKey) != "" }

// note remembers whether values are stored for the object.
func (c carrier) note(hasValues bool) {
	c.converger.hasValues.Put(c.intent.Hash(), memory.Now(), hasValues)
}

func (c carrier) recall() (hasValues, isKnown bool) {
	return c.converger.hasValues.Get(c.intent.Hash(), memory.Now())
}

// hasValuesToCarry is false if the manifest alone gives the same new object.
func (s *situation) hasValuesToCarry(input engine.Input, successor map[string]any) bool {
	manifest := input.Desired
	if s.kind.isBuiltIn() && jsonval.Get(manifest, usualReplicas...) == nil && jsonval.Get(successor, usualReplicas...) != nil {
		// One replica is the default of each built-in workload.
		manifest = jsonval.With(manifest, int64(1), usualReplicas...)
	}
	// A value that is set if absent may equal the manifest's now, and be generated anew for the next call.
	// A marked object may have values stored from an earlier try, which must not outlive this one.
	return hasAnyOf(input.Live, input.SetIfAbsent) || !jsonval.Equal(successor, manifest) || isMarked(s.live)
}

func hasAnyOf(obj map[string]any, paths []objpath.Path) bool {
	return slices.ContainsFunc(paths, func(path objpath.Path) bool { return len(path.Get(obj)) > 0 })
}

// pickUp marks the old object and stores its values. It leaves the marked revision as the live one.
func (c carrier) pickUp(ctx context.Context, r *recreation, successor *creation) step {
	if !c.hasValuesToCarry(r.input, successor.input.Desired) && !c.sources.mustCarry(c.decision.Directives, r.input) {
		return nil
	}
	const cause = "it is not recreated, because its replicas and set-if-absent values cannot be stored meanwhile"
	store, values := c.store(), carry.Of(c.intent, r.input)
	var refusal *cluster.Refusal
	switch err := store.Check(ctx, values); {
	case errors.Is(err, carry.ErrTooLarge):
		return r.refuse(fmt.Sprintf("%s (%v): delete it yourself", cause, err))
	case errors.As(err, &refusal) && (refusal.Reason == cluster.Denied || refusal.Reason == cluster.OverQuota):
		return r.refuse(fmt.Sprintf("%s (%v): allow %s, with room in any quota, or delete it yourself", cause, err, store.Rights()))
	case err != nil:
		return failure{err}
	case c.opts.DryRun:
		return nil
	}

	addMark := func(metadata map[string]any) {
		metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), store.Name(), fields.RecreateKey)
	}
	if mark, lacksMark := c.editMetadata(Updated, addMark).(plainWrite); lacksMark {
		marked, _, refusal := c.server.write(ctx, c.live, mark.write)
		if refusal != nil {
			return c.afterRefusal(ctx, refusal)
		}
		c.live = marked
	}
	c.note(true)
	successor.mark = store.Name()
	if err := store.Save(ctx, values); err != nil {
		return failure{err}
	}
	return nil
}

// afterRefusedDelete removes the values of an object that stays. Its mark stays too: if each try wrote
// the object, each would wake its controller for the next.
func (c carrier) afterRefusedDelete(ctx context.Context, successor creation, refusal *cluster.Refusal) step {
	if successor.mark != "" && !mayBeDeleted(refusal) {
		if err := c.store().Remove(ctx); err != nil {
			return failf("%w; and the values that were stored for it remain: %w", refusal, err)
		}
	}
	return c.afterRefusal(ctx, refusal)
}

// mayBeDeleted reports whether an object may be gone though its delete failed. The reply may have been
// lost, or another call may have come first.
func mayBeDeleted(refusal *cluster.Refusal) bool {
	return refusal.Reason == cluster.Other || refusal.Reason == cluster.Changed || refusal.IsNotFound()
}

// newerValues is the change that keeps the stored values current while finalizers hold the old object,
// which may still be scaled.
type newerValues struct {
	values carry.Values
	then   step
}

func (newerValues) isStep() {}

// follow puts newerValues before the step for a terminating object, if a recreate of ours has deleted it.
func (c carrier) follow(ctx context.Context, then step) step {
	switch {
	case !isMarked(c.live), c.intent.Purpose != intent.Apply, c.opts.DryRun, c.admit() != nil:
		return then
	case c.live.Cached():
		return readFromServer
	}
	c.note(true)
	if next := c.kind.findScale(ctx, c.server.at, c.live); next != nil {
		return next
	}
	input, err := c.checkedInput(ctx)
	if err != nil {
		return failure{err}
	}
	return newerValues{values: carry.Of(c.intent, input), then: then}
}

func (n newerValues) commit(ctx context.Context, c *Call) step {
	// The values of the delete's moment are safe, so a failure must not hold up the deletion.
	if err := (carrier{c}).store().Refresh(ctx, c.intent, n.values); err != nil {
		c.outcome.Warn(fmt.Sprintf("the new object will get the values that the old one had when it was deleted, and no later ones: %v", err))
	}
	return n.then
}

// deliver completes a create that is the second half of a recreate.
func (c carrier) deliver(ctx context.Context, create *creation) step {
	if !c.mayBeUnderWay(create.input) {
		return nil
	}
	values, err := c.store().Load(ctx)
	switch {
	case err != nil:
		return failure{err}
	case values == nil:
		return nil
	}
	// Values that are not for this object must go all the same.
	if create.mark = c.store().Name(); !values.AreFor(c.intent) {
		return nil
	}
	if next := c.kind.findScale(ctx, c.server.at, c.live); next != nil {
		return next
	}
	old := create.input
	old.Live = jsonval.With(values.Object, old.Desired["apiVersion"], "apiVersion")
	old.Desired, _ = c.sources.stamp(old.Desired, old.Live)
	if old.Replicas == nil && c.kind.mayScale() {
		if old.Replicas = engine.ScaledField(old.Live); old.Replicas == nil {
			old.Replicas = usualReplicas
		}
	}
	plan, err := c.plan(old)
	if err != nil {
		return failf("cannot use the values that a recreate has stored in %s: %w; to go on without them, delete it", c.store(), err)
	}
	create.input.Desired = plan.Successor()
	return nil
}

// mayBeUnderWay reports whether a recreate may have left values for this object, which takes a read to find out.
func (c carrier) mayBeUnderWay(input engine.Input) bool {
	if hasValues, _ := c.recall(); hasValues {
		return true
	}
	if c.decision.Directives.Recreate {
		return len(input.SetIfAbsent) > 0 || c.kind.mayScale() || engine.ReplicasPath(input) != nil || c.sources.mustCarry(c.decision.Directives, input)
	}
	// The directive may have been taken back together with the change, and a password cannot be made again.
	return c.intent.Namespace != "" && hasAnyOf(input.Desired, input.SetIfAbsent)
}

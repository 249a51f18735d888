package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/carry"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/shape"
)

// carrier takes an object's replicas and set-if-absent values through a recreate, in six writes:
//
//	mark the old object, store the values, delete the old object,
//	create the new one with the mark, remove the values, remove the mark
//
// So wherever a crash falls, values are stored only while the object is absent or marked. A call that
// finds the object needs no request to know whether anything is left to remove.
type carrier struct {
	pass *pass
}

func (k carrier) store() carry.Store {
	return carry.StoreFor(k.pass.call.cluster, k.pass.call.intent.Identity)
}

func isMarked(live *observe.Snapshot) bool { return live.Annotation(fields.RecreateKey) != "" }

// whyNotStore gives the way out if the values cannot be stored, and is "" if they can. It writes nothing.
func (k carrier) whyNotStore(ctx context.Context, values carry.Values) (string, error) {
	const cause = "it is not recreated, because its replicas and set-if-absent values cannot be stored meanwhile"
	err := k.store().Check(ctx, values, k.owners())
	var refusal *cluster.Refusal
	switch {
	case errors.Is(err, carry.ErrTooLarge):
		return fmt.Sprintf("%s (%v): delete it yourself", cause, err), nil
	case errors.As(err, &refusal) && (refusal.Reason == cluster.Denied || refusal.Reason == cluster.OverQuota):
		return fmt.Sprintf("%s (%v): allow %s, with room in any quota, or delete it yourself", cause, err, k.store().Rights()), nil
	default:
		return "", err
	}
}

// owners are those that the new object will have.
func (k carrier) owners() (owners []metav1.OwnerReference) {
	refs, _ := jsonval.Get(k.pass.desired, "metadata", "ownerReferences").([]any)
	for _, ref := range refs {
		owners = append(owners, intent.Reference(ref))
	}
	return owners
}

// pickUp marks the old object and stores its values. It leaves the marked revision as the live one.
func (k carrier) pickUp(ctx context.Context, values carry.Values) error {
	p := k.pass
	if p.call.opts.DryRun {
		return nil
	}
	request, lacksMark := engine.EditMetadata(engine.Input{Live: p.live.Object(), GoneVersions: p.reading.goneVersions}, func(metadata map[string]any) {
		metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), k.store().Name(), fields.RecreateKey)
	})
	if lacksMark {
		marked, err := p.call.executor.write(ctx, p, sureWrite(request, p.live.Object))
		if err != nil {
			return err
		}
		p.live = marked.live
	}
	k.note(true)
	p.createsMarked = true
	return k.store().Save(ctx, values, k.owners())
}

// afterRefusedDelete removes the values of an object that stays. Its mark stays too: if each try wrote
// the object, each would wake its controller for the next.
func (k carrier) afterRefusedDelete(ctx context.Context, refused error) error {
	if k.pass.createsMarked && !mayBeDeleted(refused) {
		if err := k.store().Remove(ctx, ""); err != nil {
			return fmt.Errorf("%w; and the values that were stored for it remain: %w", refused, err)
		}
	}
	return refused
}

// follow keeps the stored values current while finalizers hold the old object, which may still be scaled.
func (k carrier) follow(ctx context.Context) (next, error) {
	p := k.pass
	switch {
	case !isMarked(p.live), p.call.intent.Purpose != intent.Apply, p.call.opts.DryRun, !k.isOurs():
		return proceed, nil
	case p.live.Cached():
		return readFromServer, nil
	}
	k.note(true)
	if step, err := p.recheckScale(ctx); step != proceed {
		return step, err
	}
	input, err := p.engineInput(ctx)
	if err != nil {
		return done, err
	}
	// The values of the delete's moment are safe, so a failure must not hold up the deletion.
	if err := k.store().Refresh(ctx, carry.Of(p.call.intent, engine.Carried(input)), k.owners()); err != nil {
		p.outcome.Warn(fmt.Sprintf("the new object will get the values that the old one had when it was deleted, and no later ones: %v", err))
	}
	return proceed, nil
}

func (k carrier) isOurs() bool { return k.pass.admit() == nil }

// note remembers whether values are stored for the object.
func (k carrier) note(hasValues bool) {
	k.pass.call.converger.hasValues.Put(k.pass.call.intent.Hash(), memory.Now(), hasValues)
}

func (k carrier) recall() (hasValues, isKnown bool) {
	return k.pass.call.converger.hasValues.Get(k.pass.call.intent.Hash(), memory.Now())
}

// deliver completes the input of a create that is the second half of a recreate.
func (k carrier) deliver(ctx context.Context, input *engine.Input) (next, error) {
	p := k.pass
	if !k.mayBeUnderWay(*input) {
		return proceed, nil
	}
	values, err := k.store().Load(ctx)
	if err != nil {
		return done, err
	}
	// Values that are not for this object must go all the same.
	if p.createsMarked = values != nil; values == nil || !values.AreFor(p.call.intent) {
		return proceed, nil
	}
	if step, err := p.recheckScale(ctx); step != proceed {
		return step, err
	}
	update := *input
	update.Live = jsonval.With(values.Object, input.Desired["apiVersion"], "apiVersion")
	update.Desired, _ = p.call.sources.stamp(update.Desired, update.Live)
	if update.Replicas == nil && !p.call.isBuiltIn() && p.call.resource.Scale != cluster.Absent {
		if update.Replicas = scaledField(update.Live); update.Replicas == nil {
			update.Replicas = usualReplicas
		}
	}
	plan, err := p.planKeepingReplicas(&update)
	if err != nil {
		return done, fmt.Errorf("cannot use the values that a recreate has stored in %s: %w; to go on without them, delete it", k.store(), err)
	}
	input.Desired = plan.Successor()
	// A refusal of the create may quote a Secret's value that was carried over.
	p.desired = input.Desired
	return proceed, nil
}

// mayBeUnderWay reports whether a recreate may have left values for this object, which takes a read to find out.
func (k carrier) mayBeUnderWay(input engine.Input) bool {
	c := k.pass.call
	if hasValues, _ := k.recall(); hasValues {
		return true
	}
	if k.pass.decision.Directives.Recreate {
		mayScale := !c.isBuiltIn() && c.resource.Scale != cluster.Absent
		return len(input.SetIfAbsent) > 0 || mayScale || engine.ReplicasPath(input) != nil || c.sources.mustCarry(k.pass.decision.Directives, input)
	}
	// The directive may have been taken back together with the change, and a password cannot be made again.
	isStated := func(path objpath.Path) bool { return len(path.Get(input.Desired)) > 0 }
	return c.intent.Namespace != "" && slices.ContainsFunc(input.SetIfAbsent, isStated)
}

// withMark adds the mark to a create, and not to the manifest, whose fields the record names.
func (k carrier) withMark(create engine.Request) engine.Request {
	if k.pass.createsMarked && !k.pass.call.opts.DryRun {
		create.Body = jsonval.With(create.Body, k.store().Name(), "metadata", "annotations", fields.RecreateKey)
	}
	return create
}

// tidyingUp returns a pass that goes on to remove what a recreate has left, once the call is settled.
func tidyingUp(makePass func(*pass, context.Context) (next, error), tidy func(carrier, context.Context) (next, error)) func(*pass, context.Context) (next, error) {
	return func(p *pass, ctx context.Context) (next, error) {
		step, err := makePass(p, ctx)
		if step != done || err != nil || p.call.opts.DryRun || p.outcome.Paused {
			return step, err
		}
		if step, err = tidy(carrier{p}, ctx); err != nil {
			p.outcome.Live = nil
			return done, fmt.Errorf("cannot clean up after a recreate: %w", err)
		}
		return step, nil
	}
}

var (
	applyPass  = tidyingUp((*pass).converge, carrier.afterApply)
	deletePass = tidyingUp((*pass).delete, carrier.afterDelete)
)

func (k carrier) afterApply(ctx context.Context) (next, error) {
	p, live := k.pass, k.pass.outcome.Live
	switch {
	case p.call.intent.Purpose != intent.Apply, live == nil:
		return done, nil
	case !isMarked(live) && k.tookOverObject():
		return done, k.store().Remove(ctx, "")
	case !isMarked(live), live.Terminating():
		return done, nil
	case live.Cached():
		// The cache may still show the old object, whose values are needed.
		return readFromServer, nil
	}
	if err := k.store().Remove(ctx, ""); err != nil {
		return done, err
	}
	k.note(false)
	return done, k.unmark(ctx, live)
}

// tookOverObject reports whether this was our first write to an object that someone else may have
// created in the middle of a recreate, and so without the mark.
func (k carrier) tookOverObject() bool {
	p, before := k.pass, k.pass.reading.live
	if p.outcome.Action != Updated || !p.decision.Directives.Recreate || (before.Cached() && !before.HasManagedFields()) {
		return false
	}
	in := p.call.intent
	isOurs := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == in.Manager }
	wasOurs := before.Annotation(fields.RecordKey(in.Manager)) != "" || slices.ContainsFunc(before.Metadata().GetManagedFields(), isOurs)
	return !wasOurs && k.mayBeUnderWay(engine.Input{Kind: in.Kind.GroupKind(), SetIfAbsent: in.SetIfAbsent})
}

// unmark carries no resourceVersion, because a new object's controller writes to it at once.
func (k carrier) unmark(ctx context.Context, marked *observe.Snapshot) error {
	p, c := k.pass, k.pass.call
	patch := map[string]any{"uid": string(marked.UID()), "annotations": map[string]any{fields.RecreateKey: nil}}
	reply, refusal := p.send(ctx, c.address(), engine.Request{Method: engine.Patch, Body: map[string]any{"metadata": patch}}, false)
	if refusal != nil {
		c.subject.NoteUnknownOutcome(marked)
		return refusal
	}
	p.outcome.Live = observe.OnServer(reply)
	c.subject.NoteRead(p.outcome.Live)
	switch p.outcome.Action {
	case Unchanged:
		p.outcome.Action = Updated
	case Created, Recreated:
		// The object is as we created it, unless more than the mark differs.
		if changes, err := engine.Diff(shape.Schemaless(), c.intent.Kind.GroupKind(), marked.Object(), reply); err == nil && len(changes) == 1 {
			p.remember(p.outcome.Live, &engine.Plan{})
		}
	default:
	}
	return nil
}

// afterDelete removes the values of an object that is deleted instead of recreated.
func (k carrier) afterDelete(ctx context.Context) (next, error) {
	p, in := k.pass, k.pass.call.intent
	if p.live.Exists() && (!isMarked(p.live) || p.isAnotherObject()) {
		return done, nil
	}
	// A reconciler may delete an absent object in every pass, and pays for the read only in the first.
	if hasValues, isKnown := k.recall(); isKnown && !hasValues && !p.live.Exists() {
		return done, nil
	}
	if err := p.call.converger.RemoveCarried(ctx, in.Identity, carry.OwnerOf(in)); err != nil {
		return done, err
	}
	k.note(false)
	return done, nil
}

// RemoveCarried removes the values that an interrupted recreate has stored for an object which is no
// longer wanted. It leaves them if they are of another owner than the given one, which may be empty.
// It costs one read, and a delete if there are any.
func (c *Converger) RemoveCarried(ctx context.Context, id intent.Identity, owner types.UID) error {
	return carry.StoreFor(c.Cluster, id).Remove(ctx, owner)
}

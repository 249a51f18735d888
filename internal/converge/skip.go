package converge

import (
	"context"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// skip is for an object that is not converged. Two kinds of skip still write a little.
func (p *pass) skip(ctx context.Context) (next, error) {
	switch {
	case p.decision.Skip == annotations.SkipTerminating:
		p.outcome.requeueWithin(WhileDeleting)
		p.refreshPredecessor()
		return p.releaseDroppedFinalizers(ctx)
	case p.decision.Skip == annotations.SkipUpdatesDisabled && p.call.intent.Member != nil:
		return p.markAsMember(ctx)
	default:
		return p.finish(Skipped, p.live)
	}
}

// releaseDroppedFinalizers removes the finalizers that we applied and the manifest now lacks. They
// would otherwise hold the object for ever.
func (p *pass) releaseDroppedFinalizers(ctx context.Context) (next, error) {
	if !p.live.HasFinalizers() {
		return p.finish(Skipped, p.live)
	}
	desired, err := p.decision.Desired()
	if err != nil {
		return done, err
	}
	return p.release(ctx, release{
		list:   "finalizers",
		wanted: jsonval.Get(desired, "metadata", "finalizers"),
		drops:  func(_ any, pruned bool) bool { return pruned },
		ifDone: Skipped, ifNone: Skipped,
	})
}

// release is the removal of items from one list in the live object's metadata.
type release struct {
	list string
	// wanted is the manifest's list. drops is told whether merging that would prune the item.
	wanted any
	drops  func(item any, pruned bool) bool
	// ifDone is the action if an item goes, and ifNone if none does.
	ifDone, ifNone Action
}

func (p *pass) release(ctx context.Context, r release) (next, error) {
	in, subject := p.call.intent, p.call.subject
	if !subject.TrustsContent(p.live) {
		return readFromServer, nil
	}
	t := shape.Schemaless()
	desired, _, fault := t.Clean(map[string]any{"metadata": map[string]any{r.list: r.wanted}}, shape.RefuseDuplicates)
	if fault != nil {
		return done, in.Fault(fault)
	}
	plan, err := engine.Release(engine.Input{
		Type: t, Desired: desired, Live: p.live.Object(), Manager: in.Manager, Ignore: in.Ignore, GoneVersions: p.reading.goneVersions,
	}, r.list, r.drops)
	switch {
	case err != nil:
		return done, err
	case !subject.TrustsRelease(p.live, plan):
		return readFromServer, nil
	case plan.Verdict == engine.Same:
		return p.finish(r.ifNone, p.live)
	}
	return p.writeMetadata(ctx, sureWrite(plan.Request, plan.Target), r.ifDone, plan.Changes)
}

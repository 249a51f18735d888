package converge

import (
	"context"
	"fmt"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
)

// create writes an object that does not exist, and reports that as the given action.
func (p *pass) create(ctx context.Context, input engine.Input, action Action) (next, error) {
	c, kind := p.call, p.call.intent.Kind.GroupKind()
	if input.Strategy == engine.SSA && (c.lessons.createsByPost || c.cluster.Has(cluster.RefusesCreateWithVersion, kind)) {
		// An apply without a resourceVersion could overwrite an object that has just appeared. A merge
		// creates by POST, and leaves the record by which later applies prune.
		input.Strategy = engine.Merge
		p.outcome.Reason += "; this write is a merge, because the server refuses to create this kind by server-side apply"
	}
	plan, err := p.plan(input)
	if err != nil {
		return done, c.intent.Fault(err)
	}
	p.outcome.Warn(plan.Warnings...)
	w := writeOf(plan)
	w.request = carrier{p}.withMark(w.request)
	created, err := c.executor.write(ctx, p, w)
	if err != nil {
		return p.afterRefusedCreate(ctx, w.request, err)
	}
	if c.lessons.createsByPost {
		c.cluster.Note(cluster.RefusesCreateWithVersion, kind)
	}
	p.remember(created.live, plan)
	return p.finish(action, created.live)
}

func (p *pass) afterRefusedCreate(ctx context.Context, request engine.Request, err error) (next, error) {
	step, refusal, err := p.afterRefusal(ctx, request, err)
	switch {
	case step != proceed:
		return step, err
	case request.Method == engine.Apply && refusal.ObjectsToResourceVersion():
		p.call.lessons.createsByPost = true
		return planAgain, nil
	case refusal.Reason == cluster.Malformed, refusal.Reason == cluster.Invalid:
		return done, p.blameManifest(refusal, fmt.Errorf("%w; correct the manifest", refusal))
	case refusal.Reason == cluster.NamespaceNotFound:
		return done, fmt.Errorf("%w; create the namespace first", refusal)
	case refusal.Reason == cluster.ObjectNotFound:
		// A create cannot miss its own object. This is how a binding is refused whose role is missing.
		return done, fmt.Errorf("%w; first create the object that it refers to", refusal)
	case refusal.IsNotFound():
		return done, fmt.Errorf("%w; check that the kind is still installed", refusal)
	default:
		return done, refusal
	}
}

package converge

import (
	"context"
	"fmt"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// create writes an object that does not exist, and reports that as the given action.
func (p *pass) create(ctx context.Context, input engine.Input, action Action) (next, error) {
	c, kind := p.call, p.call.intent.Kind.GroupKind()
	plan, err := engine.Compute(input)
	if err != nil {
		return done, c.intent.Fault(err)
	}
	p.outcome.Warn(plan.Warnings...)
	w := writeOf(plan)
	if c.lessons.createsByPost || c.cluster.Has(cluster.RefusesCreateWithVersion, kind) {
		w.request = asPost(w.request)
	}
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

// asPost returns a create as a POST. A create by server-side apply carries a resourceVersion, so that
// it fails on an object that exists by then. A POST does that by itself.
func asPost(create engine.Request) engine.Request {
	metadata := jsonval.Without(jsonval.Map(create.Body, "metadata"), "resourceVersion")
	return engine.Request{Method: engine.Create, Body: jsonval.With(create.Body, metadata, "metadata")}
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
	case refusal.IsNotFound():
		return done, fmt.Errorf("%w; check that the kind is still installed", refusal)
	default:
		return done, refusal
	}
}

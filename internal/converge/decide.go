package converge

import (
	"context"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/merge"
)

// decide evaluates the directives against the live object.
func (p *pass) decide(ctx context.Context) (_ next, err error) {
	in := p.call.intent
	state := annotations.State{Exists: p.live.Exists(), Terminating: p.live.Terminating()}
	if state.NoSSA, err = p.whyNoSSA(ctx); err != nil {
		return done, err
	}
	var owners *ownership
	if in.Directives.HasExpressions() {
		if !p.call.subject.TrustsForExpressions(p.live) {
			return readFromServer, nil
		}
		if state.Vars, err = in.Variables(p.live.Object()); err != nil {
			return done, err
		}
		owners = &ownership{pass: p}
		state.Managed = func(path merge.Path) bool { return owners.includes(ctx, objpath.Path(path)) }
	}
	p.decision, err = in.Decide(ctx, state)
	if owners != nil && owners.err != nil {
		return done, owners.err
	}
	p.outcome.RequeueAfter = p.decision.Directives.ReconcileInterval
	p.outcome.Warn(p.decision.Directives.Warnings...)
	if err != nil {
		return done, err
	}
	p.outcome.Strategy, p.outcome.Reason = p.decision.Strategy, p.decision.Reason
	p.outcome.DeletionStrategy, p.outcome.Paused = p.decision.Directives.DeletionStrategy, p.decision.Directives.DisableReconciliation
	return proceed, nil
}

// whyNoSSA says why server-side apply is not available, or is "".
func (p *pass) whyNoSSA(ctx context.Context) (string, error) {
	c, kind := p.call, p.call.intent.Kind.GroupKind()
	keepsManagedFields := p.live.UID() != "" && p.live.HasManagedFields() && !c.cluster.IsFake()
	switch {
	case c.converger.Policy.DisablesSSA(kind):
		return "server-side apply is disabled", nil
	case c.cluster.Has(cluster.RefusesApply, kind):
		return "the server refused server-side apply for this kind", nil
	case keepsManagedFields, c.intent.Purpose == intent.Delete:
		return "", nil
	}
	if can, err := c.cluster.Can(ctx, cluster.ServerSideApply, c.address()); can || err != nil {
		return "", err
	}
	return "the client is a fake that keeps no managedFields", nil
}

// ownership tells overrides which paths our manager owns. Few ask, and the answer needs the schema,
// so it is worked out on first need.
type ownership struct {
	pass *pass
	owns func(objpath.Path) bool
	err  error
}

func (o *ownership) includes(ctx context.Context, path objpath.Path) bool {
	if o.owns == nil && o.err == nil && o.pass.live.Exists() {
		o.owns, o.err = o.load(ctx)
	}
	return o.owns != nil && o.owns(path)
}

func (o *ownership) load(ctx context.Context) (func(objpath.Path) bool, error) {
	p := o.pass
	t, err := p.call.publishedType(ctx)
	if err != nil {
		return nil, err
	}
	if t == nil {
		t = p.learnedType()
	}
	return engine.Owns(t, p.live.Object(), p.call.intent.Manager)
}

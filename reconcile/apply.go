package reconcile

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

func (c *call) apply(ctx context.Context, desired Object) error {
	if err := c.identify(desired); err != nil {
		return terminalError{err}
	}
	if err := checkBuilt(desired); err != nil {
		return terminalError{err}
	}
	if err := c.prepare(ctx, desired); err != nil {
		return err
	}
	return c.run(ctx, true, (*attempt).applyWithFallback)
}

// applyWithFallback decides once more when the server turns out to lack server-side apply.
func (a *attempt) applyWithFallback(ctx context.Context) error {
	err := a.converge(ctx)
	if a.result.Strategy == annotations.SSA && a.result.Action == "" && apierrors.IsUnsupportedMediaType(err) {
		a.ssaRefused.Store(a.gvk.GroupKind(), time.Now())
		a.result = Result{Ref: a.result.Ref}
		err = a.converge(ctx)
	}
	return err
}

// converge is the one path of Apply and Plan: decide, compute the write, send it and report.
func (a *attempt) converge(ctx context.Context) error {
	if err := a.trustForExpressions(); err != nil {
		return err
	}
	state, err := a.override(ctx)
	if err != nil {
		return err
	}
	decision, err := a.directives.Decide(ctx, state)
	if err != nil {
		return err
	}
	a.result.Strategy, a.result.Reason = decision.Strategy, decision.Reason
	if decision.Skip != 0 {
		return a.skip(ctx, decision.Skip)
	}
	if err := a.checkController(); err != nil {
		return err
	}
	if a.input = a.hashInput(); a.remembered() {
		a.report(Unchanged, a.live.object, nil)
		return nil
	}
	t, err := a.checkDesired(ctx)
	if err != nil {
		return err
	}
	in := a.engineInput(t)
	if in.Live == nil {
		return a.create(ctx, in, Created, nil)
	}
	return a.update(ctx, in)
}

var strategies = map[annotations.Strategy]engine.Strategy{
	annotations.SSA: engine.SSA, annotations.Merge: engine.Merge, annotations.Replace: engine.Replace,
}

func (a *attempt) engineInput(t *shape.Type) engine.Input {
	scaled := slices.ContainsFunc(fields.Raw(a.live.object), func(entry any) bool {
		fields, _ := entry.(map[string]any)
		return fields["subresource"] == "scale"
	})
	return engine.Input{
		Type: t, Kind: a.gvk.GroupKind(), Desired: a.desired, Live: a.live.object,
		Strategy: strategies[a.result.Strategy], Manager: a.opts.FieldManager,
		Ignore: a.ignored, Adopt: a.adopt, Yields: a.yields,
		Scalable: !a.isBuiltIn() && (a.resource.Scalable || scaled),
	}
}

func (a *attempt) skip(ctx context.Context, why annotations.Skip) error {
	if why != annotations.SkipTerminating {
		a.report(Skipped, a.live.object, nil)
		return nil
	}
	a.awaitDeletion()
	manifest := map[string]any{"metadata": map[string]any{"finalizers": jsonval.Get(a.desired, "metadata", "finalizers")}}
	return a.release(ctx, manifest, "finalizers", func(_ any, pruned bool) bool { return pruned }, Skipped, Skipped)
}

func (a *attempt) create(ctx context.Context, in engine.Input, action Action, changes []engine.Change) error {
	outcome, err := engine.Compute(in)
	if err != nil {
		return err
	}
	w, err := outcome.Write(nil)
	if err != nil {
		return a.fault(err)
	}
	if a.plan && !a.canDryRun() {
		a.report(action, w.Body, changes)
		return nil
	}
	reply, err := a.send(ctx, w, a.plan)
	if err != nil {
		return a.createRefused(err)
	}
	a.rememberWritten(a.view(reply))
	a.report(action, reply, changes)
	return nil
}

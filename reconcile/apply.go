package reconcile

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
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
	if !c.takeFingerprint() {
		if err := c.buildManifest(); err != nil {
			return err
		}
	}
	return c.run(ctx, true, (*attempt).applyWithFallback)
}

// applyWithFallback decides once more when the server turns out to lack server-side apply.
func (a *attempt) applyWithFallback(ctx context.Context) error {
	err := a.converge(ctx)
	if a.result.Action == "" && a.learnsNoSSA(err) {
		a.result = Result{Ref: a.result.Ref}
		err = a.converge(ctx)
	}
	return err
}

// learnsNoSSA reports whether an apply was refused as such, and remembers that for the kind.
func (a *attempt) learnsNoSSA(err error) bool {
	refused := a.result.Strategy == annotations.SSA && apierrors.IsUnsupportedMediaType(err)
	if refused {
		a.ssaRefused.Store(a.gvk.GroupKind(), time.Now())
	}
	return refused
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
	if err := a.needManifest(); err != nil {
		return err
	}
	t, err := a.checkDesired(ctx)
	if err != nil {
		return err
	}
	in := a.engineInput(t)
	if in.Live == nil {
		return a.create(ctx, in, Created, nil)
	}
	scalable, err := a.isScalable(ctx)
	if err != nil {
		return err
	}
	if scalable {
		in.Replicas = []string{"spec", "replicas"}
	}
	return a.updateLive(ctx, in)
}

var strategies = map[annotations.Strategy]engine.Strategy{
	annotations.SSA: engine.SSA, annotations.Merge: engine.Merge, annotations.Replace: engine.Replace,
}

func (a *attempt) engineInput(t *shape.Type) engine.Input {
	return engine.Input{
		Type: t, Kind: a.gvk.GroupKind(), Desired: a.desired, Live: a.live.object,
		Strategy: strategies[a.result.Strategy], Manager: a.opts.FieldManager,
		Ignore: a.ignored, Adopt: a.adopt, Yields: a.yields, Fails: a.fails,
	}
}

func (a *attempt) skip(ctx context.Context, why annotations.Skip) error {
	if why != annotations.SkipTerminating {
		a.report(Skipped, a.live.object, nil)
		return nil
	}
	if err := a.needManifest(); err != nil {
		return err
	}
	a.awaitDeletion()
	manifest := map[string]any{"metadata": map[string]any{"finalizers": jsonval.Get(a.desired, "metadata", "finalizers")}}
	return a.release(ctx, manifest, "finalizers", func(_ any, pruned bool) bool { return pruned }, Skipped, Skipped)
}

func (a *attempt) create(ctx context.Context, in engine.Input, action Action, changes []engine.Change) error {
	outcome, err := engine.Compute(in)
	if err != nil {
		return a.fault(err)
	}
	w := outcome.Request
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

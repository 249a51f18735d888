package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/merge"
)

// override sets the attempt's desired object and directives, and returns the state that they are
// to be judged on.
func (a *attempt) override(ctx context.Context) (state annotations.State, err error) {
	a.desired, a.directives = a.manifest, a.parsed
	state = annotations.State{Exists: a.live.object != nil, Terminating: a.live.terminating(), NoSSA: a.whyNoSSA(a.gvk.GroupKind())}
	if a.parsed.HasExpressions() {
		if state.Vars, err = a.variables(); err != nil {
			return state, err
		}
	}
	if a.parsed.HasOverrides() {
		if err := a.applyOverrides(ctx, state); err != nil {
			return state, err
		}
		state.Vars.Desired = a.desired
	}
	a.result.RequeueAfter = a.directives.ReconcileInterval
	for _, warning := range a.directives.Warnings {
		a.warn(warning)
	}
	return state, nil
}

func (a *attempt) variables() (vars cel.Vars, err error) {
	vars = cel.Vars{Self: a.live.object, Desired: a.manifest, Now: time.Now()}
	if a.parent == nil {
		return vars, nil
	}
	if vars.Parent, err = jsonval.FromStored(contentOf(*a.parent)); err != nil {
		return vars, terminalf("on its parent: %w", err)
	}
	// Typed clients clear these. A parent that the scheme lacks can still lend directives.
	if gvk, err := kindOf(*a.parent, a.opts.Scheme); err == nil {
		vars.Parent["apiVersion"], vars.Parent["kind"] = gvk.ToAPIVersionAndKind()
	}
	return vars, nil
}

func (a *attempt) applyOverrides(ctx context.Context, state annotations.State) (err error) {
	// Few overrides ask who holds a path, and the answer needs the schema.
	var holds func(objpath.Path) bool
	var holdsErr error
	state.Managed = func(path merge.Path) bool {
		if holds == nil && holdsErr == nil && state.Exists {
			holds, holdsErr = a.holds(ctx)
		}
		return holds != nil && holds(objpath.Path(path))
	}
	if a.directives, a.desired, err = a.parsed.Override(ctx, state); holdsErr != nil {
		return holdsErr
	}
	if err != nil {
		return err
	}
	// An override may have written stringData, or more than fits.
	if a.desired, err = jsonval.FromBuilt(a.desired); err == nil {
		err = engine.Normalize(a.gvk.GroupKind(), a.desired)
	}
	if err != nil {
		return fmt.Errorf("after its overrides: %w", err)
	}
	return nil
}

func (a *attempt) holds(ctx context.Context) (func(objpath.Path) bool, error) {
	t, err := a.typeOfKind(ctx)
	if err != nil {
		return nil, err
	}
	return engine.Owns(a.orLearned(t), a.live.object, a.opts.FieldManager)
}

// fault marks an error in the desired object as terminal, unless the live one had a part in it.
func (a *attempt) fault(err error) error {
	if a.parsed.HasOverrides() {
		return err
	}
	return terminalError{err}
}

package intent

import (
	"context"
	"fmt"
	"time"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Decision is what an Intent comes to, given one reading of the live object.
type Decision struct {
	annotations.Decision
	// Directives are the intent's after its overrides.
	Directives annotations.Directives
	// Digest differs for two decisions on one Intent that could want different objects.
	Digest uint64

	intent *Intent
	// overridden is nil if there are no overrides.
	overridden map[string]any
}

// Desired returns the manifest after the overrides. Callers must not change it.
func (d *Decision) Desired() (map[string]any, error) {
	if d.overridden != nil {
		return d.overridden, nil
	}
	return d.intent.Manifest()
}

// Fault marks an error in the desired object as terminal. With overrides it is not, because the
// live object had a part in the desired one.
func (in *Intent) Fault(err error) error {
	if in.Directives.HasOverrides() {
		return err
	}
	return terminal.Mark(err)
}

// Variables returns what expressions see beside a live object, which may be nil. Without overrides, it
// converts only the objects that one of them reads.
func (in *Intent) Variables(live map[string]any) (vars cel.Vars, err error) {
	vars = cel.Vars{Self: live, Now: time.Now()}
	needsAll := in.Directives.HasOverrides()
	if needsAll || in.reads.desired {
		vars.Desired, err = in.Manifest()
	}
	if err != nil || in.parent == nil || (!needsAll && !in.reads.parent) {
		return vars, err
	}
	if vars.Parent, err = jsonval.FromStored(Content(in.parent)); err != nil {
		return vars, terminal.Errorf("on its parent: %w", err)
	}
	// Typed clients clear these. A parent that the scheme lacks can still lend directives.
	if kind, err := KindOf(in.parent, in.config.Scheme); err == nil {
		vars.Parent["apiVersion"], vars.Parent["kind"] = kind.ToAPIVersionAndKind()
	}
	return vars, nil
}

// Decide applies the overrides and chooses the strategy. If the directives have expressions,
// state.Vars must come from [Intent.Variables]. Beside an error, the Decision has the directives as
// far as they are known.
func (in *Intent) Decide(ctx context.Context, state annotations.State) (Decision, error) {
	d := Decision{Directives: in.Directives, intent: in}
	if in.Directives.HasOverrides() {
		if err := d.override(ctx, state); err != nil {
			return d, err
		}
		state.Vars.Desired = d.overridden
	}
	if in.Purpose == Delete {
		// A deletion has no strategy, so a replace-when that fails must not hold it up.
		return d, nil
	}
	// The controller of a terminating object still reports on it, and lets go of it.
	if in.Purpose == ApplyStatus || in.Purpose == ReleaseFields {
		state.Terminating = false
	}
	var err error
	if d.Decision, err = d.Directives.Decide(ctx, state); err != nil {
		return d, err
	}
	if in.Purpose == ApplyFields && d.Strategy == annotations.Replace {
		return d, fmt.Errorf("after its overrides: %w", in.errNeedsWholeObject(annotations.KeyReplace))
	}
	d.Digest = hashStrings(d.Digest, string(d.Strategy), string(d.Directives.DeletionStrategy))
	return d, nil
}

func (d *Decision) override(ctx context.Context, state annotations.State) error {
	directives, desired, err := d.Directives.Override(ctx, state)
	if err != nil {
		return err
	}
	// An override may have written stringData, or more than fits.
	if desired, err = jsonval.FromBuilt(desired); err == nil {
		err = engine.Normalize(d.intent.Kind.GroupKind(), desired)
	}
	if err != nil {
		return fmt.Errorf("after its overrides: %w", err)
	}
	d.Directives, d.overridden = directives, desired
	d.Digest, _ = jsonval.Fingerprint(desired, d.intent.unsteadyFields())
	return nil
}

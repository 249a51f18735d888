package annotations

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/merge"
)

// Override applies the overrides, in order, to a copy of s.Vars.Desired. It returns the new directives,
// since an override may set one, and the edited copy without any directive annotation. Every expression
// sees the same variables, so none sees the effect of an earlier override.
//
// An override has these fields:
//
//   - path says what to set. A missing map on the way is created, but a missing list item is not. It may name
//     a directive that a parent lends, as metadata.annotations['eno.azure.io/replace'] does. It must not be able
//     to reach apiVersion, kind, the name, the namespace, owner references, the server's metadata or the status.
//   - value is a literal, and null removes the field or list item.
//   - valueExpression is CEL that gives the value, and value must then be absent or null. The override is left
//     out if there is no live object, or if the expression gives null.
//   - condition is CEL. Without one, the override always applies.
//
// If an override fails, the first rule that matches decides:
//
//  1. An expression reads a missing key or list item, or the path matches no list item: that override is
//     left out, with a warning in [Directives.Warnings].
//  2. [Directives.Decide] would skip the object whatever that override gives: a warning too.
//  3. Otherwise: an [*Error] that is not terminal.
func (d Directives) Override(ctx context.Context, s State) (Directives, map[string]any, error) {
	if s.Vars.Now.IsZero() {
		s.Vars.Now = time.Now()
	}
	after, desired, err := d.run(ctx, s, func(*override) bool { return true })
	if err == nil {
		return after, desired, nil
	}
	// An object that is not written anyway should not fail on an edit that nobody would see.
	mayBeHarmless := ctx.Err() == nil && !errors.Is(err, ErrBothReplace)
	if mayBeHarmless {
		if after, desired, skipped := d.runForSkip(ctx, s); skipped {
			after.Warnings = append(after.Warnings, err.Error())
			return after, desired, nil
		}
	}
	return Directives{}, nil, err
}

// runForSkip applies only the overrides that decide whether the object is skipped, and those that affect
// what may still be done to a skipped object: removing its finalizers, or deleting it.
func (d *Directives) runForSkip(ctx context.Context, s State) (after Directives, desired map[string]any, skipped bool) {
	disables := func(o *override) bool { return o.sets(KeyDisableReconciliation) }
	after, desired, err := d.run(ctx, s, disables)
	if err != nil || after.DisableReconciliation {
		return after, desired, err == nil
	}
	after, desired, err = d.run(ctx, s, func(o *override) bool {
		if s.Terminating {
			return disables(o) || o.sets(KeyDeletionStrategy) || o.path.Overlaps(finalizersPath)
		}
		return disables(o) || o.sets(KeyDeletionStrategy) || o.sets(KeyDisableUpdates)
	})
	return after, desired, err == nil && after.skip(s).Skip != 0
}

// run applies the chosen overrides.
func (d *Directives) run(ctx context.Context, s State, chosen func(*override) bool) (Directives, map[string]any, error) {
	e := edit{desired: jsonval.Copy(s.Vars.Desired), own: maps.Clone(d.own)}
	d.config.Strip(e.desired)
	s.Vars.Desired = withNumbersRead(s.Vars.Desired)
	warnings := slices.Clip(d.Warnings)
	for i := range d.overrides {
		o := &d.overrides[i]
		if !chosen(o) {
			continue
		}
		switch err := o.apply(ctx, s, &e); {
		case findsNothing(err):
			warnings = append(warnings, d.evaluationError(KeyOverrides, fmt.Errorf("override %d (%s) is skipped: %w", o.number, o.path, err)).Error())
		case err != nil:
			return Directives{}, nil, d.evaluationError(KeyOverrides, fmt.Errorf("override %d (%s): %w", o.number, o.path, err))
		}
	}
	d.config.Strip(e.desired)
	after, err := d.withOwn(e.own)
	if err != nil {
		return Directives{}, nil, err
	}
	after.Warnings = warnings
	return after, e.desired, nil
}

// findsNothing reports whether an override failed only because something is absent. That is usual
// for an object which was just created, and must not block its writes.
func findsNothing(err error) bool {
	var failed *cel.Error
	readsMissingValue := errors.As(err, &failed) && failed.MissingKey
	return readsMissingValue || errors.Is(err, merge.ErrNoMatch)
}

// withOwn parses the directives again if overrides changed them. The fields that no override can
// set stay as they are, with whatever the caller added.
func (d *Directives) withOwn(own map[string]string) (Directives, error) {
	if maps.Equal(own, d.own) {
		return *d, nil
	}
	after := Directives{config: d.config, own: own, parent: d.parent}
	if err := after.parse(); err != nil {
		return Directives{}, d.evaluationError(KeyOverrides, fmt.Errorf("after the overrides, %w", err))
	}
	after.Recreate, after.KeepDependents, after.IgnoreFields = d.Recreate, d.KeepDependents, d.IgnoreFields
	return after, nil
}

func (o *override) apply(ctx context.Context, s State, e *edit) error {
	vars := s.Vars
	vars.PathManaged = sync.OnceValue(func() bool { return s.Exists && s.Managed != nil && s.Managed(o.path) })
	if o.expression != nil && !s.Exists {
		// As in Eno: a valueExpression takes its value from the live object.
		return nil
	}
	if o.condition != nil {
		holds, err := o.condition.Bool(ctx, vars)
		if err != nil {
			return fmt.Errorf("condition: %w", err)
		}
		if !holds {
			return nil
		}
	}
	if o.expression == nil {
		return e.write(o, o.value)
	}
	value, err := o.expression.Value(ctx, vars)
	if err != nil {
		return fmt.Errorf("valueExpression: %w", err)
	}
	if value == nil {
		// Only a literal null removes a field. From an expression, null means "no value to keep".
		return nil
	}
	return e.write(o, value)
}

package reconcile

import (
	"context"
	"fmt"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

func (c *call) isBuiltIn() bool { return shape.BuiltIn(c.gvk) != nil }

// typeOfKind returns the kind's type, or nil if its schema is not to be had.
func (c *call) typeOfKind(ctx context.Context) (*shape.Type, error) {
	if t := shape.BuiltIn(c.gvk); t != nil {
		return t, nil
	}
	published, err := c.schemas.Get(ctx, c.gvk)
	return published.Type, err
}

// orLearned makes up for a missing schema with what the live object's managedFields show.
func (a *attempt) orLearned(t *shape.Type) *shape.Type {
	if t != nil {
		return t
	}
	// The merge reports entries that cannot be read.
	entries, _ := fields.Entries(a.live.object)
	return shape.Learn(fields.Held(entries))
}

// checkDesired cleans the desired object by its kind's type, and returns the type to merge it by.
func (a *attempt) checkDesired(ctx context.Context) (*shape.Type, error) {
	t, err := a.typeOfKind(ctx)
	if err != nil {
		return nil, err
	}
	if t == nil {
		t = a.withoutSchema()
	}
	cleaned, _, fault := t.Clean(a.desired, shape.RefuseDuplicates)
	if fault != nil {
		if t, cleaned, err = a.appeal(ctx, t, cleaned, fault); err != nil {
			return nil, err
		}
	}
	a.desired = cleaned
	for _, path := range a.ignored {
		if t.RulesOut(path.Steps()) {
			a.warn(fmt.Sprintf("the ignored path `%s` matches nothing that a %s can have; check its spelling", path, a.gvk.Kind))
		}
	}
	return t, nil
}

func (a *attempt) withoutSchema() *shape.Type {
	if a.result.Strategy == annotations.SSA {
		return a.orLearned(nil)
	}
	isList := func(v any) bool { _, ok := v.([]any); return ok }
	if a.result.Strategy == annotations.Merge && jsonval.Contains(jsonval.Without(a.desired, "metadata"), isList) {
		a.warn("there is no schema for this kind, so its lists are replaced whole, as atomic; use NewForConfig or set Options.OpenAPI")
	}
	return shape.Schemaless()
}

// appeal asks the server about a fault, since it may be newer than our schema.
func (a *attempt) appeal(ctx context.Context, t *shape.Type, cleaned map[string]any, fault *shape.Fault) (*shape.Type, map[string]any, error) {
	if !fault.Unknown && a.isBuiltIn() {
		return nil, nil, a.fault(fault)
	}
	published, err := a.schemas.Refresh(ctx, a.gvk)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (cannot check that with the server: %w)", fault, err)
	}
	if published.Type != nil {
		t = published.Type
		cleaned, _, fault = t.Clean(a.desired, shape.RefuseDuplicates)
	}
	// What is published of a CRD can lag, and an apply is always checked.
	serverJudges := published.Strict && !a.isBuiltIn() || a.schemas == nil && a.result.Strategy == annotations.SSA
	switch {
	case fault == nil, fault.Unknown && serverJudges:
		return t, cleaned, nil
	case fault.Unknown && a.schemas == nil:
		return nil, nil, a.fault(fmt.Errorf("%w; if the server is newer than this client-go, set Options.OpenAPI", fault))
	default:
		return nil, nil, a.fault(fault)
	}
}

package converge

import (
	"context"
	"fmt"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/shape"
)

// publishedType returns the kind's type, or nil if its schema is not to be had.
func (c *Call) publishedType(ctx context.Context) (*shape.Type, error) {
	if t := shape.BuiltIn(c.intent.Kind); t != nil {
		return t, nil
	}
	published, err := c.cluster.Schemas.Get(ctx, c.intent.Kind)
	return published.Type, err
}

// learnedType makes up for a missing schema with the list keys that managedFields show.
func (p *pass) learnedType() *shape.Type {
	// The engine reports entries that cannot be read.
	entries, _ := fields.Entries(p.live.Object())
	return fields.LearnType(entries)
}

// correctedByOwners completes a custom kind's type with what the live object's managedFields show.
// The server publishes a changed CRD with a delay, and may not show it to us at all. That matters only
// for a write that removes something, and each of those comes after recheckKind.
func (p *pass) correctedByOwners(t *shape.Type) *shape.Type {
	if !p.call.lessons.kindRechecked {
		return t
	}
	entries, _ := fields.Entries(p.live.Object())
	inOurVersion := func(e fields.Entry) bool { return e.APIVersion == p.call.intent.Kind.GroupVersion().String() }
	return t.CorrectedBy(shape.Learn(fields.Union(entries, inOurVersion)))
}

// checkDesired returns the type to merge by, and the desired object as the server will read it.
func (p *pass) checkDesired(ctx context.Context) (*shape.Type, map[string]any, error) {
	t, err := p.call.publishedType(ctx)
	if err != nil {
		return nil, nil, err
	}
	if t == nil {
		t = p.typeWithoutSchema()
	}
	if err := p.checkHasStatus(ctx, t); err != nil {
		return nil, nil, err
	}
	cleaned, fault := p.clean(t)
	if fault != nil {
		if t, cleaned, err = p.recheckWithServerSchema(ctx, t, cleaned, fault); err != nil {
			return nil, nil, err
		}
	}
	return p.correctedByOwners(t), cleaned, nil
}

func (p *pass) clean(t *shape.Type) (map[string]any, *shape.Fault) {
	duplicates := shape.RefuseDuplicates
	if p.decision.Strategy == annotations.Replace {
		// A full update merges nothing, so the server takes a list as it is.
		duplicates = shape.KeepDuplicates
	}
	cleaned, warnings, fault := t.Clean(p.desired, duplicates)
	p.outcome.Warn(warnings...)
	return cleaned, fault
}

func (p *pass) typeWithoutSchema() *shape.Type {
	if p.decision.Strategy == annotations.Replace {
		return shape.Schemaless()
	}
	isList := func(v any) bool { _, ok := v.([]any); return ok }
	mergesLists := p.decision.Strategy == annotations.Merge && jsonval.Contains(jsonval.Without(p.desired, "metadata"), isList)
	if mergesLists && p.call.intent.Purpose == intent.Apply {
		p.outcome.Warn("there is no schema for this kind, so its lists are replaced whole, as atomic, unless managedFields show their keys; " +
			p.call.cluster.Schemas.Advice())
	}
	return p.learnedType()
}

// recheckWithServerSchema asks the server about a fault, since it may be newer than our schema.
func (p *pass) recheckWithServerSchema(ctx context.Context, t *shape.Type, cleaned map[string]any, fault *shape.Fault) (*shape.Type, map[string]any, error) {
	c, schemas := p.call, p.call.cluster.Schemas
	if !fault.Unknown && c.isBuiltIn() {
		return nil, nil, c.intent.Fault(fault)
	}
	published, err := schemas.Refresh(ctx, c.intent.Kind)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (cannot check that with the server: %w)", fault, err)
	}
	if published.Type != nil {
		t = published.Type
		cleaned, fault = p.clean(t)
	}
	// What is published of a CRD can lag behind it, and the server checks an apply in any case.
	serverChecksCustomKind := published.Strict && !c.isBuiltIn()
	serverChecksApply := schemas == nil && p.decision.Strategy == annotations.SSA
	switch {
	case fault == nil, fault.Unknown && (serverChecksCustomKind || serverChecksApply):
		return t, cleaned, nil
	case fault.Unknown && !c.isBuiltIn():
		// Not terminal, because the next version of the CRD may have the field.
		return nil, nil, fmt.Errorf("%w; if its CRD is older than the manifest, upgrade that", fault)
	case fault.Unknown && schemas == nil:
		return nil, nil, c.intent.Fault(fmt.Errorf("%w; if the server is newer than this client-go, set Options.OpenAPI", fault))
	default:
		return nil, nil, c.intent.Fault(fault)
	}
}

// recheckKind brings what we know of a custom kind up to date, before a write that relies on it.
// Its CRD may have gained a subresource, or keys for a list.
func (p *pass) recheckKind(ctx context.Context) (_ next, err error) {
	c := p.call
	if c.isBuiltIn() || c.lessons.kindRechecked {
		return proceed, nil
	}
	c.lessons.kindRechecked = true
	if c.resource, err = c.cluster.Resources.Refresh(ctx, c.intent.Kind); err != nil {
		return done, err
	}
	if _, err := c.cluster.Schemas.Refresh(ctx, c.intent.Kind); err != nil {
		return done, err
	}
	return planAgain, nil
}

// checkListsAreKnown refuses to overwrite a list that may hold another manager's items. A caller who
// gave no source of schemas has chosen atomic lists, but only for objects of its own.
func (p *pass) checkListsAreKnown(ctx context.Context, plan *engine.Plan) error {
	c := p.call
	choseAtomicLists := c.cluster.Schemas == nil && c.intent.Purpose != intent.ApplyFields
	if len(plan.UnknownLists) == 0 || choseAtomicLists || plan.Request.Method == engine.Apply {
		return nil
	}
	if t, err := c.publishedType(ctx); t != nil || err != nil {
		return err
	}
	return fmt.Errorf("cannot tell whether %s holds items of other managers, because there is no schema for this kind and managedFields do not say; %s",
		printable.Paths(plan.UnknownLists), c.cluster.Schemas.Advice())
}

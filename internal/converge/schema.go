package converge

import (
	"context"
	"fmt"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/shape"
	"github.com/kconverge/kconverge/internal/terminal"
)

// schemaCheck holds a desired object against its kind's schema. The server may be newer than the schema
// that we have, so it is asked before a fault is reported.
type schemaCheck struct {
	kind     *kind
	intent   *intent.Intent
	strategy annotations.Strategy
	live     *observe.Snapshot
	desired  map[string]any
	outcome  *Outcome
}

// run returns the type to merge by, and the desired object as the server will read it.
func (s schemaCheck) run(ctx context.Context) (*shape.Type, map[string]any, error) {
	t, err := s.kind.publishedType(ctx)
	if err != nil {
		return nil, nil, err
	}
	if t == nil {
		t = s.typeWithoutSchema()
	}
	if err := s.requireStatus(ctx, t); err != nil {
		return nil, nil, err
	}
	cleaned, fault := s.clean(t)
	if serverMayAccept := fault != nil && (fault.Unknown || !s.kind.isBuiltIn()); !serverMayAccept {
		return s.correctedByOwners(t), cleaned, s.judge(fault, false)
	}
	published, err := s.kind.currentSchema(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("%w (cannot check that with the server: %w)", fault, err)
	}
	if published.Type != nil {
		t = published.Type
		cleaned, fault = s.clean(t)
	}
	return s.correctedByOwners(t), cleaned, s.judge(fault, published.Strict)
}

func (s schemaCheck) clean(t *shape.Type) (map[string]any, *shape.Fault) {
	duplicates := shape.RefuseDuplicates
	if s.strategy == annotations.Replace {
		// A full update merges nothing, so the server takes a list as it is.
		duplicates = shape.KeepDuplicates
	}
	cleaned, warnings, fault := t.Clean(s.desired, duplicates)
	s.outcome.Warn(warnings...)
	return cleaned, fault
}

// judge returns the error for a fault, or nil if there is none or it is left to the server.
func (s schemaCheck) judge(fault *shape.Fault, serverIsStrict bool) error {
	isCustom, hasSource := !s.kind.isBuiltIn(), s.kind.cluster.Schemas != nil
	// What is published of a CRD can lag behind it, and the server checks an apply in any case.
	serverChecks := (serverIsStrict && isCustom) || (!hasSource && s.strategy == annotations.SSA)
	switch {
	case fault == nil, fault.Unknown && serverChecks:
		return nil
	case fault.Unknown && isCustom:
		// Not terminal, because the next version of the CRD may have the field.
		return fmt.Errorf("%w; if its CRD is older than the manifest, upgrade that", fault)
	case fault.Unknown && !hasSource:
		return s.intent.Fault(fmt.Errorf("%w; if the server is newer than this client-go, set Options.OpenAPI", fault))
	default:
		return s.intent.Fault(fault)
	}
}

var statusPath = objpath.MustParse("status")

// requireStatus refuses ApplyStatus for a kind that has no status.
func (s schemaCheck) requireStatus(ctx context.Context, t *shape.Type) error {
	if s.intent.Purpose != intent.ApplyStatus || !t.RulesOut(statusPath.Steps()) {
		return nil
	}
	if s.kind.isBuiltIn() {
		return terminal.Errorf("a %s has no status; use Apply for its other fields", s.kind.Kind)
	}
	published, err := s.kind.currentSchema(ctx)
	if err != nil || published.Type == nil || !published.Type.RulesOut(statusPath.Steps()) {
		return err
	}
	return fmt.Errorf("a %s has no status; add one to the schema in its CRD, or use Apply for its other fields", s.kind.Kind)
}

func (s schemaCheck) typeWithoutSchema() *shape.Type {
	if s.strategy == annotations.Replace {
		return shape.Schemaless()
	}
	isList := func(v any) bool { _, ok := v.([]any); return ok }
	mergesLists := s.strategy == annotations.Merge && jsonval.Contains(jsonval.Without(s.desired, "metadata"), isList)
	if mergesLists && s.intent.Purpose == intent.Apply {
		s.outcome.Warn("there is no schema for this kind, so its lists are replaced whole, as atomic, unless managedFields show their keys; " +
			s.kind.cluster.Schemas.Advice())
	}
	return learnedType(s.live)
}

// learnedType makes up for a missing schema with the list keys that managedFields show.
func learnedType(live *observe.Snapshot) *shape.Type {
	// The engine reports entries that cannot be read.
	entries, _ := fields.Entries(live.Object())
	return fields.LearnType(entries)
}

// correctedByOwners completes a custom kind's type with what the live object's managedFields show.
// The server publishes a changed CRD with a delay, and may not show it to us at all. That matters only
// for a write that removes something, and each of those comes after the kind was refreshed.
func (s schemaCheck) correctedByOwners(t *shape.Type) *shape.Type {
	if !s.kind.isRefreshed {
		return t
	}
	entries, _ := fields.Entries(s.live.Object())
	inOurVersion := func(e fields.Entry) bool { return e.APIVersion == s.kind.GroupVersion().String() }
	return t.CorrectedBy(shape.Learn(fields.Union(entries, inOurVersion)))
}

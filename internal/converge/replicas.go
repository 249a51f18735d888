package converge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/printable"
)

// A replica count that the manifest lacks is never removed, because the default would scale the
// workload down. The engine knows the field of the built-in kinds. This file finds it for custom
// ones.

// usualReplicas is the guess for a scale subresource whose field cannot be found out.
var usualReplicas = []string{"spec", "replicas"}

// replicasPath returns the field behind a custom kind's scale subresource, as far as it is known.
func (p *pass) replicasPath() []string {
	c := p.call
	if c.isBuiltIn() {
		return nil
	}
	if c.resource.Replicas != nil {
		return c.resource.Replicas
	}
	if scaled := scaledField(p.live.Object()); scaled != nil {
		return scaled
	}
	if c.lessons.guessesReplicas {
		return usualReplicas
	}
	return nil
}

// scaledField returns the field that a write to /scale has set, which is all that its entry in
// managedFields owns.
func scaledField(live map[string]any) (path []string) {
	for _, item := range fields.Raw(live) {
		entry, _ := item.(map[string]any)
		if entry["subresource"] != "scale" || entry["apiVersion"] != live["apiVersion"] {
			continue
		}
		for owned := jsonval.Map(entry, "fieldsV1"); len(owned) == 1; {
			for key := range owned {
				path, owned = append(path, strings.TrimPrefix(key, "f:")), jsonval.Map(owned, key)
			}
		}
		return path
	}
	return nil
}

// mayRemoveReplicas reports whether a plan removes what could be a custom kind's replica count.
func (p *pass) mayRemoveReplicas(plan *engine.Plan) bool {
	if p.call.isBuiltIn() || !plan.Removes {
		return false
	}
	replicasAreUnknown := p.call.resource.Scale == cluster.Present && p.replicasPath() == nil
	return replicasAreUnknown || lacksInteger(plan.Target()["spec"], p.live.Object()["spec"])
}

// lacksInteger reports whether the target lacks an integer that the live value has outside any list.
func lacksInteger(target, live any) bool {
	if _, isInteger := live.(int64); isInteger {
		return target == nil
	}
	targetFields, _ := target.(map[string]any)
	liveFields, _ := live.(map[string]any)
	for name, value := range liveFields {
		if lacksInteger(targetFields[name], value) {
			return true
		}
	}
	return false
}

// planKeepingReplicas plans an update. The engine takes an atomic struct as one value, and so cannot
// keep a replica count inside it. The live count is then added to the input's desired object.
func (p *pass) planKeepingReplicas(input *engine.Input) (*engine.Plan, error) {
	plan, err := p.plan(*input)
	if err != nil || input.Replicas == nil || !plan.Removes {
		return plan, err
	}
	count := jsonval.Get(input.Live, input.Replicas...)
	if count == nil || jsonval.Get(plan.Target(), input.Replicas...) != nil {
		return plan, nil
	}
	input.Desired = jsonval.With(input.Desired, count, input.Replicas...)
	return p.plan(*input)
}

// recheckScale finds out whether and where a custom kind has replicas, once in a call.
func (p *pass) recheckScale(ctx context.Context) (next, error) {
	c := p.call
	if c.isBuiltIn() || c.lessons.scaleRechecked || c.resource.Scale == cluster.Absent {
		return proceed, nil
	}
	c.lessons.scaleRechecked = true
	before := p.replicasPath()
	crd, refusal := c.cluster.Get(ctx, cluster.Address{
		Kind: kinds.CRD.WithVersion("v1"), Resource: "customresourcedefinitions", Name: c.resource.GroupResource().String(),
	})
	switch {
	case refusal == nil:
		c.resource.Replicas = specReplicasPath(crd, c.intent.Kind.Version)
		c.cluster.Resources.Amend(c.intent.Kind, c.resource)
	case c.mayPassNextTime(refusal):
		return done, fmt.Errorf("its CRD says which field holds its replicas: %w", refusal)
	default:
		isScalable, err := p.isScalable(ctx)
		if err != nil {
			return done, err
		}
		c.lessons.guessesReplicas = isScalable
	}
	if slices.Equal(before, p.replicasPath()) {
		return proceed, nil
	}
	return planAgain, nil
}

// mayPassNextTime reports whether a read failed for a passing reason, such as a time-out. A fake
// client has errors of its own for whatever it does not support.
func (c *Call) mayPassNextTime(refusal *cluster.Refusal) bool {
	return refusal.Reason == cluster.Other && !c.cluster.IsFake()
}

func specReplicasPath(crd map[string]any, version string) []string {
	versions, _ := jsonval.Get(crd, "spec", "versions").([]any)
	for _, item := range versions {
		served, _ := item.(map[string]any)
		if path := jsonval.String(served, "subresources", "scale", "specReplicasPath"); served["name"] == version && path != "" {
			return strings.Split(strings.TrimPrefix(path, "."), ".")
		}
	}
	return nil
}

// isScalable reports whether the kind has a scale subresource. Without discovery it asks for one.
func (p *pass) isScalable(ctx context.Context) (bool, error) {
	c := p.call
	if c.resource.Scale == cluster.Present {
		return true, nil
	}
	scale, refusal := c.cluster.Get(ctx, c.address().Sub("scale"))
	if refusal != nil && c.mayPassNextTime(refusal) {
		return false, refusal
	}
	// Without the permission to know, keeping the replicas is the safe mistake.
	isDenied := refusal != nil && refusal.Reason == cluster.Denied
	if scale["kind"] != "Scale" {
		return isDenied, nil
	}
	c.resource.Scale = cluster.Present
	c.cluster.Resources.Amend(c.intent.Kind, c.resource)
	return true, nil
}

// possibleReplicas says that a write removes an integer which may be the replica count, or is "".
func (p *pass) possibleReplicas(plan *engine.Plan) string {
	isGuess := p.call.lessons.guessesReplicas && p.call.resource.Replicas == nil && scaledField(p.live.Object()) == nil
	if !isGuess || len(plan.RemovedIntegers) == 0 {
		return ""
	}
	return fmt.Sprintf("this write removes %s, which may be the replica count: the kind may have a scale subresource, "+
		"and its CRD cannot be read; allow get on customresourcedefinitions, or ignore the field", printable.Paths(plan.RemovedIntegers))
}

// checkKeepsReplicas refuses such a write if the guess is surely wrong: the kind can be scaled, and the
// object lacks the usual field. A release goes on, since a finalizer may be part of it.
func (p *pass) checkKeepsReplicas(plan *engine.Plan) error {
	c, doubt := p.call, p.possibleReplicas(plan)
	if doubt == "" || c.intent.Purpose == intent.ReleaseFields {
		return nil
	}
	if c.resource.Scale == cluster.Present && jsonval.Get(p.live.Object(), usualReplicas...) == nil {
		return errors.New(doubt)
	}
	return nil
}

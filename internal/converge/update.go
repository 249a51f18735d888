package converge

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// update converges an object that exists.
func (p *pass) update(ctx context.Context, input engine.Input) (next, error) {
	input.LiveIn = p.reading.inVersion
	plan, err := p.planKeepingReplicas(&input)
	if err != nil {
		return done, err
	}
	if step, err := p.readInEarlierVersions(ctx, plan); step != proceed {
		return step, err
	}
	if step, err := p.recheckBeforeWriting(ctx, plan); step != proceed {
		return step, err
	}
	if !p.call.subject.TrustsVerdict(p.planned(plan)) {
		return readFromServer, nil
	}
	if err := plan.CheckPaths(p.call.intent.IsForAnotherMember); err != nil {
		return done, err
	}
	if step, err := p.handOverStatus(ctx, plan); step != proceed {
		return step, err
	}
	p.warnOfPlan(plan)
	p.warnOfUnsteadyAdmission()
	if step, err := p.checkDroppedImmutable(ctx, input, plan); step != proceed {
		return step, err
	}
	if p.chasesGeneration(plan) {
		p.outcome.Warn("observedGeneration stays behind, because each write of the status raises the generation; " +
			"give the CRD a status subresource")
		return p.settle(plan)
	}
	if plan.Verdict == engine.Same {
		return p.settle(plan)
	}
	if plan.Verdict == engine.Different {
		if step, err := p.checkMayWrite(ctx, plan); step != proceed {
			return step, err
		}
	}

	w := writeOf(plan)
	var step next
	if w.previewed, step, err = p.previewIfInDoubt(ctx, input, plan); step != proceed {
		return step, err
	}
	if plan.Request.Method != engine.Apply {
		if step, err := p.probeVersions(ctx); step != proceed {
			return step, err
		}
	}
	updated, err := p.call.executor.write(ctx, p, w)
	if err != nil {
		return p.afterRefusedUpdate(ctx, input, plan, err)
	}
	return p.reportUpdate(plan, updated)
}

// recheckBeforeWriting makes sure that a write removes nothing on the strength of what we knew of a
// custom kind earlier. It makes no request for an object that needs no write.
func (p *pass) recheckBeforeWriting(ctx context.Context, plan *engine.Plan) (next, error) {
	if plan.Verdict == engine.Same {
		return proceed, nil
	}
	c := p.call
	// A kind that has gained a status subresource ignores a status in the main resource.
	reliesOnNoSubresource := c.intent.Purpose == intent.ApplyStatus && c.resource.Status == cluster.Absent
	// The server merges a status that is sent by server-side apply, and a status has no replicas.
	serverMerges := c.intent.Purpose == intent.ApplyStatus && plan.Request.Method == engine.Apply
	if (plan.Removes && !serverMerges) || reliesOnNoSubresource {
		if step, err := p.recheckKind(ctx); step != proceed {
			return step, err
		}
	}
	if c.intent.Purpose != intent.ApplyStatus && p.mayRemoveReplicas(plan) {
		return p.recheckScale(ctx)
	}
	return proceed, nil
}

func (p *pass) planned(plan *engine.Plan) observe.Planned {
	c := p.call
	return observe.Planned{
		Intent: c.intent, Strategy: p.decision.Strategy, Live: p.live, Plan: plan,
		StatusIsApart: c.isBuiltIn() || c.resource.Status == cluster.Present,
	}
}

// settle reports an object that already is as desired.
func (p *pass) settle(plan *engine.Plan) (next, error) {
	p.remember(p.live, plan)
	return p.finish(Unchanged, p.live)
}

// checkMayWrite comes once it is certain that the request would change the object.
func (p *pass) checkMayWrite(ctx context.Context, plan *engine.Plan) (next, error) {
	isStale := p.hasStaleStatus()
	switch {
	case !p.call.subject.TrustsRequest(p.planned(plan)), isStale && p.live.Cached():
		return readFromServer, nil
	case isStale:
		p.skipStaleStatus()
		return done, nil
	}
	if err := p.checkKeepsReplicas(plan); err != nil {
		return done, err
	}
	if err := p.checkListsAreKnown(ctx, plan); err != nil {
		return done, err
	}
	return proceed, nil
}

func (p *pass) reportUpdate(plan *engine.Plan, updated written) (next, error) {
	review := plan.Review(p.call.subject.AsRead(p.live, updated.live.Object()))
	if len(review.Warnings) > 0 {
		// A field that only the cache's Go type lacks was not discarded.
		p.outcome.Warn(plan.Review(updated.live.Object()).Warnings...)
	}
	p.remember(updated.live, plan)
	if !updated.changed {
		return p.finish(Unchanged, updated.live)
	}
	p.outcome.Changes = review.Changes
	if why := plan.Request.FallbackReason; why != "" {
		p.outcome.Reason += "; this write is a merge, because " + why
	}
	if p.call.executor.countWrite(p, review.Changes) {
		p.warnOfLoop(review.Changes)
	}
	return p.finish(Updated, updated.live)
}

// afterRefusedUpdate explains a refusal, or recreates the object if that is asked for and safe.
func (p *pass) afterRefusedUpdate(ctx context.Context, input engine.Input, plan *engine.Plan, err error) (next, error) {
	purpose := p.call.intent.Purpose
	// Apply can recreate the object, and ReleaseFields can leave some fields in place.
	canGetPastInvalid := purpose == intent.Apply || purpose == intent.ReleaseFields
	step, refusal, err := p.afterRefusal(ctx, plan.Request, err)
	switch {
	case step != proceed:
		return step, err
	case refusal.Reason == cluster.Malformed:
		return done, p.blameManifest(refusal, fmt.Errorf("%w; correct the manifest", refusal))
	case apierrors.IsInternalError(refusal) && plan.Request.Method == engine.Apply:
		// This is how an apply fails on an entry of an API version that is gone.
		if step, _ := p.probeVersions(ctx); step == planAgain {
			return planAgain, nil
		}
		return done, refusal
	case refusal.Reason != cluster.Invalid, p.live.Cached(), !canGetPastInvalid:
		return done, refusal
	}
	if canAsk, err := p.canDryRun(ctx); err != nil || !canAsk {
		return done, refusal
	}
	refused := refusedUpdate{pass: p, input: input, plan: plan, refusal: refusal}
	if purpose == intent.ReleaseFields {
		return refused.findUnremovable(ctx)
	}
	return refused.resolve(ctx)
}

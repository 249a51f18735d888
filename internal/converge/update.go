package converge

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// update is the change that converges an object which exists. Beside the plan, it has what [situation.judge]
// needs to know of that plan.
type update struct {
	input engine.Input
	plan  *engine.Plan

	// These are the answers of observe.
	trustsVerdict, trustsRequest, intentChanged, hasStaleCopy, chasesGeneration bool
	// preview is nil until the request has passed a dry run.
	preview *preview
}

// preview is what a dry run says that the request would really do.
type preview struct {
	reply             map[string]any
	alters, isTrusted bool
	conflicts         []engine.Conflict
}

func (*update) isStep() {}

// prepareUpdate plans, and then answers the questions of [situation.judge] until that has no more.
func (c *Call) prepareUpdate(ctx context.Context, input engine.Input) step {
	plan, err := c.plan(input)
	if err != nil {
		return failure{err}
	}
	planned := observe.Planned{
		Intent: c.intent, Strategy: c.decision.Strategy, Live: c.live, Plan: plan,
		StatusIsApart: c.kind.isBuiltIn() || c.kind.resource.Status == cluster.Present,
	}
	u := &update{input: input, plan: plan, trustsVerdict: c.subject.TrustsVerdict(planned)}
	u.trustsRequest = plan.Verdict != engine.Same && c.subject.TrustsRequest(planned)
	u.intentChanged = c.subject.IntentChanged(c.intent, &c.decision)
	u.hasStaleCopy = c.hasStaleCopy()
	u.chasesGeneration = u.trustsVerdict && c.chasesGeneration(plan)
	c.outcome.Warn(c.warnOfUpdate(u)...)

	for {
		next := c.judge(u, c.server.Capabilities())
		asked, isQuestion := next.(question)
		if !isQuestion {
			return next
		}
		if next = c.answer(ctx, asked, u); next != nil {
			return next
		}
	}
}

// answer returns nil if the plan still holds.
func (c *Call) answer(ctx context.Context, asked question, u *update) step {
	switch asked {
	case askEarlierVersions:
		return c.readInEarlierVersions(ctx, u.plan.EarlierVersions)
	case askKind:
		return c.kind.refresh(ctx)
	case askScale:
		return c.kind.findScale(ctx, c.server.at, c.live)
	case askCapabilities:
		if _, refusal := c.server.Probe(ctx, c.server.at); refusal != nil {
			return failure{refusal}
		}
		return nil
	case askNewObject:
		return refusedUpdate{c, u, c.refusalOfDropped(u.plan)}.resolveByCreate(ctx, u.plan.Immutable)
	default:
		return c.previewUpdate(ctx, u)
	}
}

func (c *Call) previewUpdate(ctx context.Context, u *update) step {
	reply, refusal := c.server.send(ctx, c.live, u.write(), true)
	switch {
	case refusal != nil && apierrors.IsInvalid(refusal) && len(u.plan.Conflicts) > 0:
		return conflict(u.plan.Conflicts)
	case refusal != nil:
		return u.afterRefusal(ctx, c, refusal)
	}
	whole := u.plan.Review(reply)
	u.preview = &preview{reply: reply, alters: whole.Alters}
	if !whole.Alters {
		c.outcome.Warn(whole.Warnings...)
		return nil
	}
	asRead := u.plan.Review(c.subject.AsRead(c.live, reply))
	u.preview.isTrusted = c.subject.TrustsDryRun(c.live, asRead.Alters)
	u.preview.conflicts = asRead.Conflicts
	return nil
}

func (u *update) write() write {
	w := write{request: u.plan.Request, toStatus: u.input.StatusSubresource, plan: u.plan}
	if u.preview != nil {
		w.previewed = u.preview.reply
	}
	return w
}

func (u *update) commit(ctx context.Context, c *Call) step {
	updated, changed, refusal := c.server.write(ctx, c.live, u.write())
	if refusal != nil {
		return u.afterRefusal(ctx, c, refusal)
	}
	review := u.plan.Review(c.subject.AsRead(c.live, updated.Object()))
	if len(review.Warnings) > 0 {
		// A field that only the cache's Go type lacks was not discarded.
		c.outcome.Warn(u.plan.Review(updated.Object()).Warnings...)
	}
	if !changed {
		return settled{action: Unchanged, live: updated, matches: u.plan}
	}
	c.outcome.Changes = review.Changes
	if why := u.plan.Request.FallbackReason; why != "" {
		c.outcome.Reason += "; this write is a merge, because " + why
	}
	if !c.opts.DryRun && len(review.Changes) > 0 && c.subject.CountWrite(c.intent, review.Changes) {
		c.outcome.Warn(warnOfLoop(review.Changes, c.intent.Manager))
	}
	return settled{action: Updated, live: updated, matches: u.plan}
}

// afterRefusal explains a refusal, or prepares the change that gets past it.
func (u *update) afterRefusal(ctx context.Context, c *Call, refusal *cluster.Refusal) step {
	method, purpose := u.plan.Request.Method, c.intent.Purpose
	if next := c.getPast(ctx, method, refusal); next != nil {
		return next
	}
	// This is how an apply fails on an entry of an API version that is gone.
	if apierrors.IsInternalError(refusal) && refusal.Reason != cluster.Malformed && method == engine.Apply && c.probeVersions(ctx) == prepare {
		return prepare
	}
	// Apply can recreate the object, and ReleaseFields can leave some fields in place.
	canGetPastInvalid := purpose == intent.Apply || purpose == intent.ReleaseFields
	if refusal.Reason != cluster.Invalid || c.live.Cached() || !canGetPastInvalid {
		return c.explain(refusal)
	}
	switch can, _ := c.server.Probe(ctx, c.server.at); {
	case !can.DryRuns:
		return failure{refusal}
	case purpose == intent.ReleaseFields:
		return refusedUpdate{c, u, refusal}.findUnremovable(ctx)
	default:
		return refusedUpdate{c, u, refusal}.resolve(ctx)
	}
}

package converge

import (
	"context"
	"fmt"
	"time"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/shape"
	"github.com/kconverge/kconverge/internal/terminal"
)

// whileStale is the RequeueAfter for a status that was worked out from an outdated object. The
// watch usually brings the newer one sooner, but a predicate may filter that event out.
const whileStale = time.Second

var statusPath, _ = objpath.Parse("status")

func (c *Call) writesStatusSubresource() bool {
	return c.intent.Purpose == intent.ApplyStatus && c.resource.Status != cluster.Absent && !c.lessons.statusInMainResource
}

// checkHasStatus refuses ApplyStatus for a kind that has no status.
func (p *pass) checkHasStatus(ctx context.Context, t *shape.Type) error {
	c := p.call
	if c.intent.Purpose != intent.ApplyStatus || !t.RulesOut(statusPath.Steps()) {
		return nil
	}
	if c.isBuiltIn() {
		return terminal.Errorf("a %s has no status; use Apply for its other fields", c.intent.Kind.Kind)
	}
	published, err := c.cluster.Schemas.Refresh(ctx, c.intent.Kind)
	if err != nil || published.Type == nil || !published.Type.RulesOut(statusPath.Steps()) {
		return err
	}
	return fmt.Errorf("a %s has no status; add one to the schema in its CRD, or use Apply for its other fields", c.intent.Kind.Kind)
}

// hasStaleStatus reports whether the caller worked the status out from an object that has changed
// since. Writing it could revert a status, also our own, or report on a spec that is gone.
func (p *pass) hasStaleStatus() bool {
	in := p.call.intent
	return in.Purpose == intent.ApplyStatus && in.ResourceVersion != "" && !p.call.subject.IsCurrent(in.ResourceVersion, p.live)
}

func (p *pass) skipStaleStatus() {
	p.outcome.Strategy, p.outcome.Reason = "", "the object has changed since it was read"
	p.outcome.Action, p.outcome.Live = Skipped, p.live
	p.outcome.requeueWithin(whileStale)
}

// chasesGeneration reports whether a status differs only in observing generations that writes of the
// status caused. Without a status subresource each write raises it again, so that would never end.
func (p *pass) chasesGeneration(plan *engine.Plan) bool {
	c := p.call
	raisesGeneration := c.intent.Purpose == intent.ApplyStatus && !c.writesStatusSubresource() && !c.cluster.IsFake()
	if !raisesGeneration {
		return false
	}
	// If the status has observed the generation before the current one, writing that made the current one.
	current := p.live.Metadata().GetGeneration()
	sameSpec := generations{first: min(c.subject.NoteSpec(p.live), current-1), current: current}
	return len(plan.Changes) > 0 && sameSpec.sameStatus(plan.Target()["status"], p.live.Object()["status"])
}

// handOverStatus sends the patch of managedFields that an adoption or a repair needs, because a write
// to /status cannot change them. The call then goes on from the reply.
func (p *pass) handOverStatus(ctx context.Context, plan *engine.Plan) (next, error) {
	r := p.reading
	// A call that is about to be skipped, or to fail on a conflict, writes nothing.
	willNotWrite := plan.Verdict != engine.Same && (p.hasStaleStatus() || len(plan.Conflicts) > 0)
	switch {
	case plan.HandOver == nil, r.triedHandOver, willNotWrite:
		return proceed, nil
	case p.live.Cached():
		// The patch replaces managedFields whole, so it must not rest on what a cache may have stripped.
		return readFromServer, nil
	}
	if step, err := p.probeVersions(ctx); step != proceed {
		return step, err
	}
	r.triedHandOver = true
	w := sureWrite(*plan.HandOver, func() map[string]any {
		return jsonval.With(p.live.Object(), jsonval.Get(plan.HandOver.Body, "metadata", "managedFields"), "metadata", "managedFields")
	})
	w.bypassesStatus = true
	patched, err := p.call.executor.write(ctx, p, w)
	if err == nil {
		r.live, r.handedOver = patched.live, true
		return planAgain, nil
	}
	step, refusal, err := p.afterRefusal(ctx, w.request, err)
	switch {
	case step != proceed:
		return step, err
	case refusal.Reason != cluster.Denied:
		return done, refusal
	}
	// A controller often may write a status and nothing else.
	p.outcome.Warn("the managedFields of the status cannot be changed, so an adoption holds for this call only; " +
		"allow patch on the object itself (" + printable.Abridge(refusal.Err.Error()) + ")")
	return proceed, nil
}

// afterStatusNotFound tells a kind without /status from an object that has just been deleted.
func (p *pass) afterStatusNotFound(ctx context.Context, refusal *cluster.Refusal) next {
	c := p.call
	obj, failed := c.cluster.Get(ctx, c.address())
	if failed != nil || observe.OnServer(obj).Revision() != p.live.Revision() {
		p.race = refusal
		return lostRace
	}
	c.lessons.statusInMainResource = true
	if c.resource.Status == cluster.Present {
		c.resource.Status = cluster.Absent
		c.cluster.Resources.Amend(c.intent.Kind, c.resource)
	}
	return planAgain
}

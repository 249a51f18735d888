package converge

import (
	"context"
	"time"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// whileStale is the RequeueAfter for a status that was worked out from an outdated object. The
// watch usually brings the newer one sooner, but a predicate may filter that event out.
const whileStale = time.Second

func (s *situation) writesStatusSubresource() bool {
	return s.intent.Purpose == intent.ApplyStatus && s.kind.resource.Status != cluster.Absent && !s.kind.lacksStatusSubresource
}

// isMadeFromCopy reports whether the caller has read someone's object, and edited that.
func (s *situation) isMadeFromCopy() bool {
	in := s.intent
	return in.ResourceVersion != "" && (in.Purpose == intent.ApplyStatus || (in.Purpose == intent.ApplyFields && in.UID != ""))
}

// hasStaleCopy reports whether that object has changed since. A write could revert an edit or a status, also
// our own, or report on a spec that is gone.
func (s *situation) hasStaleCopy() bool {
	return s.isMadeFromCopy() && !s.subject.IsCurrent(s.intent.ResourceVersion, s.live)
}

func (s *situation) skipStaleCopy() step {
	return settled{action: Skipped, live: s.live, reason: "the object has changed since it was read", requeue: whileStale}
}

// chasesGeneration reports whether a status differs only in observing generations that writes of the
// status caused. Without a status subresource each write raises it again, so that would never end.
// See PrepareForUpdate in https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/registry/customresource/strategy.go
func (c *Call) chasesGeneration(plan *engine.Plan) bool {
	if c.intent.Purpose != intent.ApplyStatus || c.writesStatusSubresource() || !c.server.Capabilities().UpdateRules {
		return false
	}
	// If the status has observed the generation before the current one, writing that made the current one.
	current := c.live.Metadata().GetGeneration()
	return plan.OnlyObserves(min(c.subject.NoteSpec(c.live), current-1), current)
}

// handOver is the patch of managedFields that an adoption or a repair needs, because a write to /status
// cannot change them. The call then goes on from the reply.
// See decodeLiveOrNew in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/fieldmanager.go
type handOver struct{ request engine.Request }

func (handOver) isStep() {}

func (h handOver) commit(ctx context.Context, c *Call) step {
	c.triedHandOver = true
	target := jsonval.With(c.live.Object(), jsonval.Get(h.request.Body, "metadata", "managedFields"), "metadata", "managedFields")
	switch patched, _, refusal := c.server.write(ctx, c.live, write{request: h.request, target: target}); {
	case refusal == nil:
		c.live = patched
		c.handedOver = true
		return decide
	case refusal.Reason == cluster.Denied:
		// A controller often may write a status and nothing else.
		c.warnings = append(c.warnings, "the managedFields of the status cannot be changed, so an adoption holds for this call only; "+
			"allow patch on the object itself ("+printable.Abridge(refusal.Err.Error())+")")
		return prepare
	default:
		return c.afterRefusal(ctx, refusal)
	}
}

// afterStatusNotFound tells a kind without /status from an object that has just been deleted.
func (c *Call) afterStatusNotFound(ctx context.Context, refusal *cluster.Refusal) step {
	obj, failed := c.server.Get(ctx, c.server.at)
	if failed != nil || observe.OnServer(obj).Revision() != c.live.Revision() {
		return lostRace{refusal}
	}
	c.kind.noteNoStatusSubresource()
	return prepare
}

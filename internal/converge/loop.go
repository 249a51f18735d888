package converge

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/terminal"
)

// MaxAttempts bounds the writes of one call to an object that keeps changing under it.
const MaxAttempts = 6

// Call takes one object to its intent. It belongs to one goroutine at a time.
type Call struct {
	situation
	converger *Converger
	draft     *intent.Draft
	opts      Options
	server    server
	sources   sources
	outcome   Outcome

	mayRecreate bool
	// waiting is a recreate that has been prepared on the current reading, and lacks its permit.
	waiting *recreation
	// races counts the writes that have lost against another writer, and lastRace is the refusal of the last.
	races    int
	lastRace *cluster.Refusal
}

// Open is a call that has read and decided its object, and does not know it to be as desired.
type Open struct {
	Live     *observe.Snapshot
	Decision *intent.Decision
	// NeedsRecreate is true once it is known that no update will do.
	NeedsRecreate bool
}

// Permit lets an open call write. It holds for that one reading.
type Permit struct {
	Ties        intent.Ties
	MayRecreate bool
}

// Start returns a call that has made no request yet.
func (c *Converger) Start(draft *intent.Draft, opts Options) *Call {
	call := endedCalls.Get().(*Call)
	call.policy = &c.Policy
	call.converger = c
	call.draft = draft
	call.opts = opts
	return call
}

// endedCalls holds zero ones. It spares each member of a set at rest its largest allocation. See BenchmarkSetAtRest.
var endedCalls = sync.Pool{New: func() any { return &Call{} }}

// End is optional, for a call whose last Outcome was not open. The call must not be used again.
func (c *Call) End() {
	*c = Call{}
	endedCalls.Put(c)
}

// Decide reads the object and evaluates its directives. Unless that settles the call, the Outcome is open.
func (c *Call) Decide(ctx context.Context) (Outcome, error) {
	err := c.locate(ctx)
	if err == nil && c.live == nil {
		err = c.readFirst(ctx)
	}
	if err != nil {
		return c.withoutReading(ctx, err)
	}
	return c.advance(ctx, decide)
}

// Commit prepares the change of an open call, and sends it. The Outcome is open again if the object had
// to be read or decided again, or needs a recreate that was not permitted.
func (c *Call) Commit(ctx context.Context, permit Permit) (Outcome, error) {
	var next step = prepare
	if c.waiting != nil && reflect.DeepEqual(c.ties, permit.Ties) {
		next = c.waiting
	}
	c.waiting = nil
	c.ties = permit.Ties
	c.mayRecreate = permit.MayRecreate
	return c.advance(ctx, next)
}

// advance takes steps until the call ends or is open.
func (c *Call) advance(ctx context.Context, next step) (Outcome, error) {
	for {
		var readErr error
		switch s := next.(type) {
		case change:
			next = s.commit(ctx, c)
		case settled:
			next = c.settle(ctx, s)
		case nil:
			return c.outcome, nil
		case failure:
			if !c.mayHaveFailedOnStaleCache(s.err) {
				return c.outcome, s.err
			}
			next = readFromServer
		case lostRace:
			next = c.afterRace(ctx, s.refusal)
		case resume:
			switch s {
			case rediscover:
				next, readErr = readFromServer, c.rediscover(ctx)
			case readFromServer:
				next, readErr = decide, c.readFromServer(ctx)
			case decide:
				next = c.decide(ctx)
			case knownToMatch:
				next = c.settle(ctx, settled{action: Unchanged, live: c.live})
			case awaitPermit:
				open := c.outcome
				open.Open = &Open{Live: c.live, Decision: &c.decision, NeedsRecreate: c.waiting != nil}
				return open, nil
			case prepare:
				next = c.prepare(ctx)
			}
		}
		if readErr != nil {
			return c.withoutReading(ctx, readErr)
		}
	}
}

// settle completes the Outcome. It is nil if the call may end.
func (c *Call) settle(ctx context.Context, s settled) step {
	c.outcome.Action = s.action
	c.outcome.RequeueAfter = Sooner(c.outcome.RequeueAfter, s.requeue)
	if s.action == Unchanged && c.handedOver {
		c.outcome.Action = Updated
	}
	if s.reason != "" {
		c.outcome.Strategy = ""
		c.outcome.Reason = s.reason
	}
	if s.live != nil && s.live.Exists() {
		c.outcome.Live = s.live
	}
	if s.matches != nil {
		c.remember(s.live, s.matches.AwaitsOthers)
	}
	return carrier{c}.tidyUp(ctx)
}

// remember notes that an object is as the intent wants it.
func (c *Call) remember(live *observe.Snapshot, awaitsOthers bool) {
	// A member's ties were those of an object that owned data, so the next call has to look at them again.
	kind := c.intent.Kind.GroupKind()
	hasOutdatedTies := kinds.MayOwnData(kind) && kinds.OwnsData(kind, c.live.Object()) && !kinds.OwnsData(kind, live.Object())
	if !c.opts.DryRun && !hasOutdatedTies && !c.ties.IsProvisional {
		c.subject.Remember(observe.Finding{Intent: c.intent, Decision: &c.decision, Live: live, Written: live != c.live, AwaitsOthers: awaitsOthers})
	}
}

// mayHaveFailedOnStaleCache reports whether the server's own object could give another result.
func (c *Call) mayHaveFailedOnStaleCache(err error) bool {
	if !c.live.Cached() || c.outcome.Action != "" {
		return false
	}
	var refusal *cluster.Refusal
	if errors.As(err, &refusal) {
		// Admission and validation may come before the server compares the resourceVersion.
		return refusal.Reason == cluster.Denied || apierrors.IsInvalid(refusal) || apierrors.IsForbidden(refusal)
	}
	return !terminal.Is(err)
}

// afterRace lets the other writer finish. The first race is usually the only one, and costs no wait.
func (c *Call) afterRace(ctx context.Context, refusal *cluster.Refusal) step {
	pause := time.Duration(c.races*c.races) * 5 * time.Millisecond
	c.lastRace = refusal
	switch c.races++; {
	case c.races < MaxAttempts:
		select {
		case <-time.After(wait.Jitter(pause, 1)):
		case <-ctx.Done():
		}
		return readFromServer
	case c.intent.Purpose == intent.ApplyStatus:
		return c.skipStaleCopy()
	default:
		return failf("it changed under each of %d attempts; try again, and look for a writer that fights over it: %w", MaxAttempts, refusal)
	}
}

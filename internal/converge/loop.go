package converge

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/terminal"
)

// next is what comes after a step of a pass.
type next int

const (
	// proceed means that the pass goes on to its next step. A whole pass never returns it.
	proceed next = iota
	// done ends the call. It is also what comes with an error.
	done
	// readFromServer means that the cached object is not enough.
	readFromServer
	// lostRace means that the object changed between our read and our write.
	lostRace
	// planAgain makes another pass over the same reading, because this one has learned something.
	// Each thing is learned only once, which bounds the passes.
	planAgain
	// rediscover means that the kind is no longer served where we thought.
	rediscover
)

// MaxAttempts bounds the writes of one call to an object that keeps changing under it.
const MaxAttempts = 6

// Call is the state of one Run that lasts from pass to pass. It belongs to one goroutine at a time.
type Call struct {
	converger *Converger
	cluster   *cluster.Cluster
	draft     *intent.Draft
	opts      Options
	executor  executor

	// These are set by locate.
	intent   *intent.Intent
	resource cluster.Resource
	subject  observe.Subject
	sources  sources

	lessons lessons
	// current is the last reading, and races counts the writes that have lost against another writer.
	current *reading
	races   int
	// race is the refusal behind the last of those.
	race *cluster.Refusal
}

// lessons are what a call has found out about the kind and its server.
type lessons struct {
	rediscovered, kindRechecked, scaleRechecked bool
	// guessesReplicas is true for a kind that has a scale subresource and a CRD that cannot be read.
	guessesReplicas bool
	// createsByPost is true once a create by server-side apply was refused for its resourceVersion.
	createsByPost bool
	// statusInMainResource is true once /status turned out not to exist.
	statusInMainResource bool
}

// Start returns a call that has made no request yet.
func (c *Converger) Start(draft *intent.Draft, opts Options) *Call {
	var chosen executor = storing{}
	if opts.DryRun {
		chosen = dryRunning{}
	}
	return &Call{converger: c, cluster: c.Cluster, draft: draft, opts: opts, executor: chosen}
}

// run makes passes until one settles the call.
func (c *Call) run(ctx context.Context, makePass func(*pass, context.Context) (next, error)) (Outcome, error) {
	var err error
	if c.intent == nil {
		err = c.locate(ctx)
	}
	if err == nil && c.current == nil {
		c.current, err = c.readFirst(ctx)
	}
	for err == nil {
		p := &pass{call: c, reading: c.current, live: c.current.live, outcome: Outcome{Identity: c.intent.Identity}}
		step, passErr := makePass(p, ctx)
		if p.mayHaveFailedOnStaleCache(passErr) {
			step, passErr = readFromServer, nil
		}
		switch {
		case passErr != nil, step == done:
			return p.outcome, passErr
		case step == planAgain:
			continue
		case step == rediscover:
			err = c.rediscover(ctx)
		case step == lostRace:
			c.race = p.race
			if c.races++; c.races == MaxAttempts {
				return c.afterLastRace(p)
			}
			err = pause(ctx, c.races)
		}
		if err == nil {
			c.current, err = c.readFromServer(ctx)
		}
	}
	return c.withoutReading(ctx, err)
}

// mayHaveFailedOnStaleCache reports whether the server's own object could give another result.
func (p *pass) mayHaveFailedOnStaleCache(err error) bool {
	if err == nil || !p.live.Cached() || p.outcome.Action != "" {
		return false
	}
	var refusal *cluster.Refusal
	if errors.As(err, &refusal) {
		// Admission and validation may come before the server compares the resourceVersion.
		return refusal.Reason == cluster.Denied || apierrors.IsInvalid(refusal) || apierrors.IsForbidden(refusal)
	}
	return !terminal.Is(err)
}

func (c *Call) afterLastRace(p *pass) (Outcome, error) {
	if c.intent.Purpose == intent.ApplyStatus {
		p.skipStaleStatus()
		return p.outcome, nil
	}
	return p.outcome, fmt.Errorf("it changed under each of %d attempts; try again, and look for a writer that fights over it: %w", MaxAttempts, p.race)
}

// pause lets the other writer finish. The first race is usually the only one, and costs no wait.
func pause(ctx context.Context, races int) error {
	timer := time.NewTimer(wait.Jitter(time.Duration((races-1)*(races-1))*5*time.Millisecond, 1))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

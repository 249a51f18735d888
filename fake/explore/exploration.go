package explore

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The package's documentation states these numbers.
const (
	maxPasses   = 100
	maxHangs    = 4
	maxTries    = 3
	stalePasses = 3
	stalePolls  = 5
)

// limits are those that tests lower.
type limits struct {
	call time.Duration
	runs int
}

var defaultLimits = limits{call: 30 * time.Second, runs: 5000}

// exploration is a scenario that works undisturbed, with the runs that it needs.
type exploration struct {
	Scenario
	limits limits
	names  vocabulary
	plan   []disturbance
	// cores holds a token for each run that is under way.
	cores chan struct{}
	hangs atomic.Int32

	mu          sync.Mutex
	undisturbed reference
}

// prepare runs the scenario undisturbed. What differs between the first two runs is random. In the
// third, all that the server counts or allocates differs too, as it will after a fault.
func prepare(ctx context.Context, s Scenario, limits limits) (*exploration, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	e := &exploration{Scenario: s, limits: limits, cores: make(chan struct{}, runtime.GOMAXPROCS(0))}
	var records []*record
	for _, shift := range []int{0, 0, 1} {
		rec, err := e.playUndisturbed(ctx, variation{shift: shift})
		if err != nil {
			return nil, err
		}
		records = append(records, rec)
	}
	if err := e.checkClock(ctx, records[0]); err != nil {
		return nil, err
	}
	e.names = learnNames(records)
	for _, rec := range records {
		e.undisturbed.runs = append(e.undisturbed.runs, newOutcome(rec, e.names))
	}
	e.undisturbed.fixed = fixedFields(e.undisturbed.runs[0], e.undisturbed.runs[1])
	e.plan = plan(s, e.names, records[:2])
	if len(e.plan) == 0 {
		return nil, errors.New("the controller sends no request, so there is nothing to explore; make its clients from the configs that Start gets")
	}
	if len(e.plan) > limits.runs {
		return nil, fmt.Errorf("the scenario needs %d runs, and the limit is %d; split it, or give it fewer objects", len(e.plan), limits.runs)
	}
	return e, nil
}

func (e *exploration) playUndisturbed(ctx context.Context, v variation) (*record, error) {
	rec := e.play(ctx, v)
	if rec.stop != nil {
		return nil, e.undisturbedError(rec)
	}
	return rec, nil
}

func (e *exploration) undisturbedError(rec *record) error {
	if len(rec.steps) == 0 {
		return rec.stop
	}
	return fmt.Errorf("the scenario fails with no fault, at %q: %w", e.stepName(len(rec.steps)-1),
		redactedError{rec.stop, secretsOf(rec)})
}

// try makes one run, and judges it.
func (e *exploration) try(ctx context.Context, d disturbance) verdict {
	if e.hangs.Load() >= maxHangs {
		return verdict{err: fmt.Errorf("%d runs hung for %s, so the rest were not made; mend that first", maxHangs, e.limits.call)}
	}
	run, err := e.playDisturbed(ctx, variation{disturbance: d})
	if err != nil {
		return verdict{err: err}
	}
	if hang, ok := run.stop.(*problem); ok && hang.class == hung { //nolint:errorlint // A run's stop is never wrapped.
		e.hangs.Add(1)
		return verdict{ran: true, step: len(run.steps) - 1, problems: []problem{*hang}}
	}
	e.mu.Lock()
	undisturbed := e.undisturbed
	e.mu.Unlock()
	if _, problems := undisturbed.judge(run, undisturbed.runs[0]); len(problems) == 0 {
		return verdict{ran: true}
	}
	return e.confirm(ctx, d, run)
}

func (e *exploration) playDisturbed(ctx context.Context, v variation) (*outcome, error) {
	for range maxTries {
		rec := e.play(ctx, v)
		var found *problem
		if rec.stop != nil && !errors.As(rec.stop, &found) {
			return nil, redactedError{rec.stop, secretsOf(rec)}
		}
		if rec.stop != nil && rec.fault == none {
			return nil, e.undisturbedError(rec)
		}
		if rec.fault != none {
			return newOutcome(rec, e.names), nil
		}
	}
	return nil, errNotSent
}

// confirm tells a fault's doing from chance and from the clock. It judges the run again, on more
// undisturbed runs and beside replays. A replay also shows which words of the story are random.
func (e *exploration) confirm(ctx context.Context, d disturbance, run *outcome) verdict {
	undisturbed, err := e.widen(ctx, run.ended)
	if err != nil {
		return verdict{err: err}
	}
	const replays = 3
	v := verdict{ran: true}
	for i := range replays {
		// A field that the controller derives from the racer's annotation is right in such a replay.
		replay, err := e.playDisturbed(ctx, variation{disturbance: d, traceless: true})
		if isSkip(err) {
			replay = undisturbed.runs[0]
		} else if err != nil {
			return verdict{err: err}
		}
		if i == 0 {
			v.step, v.problems = undisturbed.judge(run, replay)
		}
		_, again := undisturbed.judge(replay, run)
		v.problems = agreed(v.problems, again)
		if mayBeChance := len(v.problems) > 0 && v.problems[0].class >= otherObjects; !mayBeChance {
			break
		}
	}
	return v
}

// widen returns enough undisturbed runs to show a value that has few alternatives. The last began after
// the given time, so a value that has moved with the clock until then differs among them.
func (e *exploration) widen(ctx context.Context, after time.Time) (reference, error) {
	const enough = 20
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.undisturbed.runs) < enough || e.undisturbed.runs[enough-1].began.Before(after) {
		kept := e.undisturbed.runs[:min(len(e.undisturbed.runs), enough-1)]
		rec, err := e.playUndisturbed(ctx, variation{shift: len(kept)})
		if err != nil {
			return reference{}, err
		}
		e.undisturbed.runs = slices.Concat(kept, []*outcome{newOutcome(rec, e.names)})
	}
	return e.undisturbed, nil
}

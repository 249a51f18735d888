package explore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/server"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// variation is how a run differs from the first.
type variation struct {
	disturbance
	// shift, unless it is 0, moves every resourceVersion, and with them the addresses and ports of Services.
	shift int
	// traceless makes a race remove its annotation at once, so that only the resourceVersion tells of it.
	traceless bool
	// atRest is called each time that the controller rests.
	atRest func(*run)
}

// run plays a scenario once, on a cluster of its own.
type run struct {
	variation
	scenario Scenario
	names    vocabulary
	cluster  *fake.Cluster
	server   *server.Server
	guard    guard
	// ctx ends with the run. The first cause that halt gets is the record's stop.
	ctx     context.Context
	halt    context.CancelCauseFunc
	process *process

	// mu lets one request or step at a time reach the cluster, so that each change has a known author.
	mu       sync.Mutex
	record   record
	objects  objects
	revision uint64 // of objects
	passes   int    // that have ended
	// sent counts the requests that have the disturbance's name.
	sent int
	// woken says that something has happened in this pass that would cause another.
	woken bool
	stale *frozenCache
	// raced is the object that the racer has changed in this pass, or nil.
	raced *store.Key
}

func (e *exploration) play(ctx context.Context, v variation) *record {
	if ctx.Err() != nil {
		return &record{stop: context.Cause(ctx)}
	}
	cluster, err := fake.Start(e.Cluster)
	if err != nil {
		return &record{stop: err}
	}
	defer cluster.Close()
	r := &run{variation: v, scenario: e.Scenario, names: e.names, cluster: cluster, record: record{began: time.Now()}}
	r.server = cluster.Config().Transport.(interface{ Server() *server.Server }).Server()
	r.ctx, r.halt = context.WithCancelCause(ctx)
	r.guard = guard{limit: e.limits.call, halt: r.halt}
	r.begin()

	for r.rest() {
		if v.atRest != nil {
			v.atRest(r)
		}
		if r.ctx.Err() != nil || !r.endStep() {
			break
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.stop = context.Cause(r.ctx)
	r.record.ended = time.Now()
	r.halt(nil)
	return &r.record
}

func (r *run) begin() {
	if r.shift > 0 {
		seeds, _ := r.server.Objects()
		for key := range seeds {
			r.touch(key)
		}
	}
	for range r.shift {
		r.touch(defaultNamespace)
	}
	r.objects, r.revision = r.server.Objects()
	maps.DeleteFunc(r.objects, func(key store.Key, _ kind.Object) bool { return isEvent(key.Resource) })
	r.record.steps = []*stepRecord{{begin: maps.Clone(r.objects)}}
}

func (r *run) current() *stepRecord { return r.record.steps[len(r.record.steps)-1] }

// catchUp records the changes since it was last called, and reports whether there were any.
func (r *run) catchUp(byController bool) (changed bool) {
	changes, remembered := r.server.Since(r.revision)
	if !remembered {
		r.halt(errors.New("one step or request changes more objects than the fake remembers; use fewer"))
	}
	created := map[store.Key]bool{}
	for _, c := range changes {
		r.revision = c.Revision
		if isEvent(c.Key.Resource) {
			continue
		}
		changed = true
		if c.Old == nil {
			created[c.Key] = true
		}
		// An object that goes as it comes had an owner that was gone, so that is no deletion by the controller.
		collectedAtOnce := c.New == nil && created[c.Key]
		r.current().changes = append(r.current().changes, change{c, byController && !collectedAtOnce, r.passes})
		if c.New == nil {
			delete(r.objects, c.Key)
		} else {
			r.objects[c.Key] = c.New
		}
	}
	return changed
}

// rest repeats passes until one succeeds and changes nothing. It is false if the run has ended.
func (r *run) rest() bool {
	var err error
	for range maxPasses {
		err = r.pass()
		woken := r.endPass()
		if r.ctx.Err() != nil {
			return false
		}
		if err == nil && !woken {
			return true
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	symptom := "it still changes " + r.current().lastChange()
	if err != nil {
		symptom = "it still returns: " + err.Error()
	}
	r.halt(&problem{class: restless, text: fmt.Sprintf("the controller never rests: after %d passes %s", maxPasses, symptom)})
	return false
}

// pass reconciles once, in a new process if the last one has ended.
func (r *run) pass() error {
	if r.process == nil || r.process.ctx.Err() != nil {
		r.process = newProcess(r)
		if err := r.process.start(); err != nil {
			return err
		}
	}
	return r.process.pass()
}

func (r *run) endPass() (woken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	woken = r.woken || r.stale != nil
	r.woken = false
	r.passes++
	r.raced = nil
	if r.stale != nil && !r.stale.outlastsPass() {
		r.stale = nil
	}
	return woken
}

// endStep records the state at rest, and takes the next step if there is one.
func (r *run) endStep() (more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current().end = maps.Clone(r.objects)
	if len(r.record.steps) > len(r.scenario.Steps) {
		return false
	}
	r.takeStep()
	return r.ctx.Err() == nil
}

func (r *run) takeStep() {
	step := r.scenario.Steps[len(r.record.steps)-1]
	r.record.steps = append(r.record.steps, &stepRecord{begin: maps.Clone(r.objects)})
	user := r.cluster.ConfigAs("user")
	counter := &writeCounter{next: user.Transport}
	user.Transport = counter

	err := r.guard.call(r.ctx, "Do", func() error { return step.Do(r.ctx, user) })

	if r.catchUp(false) {
		r.current().userWrites = int(counter.writes.Load())
	}
	switch {
	case err == nil:
	case r.record.fault == earlyStep:
		r.halt(fmt.Errorf("%w: %w", errTooEarly, err))
	default:
		r.halt(&problem{class: stepFailed, text: "the step fails: " + err.Error(), cause: err})
	}
}

// writeCounter counts the writes that succeed.
type writeCounter struct {
	next   http.RoundTripper
	writes atomic.Int32
}

func (c *writeCounter) RoundTrip(in *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(in)
	if err == nil && in.Method != http.MethodGet && reply.StatusCode < http.StatusMultipleChoices {
		c.writes.Add(1)
	}
	return reply, err
}

func (r *run) checkInvariant() {
	if r.scenario.Invariant == nil {
		return
	}
	err := r.guard.call(r.ctx, "Invariant", func() error { return r.scenario.Invariant(r.ctx, r.cluster.ConfigAs("admin")) })
	if err != nil {
		r.halt(&problem{class: broken, text: "the invariant is broken: " + err.Error(), cause: err})
	}
}

package explore

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
)

// grace is how long a function gets to return once its context has ended. No verdict depends on it.
const grace = time.Second

var errAbandoned = errors.New("it goes on although its context has ended")

// guard calls a scenario's functions, which may panic or hang.
type guard struct {
	limit time.Duration
	halt  func(error)
	// innermost names the function that is running, since Invariant and Do may run inside reconcile.
	innermost atomic.Pointer[string]
}

// call returns the error of f, or its panic as a *problem. At the limit it halts the run.
func (g *guard) call(ctx context.Context, name string, f func() error) error {
	defer g.innermost.Store(g.innermost.Swap(&name))
	timer := time.AfterFunc(g.limit, func() {
		culprit := name
		if innermost := g.innermost.Load(); innermost != nil {
			culprit = *innermost
		}
		g.halt(&problem{class: hung, text: fmt.Sprintf("%s hangs: it has not returned within the limit of %s", culprit, g.limit)})
	})
	defer timer.Stop()
	return await(ctx, name, f)
}

// await gives up on f soon after ctx ends.
func await(ctx context.Context, name string, f func() error) error {
	done := make(chan error, 1)
	go func() {
		var err error = &problem{class: panicked, text: name + " ends its goroutine, as t.FailNow does; return an error instead"}
		defer func() {
			if value := recover(); value != nil {
				site := panicSite()
				err = &problem{class: panicked, symptom: site, text: fmt.Sprintf("%s panics at %s: %v", name, site, value)}
			}
			done <- err
		}()
		err = f()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return errAbandoned
	}
}

// panicSite gives the file and line that panicked. A deferred function must call it directly.
func panicSite() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if !inRuntime || !more {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

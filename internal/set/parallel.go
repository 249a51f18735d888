package set

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxConcurrency bounds the requests of one call that are under way at the same time.
	maxConcurrency = 16
	// soloTime is how long the caller's goroutine works alone. A small stage at rest is done by then,
	// in less time than starting other goroutines would take.
	soloTime = 200 * time.Microsecond
)

// inParallel calls work for each item, and returns when all are done.
//
// Work runs the caller's code, such as a cache or a client's wrapper. If that panics, no further item
// starts, and the panic reaches the caller's goroutine. A controller can recover it only there.
func inParallel[T any](items []T, work func(T)) {
	var taken atomic.Int64
	workOff := func() {
		// Only a panic gets here with items left.
		defer taken.Store(int64(len(items)))
		for i := taken.Add(1) - 1; i < int64(len(items)); i = taken.Add(1) - 1 {
			work(items[i])
		}
	}
	if len(items) <= 1 {
		workOff()
		return
	}
	var helpers goroutines
	helpers.running.Add(1)
	timer := time.AfterFunc(soloTime, func() {
		defer helpers.running.Done()
		for range min(len(items), maxConcurrency) - 1 {
			helpers.start(workOff)
		}
	})
	defer func() {
		if timer.Stop() {
			helpers.running.Done()
		}
		helpers.wait()
	}()
	workOff()
}

// goroutines is a group of them that hands the first panic to whoever waits for it.
type goroutines struct {
	running    sync.WaitGroup
	firstPanic atomic.Pointer[string]
}

func (g *goroutines) start(run func()) {
	g.running.Add(1)
	go func() {
		defer g.running.Done()
		defer func() {
			if value := recover(); value != nil {
				withStack := fmt.Sprintf("%v\n\n%s", value, debug.Stack())
				g.firstPanic.CompareAndSwap(nil, &withStack)
			}
		}()
		run()
	}()
}

func (g *goroutines) wait() {
	g.running.Wait()
	if withStack := g.firstPanic.Load(); withStack != nil {
		panic(*withStack)
	}
}

package set

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kconverge/kconverge/internal/set/plan"
)

// soloTime is how long the caller's goroutine works alone. A small stage at rest is done by then, in
// less time than starting other goroutines would take. A large one is not, and a timer can be a millisecond late.
func soloTime(items int) time.Duration {
	if isSmall := items < 100; isSmall {
		return 200 * time.Microsecond
	}
	return 0
}

// inParallel calls work for each position below n, and returns when all are done.
//
// Work runs the caller's code, such as a cache or a client's wrapper. If that panics, no further item
// starts, and the panic reaches the caller's goroutine. A controller can recover it only there.
func inParallel(n int, work func(int)) {
	var taken atomic.Int64
	workOff := func() {
		// Only a panic gets here with items left.
		defer taken.Store(int64(n))
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			work(i)
		}
	}
	if n > 1 {
		var helpers errgroup.Group
		started := make(chan struct{})
		timer := time.AfterFunc(soloTime(n), func() {
			defer close(started)
			for range min(n, plan.MaxConcurrency) - 1 {
				helpers.Go(func() (panicked error) {
					defer func() {
						if value := recover(); value != nil {
							panicked = fmt.Errorf("%v\n\n%s", value, debug.Stack())
						}
					}()
					workOff()
					return nil
				})
			}
		})
		defer func() {
			if !timer.Stop() {
				<-started
			}
			if panicked := helpers.Wait(); panicked != nil {
				panic(panicked.Error())
			}
		}()
	}
	workOff()
}

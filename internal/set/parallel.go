package set

import (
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
func inParallel[T any](items []T, work func(T)) {
	var taken atomic.Int64
	workOff := func() {
		for i := taken.Add(1) - 1; i < int64(len(items)); i = taken.Add(1) - 1 {
			work(items[i])
		}
	}
	if len(items) <= 1 {
		workOff()
		return
	}
	var helpers sync.WaitGroup
	helpers.Add(1)
	timer := time.AfterFunc(soloTime, func() {
		defer helpers.Done()
		for range min(len(items), maxConcurrency) - 1 {
			helpers.Add(1)
			go func() {
				defer helpers.Done()
				workOff()
			}()
		}
	})
	workOff()
	if timer.Stop() {
		helpers.Done()
	}
	helpers.Wait()
}

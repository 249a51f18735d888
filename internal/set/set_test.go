package set

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/set/plan"
)

// Whole passes need a server, and are tested through package reconcile.

func TestItemsAreWorkedOffOnceAndConcurrentlyWithinTheBound(t *testing.T) {
	items := make([]*atomic.Int32, 5*plan.MaxConcurrency)
	for i := range items {
		items[i] = &atomic.Int32{}
	}
	var mu sync.Mutex
	var running, most int
	full := make(chan struct{})
	inParallel(len(items), func(i int) {
		mu.Lock()
		if running++; running > most {
			if most = running; most == plan.MaxConcurrency {
				close(full)
			}
		}
		mu.Unlock()
		// No item ends until the bound is reached.
		<-full
		items[i].Add(1)
		mu.Lock()
		running--
		mu.Unlock()
	})
	assert.Equal(t, plan.MaxConcurrency, most)
	for _, item := range items {
		assert.EqualValues(t, 1, item.Load())
	}
}

func TestAPanicReachesTheCallerOnceAllWorkHasEnded(t *testing.T) {
	// The caller's goroutine takes the first item, and others take the rest.
	for name, panicking := range map[string]int{"in the caller's goroutine": 0, "in another": 1} {
		t.Run(name, func(t *testing.T) {
			var started sync.WaitGroup
			var ended atomic.Int32
			started.Add(3)
			defer func() {
				assert.Contains(t, recover(), "the cache is broken")
				assert.EqualValues(t, 2, ended.Load())
			}()
			inParallel(3, func(item int) {
				started.Done()
				started.Wait()
				if item == panicking {
					panic("the cache is broken")
				}
				runtime.Gosched()
				ended.Add(1)
			})
		})
	}
}

func TestAMessageIsBounded(t *testing.T) {
	assert.Equal(t, "a; b; c; and 2 more", Bounded([]string{"a", "b", "c", "d", "e"}))
	long := Bounded([]string{strings.Repeat("大", 100_000)})
	assert.Less(t, len(long), 2000)
	assert.True(t, utf8.ValidString(long))
}

package set

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/inventory"
)

// Whole passes need a server, and are tested through package reconcile.

func TestItemsAreWorkedOffOnceAndConcurrentlyWithinTheBound(t *testing.T) {
	items := make([]*atomic.Int32, 5*maxConcurrency)
	for i := range items {
		items[i] = &atomic.Int32{}
	}
	var mu sync.Mutex
	var running, most int
	full := make(chan struct{})
	inParallel(items, func(item *atomic.Int32) {
		mu.Lock()
		if running++; running > most {
			if most = running; most == maxConcurrency {
				close(full)
			}
		}
		mu.Unlock()
		// No item ends until the bound is reached.
		<-full
		item.Add(1)
		mu.Lock()
		running--
		mu.Unlock()
	})
	assert.Equal(t, maxConcurrency, most)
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
			inParallel([]int{0, 1, 2}, func(item int) {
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

func TestEntriesAreDeletedByGroupAndThenInReverseStages(t *testing.T) {
	entry := func(group, kind string, deletion inventory.Deletion) inventory.Entry {
		return inventory.Entry{Key: inventory.Key{Group: group, Kind: kind}, Deletion: deletion}
	}
	var order []string
	for _, stage := range inTurns([]inventory.Entry{
		entry("", "Namespace", inventory.Deletion{DeletionGroup: 100}),
		entry("", "Secret", inventory.Deletion{DeletionGroup: 100}),
		entry("apps", "Deployment", inventory.Deletion{}),
		entry("batch", "Job", inventory.Deletion{}),
		entry("example.com", "Widget", inventory.Deletion{Instance: true}),
		entry("", "ConfigMap", inventory.Deletion{DeletionGroup: -1}),
	}, turnToDelete) {
		var kinds []string
		for _, e := range stage {
			kinds = append(kinds, e.Kind)
		}
		order = append(order, strings.Join(kinds, "+"))
	}
	assert.Equal(t, []string{"ConfigMap", "Widget", "Deployment+Job", "Secret", "Namespace"}, order)
}

func TestAMessageIsBounded(t *testing.T) {
	assert.Equal(t, "a; b; c; and 2 more", bounded([]string{"a", "b", "c", "d", "e"}))
	long := bounded([]string{strings.Repeat("大", 100_000)})
	assert.Less(t, len(long), 2000)
	assert.True(t, utf8.ValidString(long))
}

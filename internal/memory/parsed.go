package memory

import (
	"sync"
	"sync/atomic"

	"github.com/kconverge/kconverge/internal/limits"
)

// entryBytes is charged for each entry besides its text, so that short texts are bounded too.
const entryBytes = 256

// Parsed remembers what a text parsed to, since a controller brings the same directives on every
// reconcile. It is bounded by limits.ParseCacheBytes, and is emptied when full. A hit takes no lock and
// a parse holds none, so goroutines never wait for each other's work. The zero value is ready.
type Parsed[K comparable, V any] struct {
	entries sync.Map
	bytes   atomic.Int64
}

// Get returns the value kept for key, or else what parse gives. Errors are not kept. size is the
// length of the text. Callers share the value, and must not change it.
func (c *Parsed[K, V]) Get(key K, size int, parse func(K) (V, error)) (V, error) {
	if v, ok := c.entries.Load(key); ok {
		return v.(V), nil
	}
	v, err := parse(key)
	if err != nil {
		return v, err
	}
	weight := int64(size + entryBytes)
	if c.bytes.Add(weight) > limits.ParseCacheBytes {
		c.bytes.Store(weight)
		c.entries.Clear()
	}
	c.entries.Store(key, v)
	return v, nil
}

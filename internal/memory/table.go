// Package memory holds what the library remembers between calls, in bounded space.
package memory

import (
	"sync"
	"time"
)

const (
	// Capacity is the most entries that one Table holds.
	Capacity = 1 << 18
	// Lifetime is the least that an entry lasts, since webhooks and defaults can change. Each lasts
	// up to twice as long, so that a fleet that was written together is not checked again together.
	Lifetime = 30 * time.Minute

	shards = 64
)

// Table holds what is known of objects, under hashes of their names. Its entries expire. It is safe for
// concurrent use, and its zero value is empty.
type Table[V any] struct {
	shards [shards]shard[V]
}

type shard[V any] struct {
	sync.RWMutex
	entries map[uint64]entry[V]
}

type entry[V any] struct {
	value   V
	expires Moment
}

// Moment is a reading of the monotonic clock, in a third of the space of a time.Time.
type Moment = time.Duration

var start = time.Now()

// Now returns the current Moment.
func Now() Moment { return time.Since(start) }

// Get returns the value under a key, unless it has expired.
func (t *Table[V]) Get(key uint64, now Moment) (value V, found bool) {
	s := &t.shards[key%shards]
	s.RLock()
	defer s.RUnlock()
	if e, ok := s.entries[key]; ok && now < e.expires {
		return e.value, true
	}
	return value, false
}

// Put stores a value for a new lifetime. In a full Table it displaces an old one.
func (t *Table[V]) Put(key uint64, now Moment, value V) {
	t.Update(key, now, func(V) V { return value })
}

// Update is Put for a value that derives from the one before, which is zero if there was none.
func (t *Table[V]) Update(key uint64, now Moment, change func(V) V) {
	s := &t.shards[key%shards]
	s.Lock()
	defer s.Unlock()
	if s.entries == nil {
		s.entries = map[uint64]entry[V]{}
	}
	before, known := s.entries[key]
	if !known {
		s.makeRoom(now)
	}
	if now >= before.expires {
		before = entry[V]{}
	}
	s.entries[key] = entry[V]{change(before.value), now + lifetime(key)}
}

// Amend changes a value, if there is one, and does not extend its life.
func (t *Table[V]) Amend(key uint64, change func(V) V) {
	s := &t.shards[key%shards]
	s.Lock()
	defer s.Unlock()
	if e, ok := s.entries[key]; ok {
		s.entries[key] = entry[V]{change(e.value), e.expires}
	}
}

// Delete drops the value under a key.
func (t *Table[V]) Delete(key uint64) {
	s := &t.shards[key%shards]
	s.Lock()
	defer s.Unlock()
	delete(s.entries, key)
}

// Len counts the entries that take up space, expired ones too.
func (t *Table[V]) Len() (entries int) {
	for i := range t.shards {
		s := &t.shards[i]
		s.RLock()
		entries += len(s.entries)
		s.RUnlock()
	}
	return entries
}

func lifetime(key uint64) time.Duration { return Lifetime + time.Duration(key%uint64(Lifetime)) }

// makeRoom looks at a few entries, which a map yields at random. It drops the expired among them,
// so that deleted objects do not pile up, and in a full shard the one that was put first.
func (s *shard[V]) makeRoom(now Moment) {
	const sample = 8
	var oldest uint64
	oldestPut, seen := now+1, 0
	for key, e := range s.entries {
		if put := e.expires - lifetime(key); now >= e.expires {
			delete(s.entries, key)
		} else if put < oldestPut || seen == 0 {
			oldest, oldestPut = key, put
		}
		if seen++; seen == sample {
			break
		}
	}
	if len(s.entries) >= Capacity/shards {
		delete(s.entries, oldest)
	}
}

// Package memory remembers, in bounded space, which objects were found or made as desired.
package memory

import (
	"sync"
	"time"
)

const (
	// Capacity is the most objects that one Memory holds.
	Capacity = 1 << 18
	// Lifetime is the least that an entry lasts, since webhooks and defaults can change. Each lasts
	// up to twice as long, so that a fleet that was written together is not checked again together.
	Lifetime = 30 * time.Minute

	shards = 256
)

// Entry is what is known of one object, as hashes.
type Entry struct {
	// Input is the input that the object matched. It is 0 while a write's outcome is unknown.
	Input uint64
	State
	// Superseded is the Version that our last write replaced. A cache that shows it lags.
	Superseded uint64
	// Confirmed is true if the State came from the server and not from a cache.
	Confirmed bool
}

// Memory is safe for concurrent use. Its zero value is empty.
type Memory struct {
	shards [shards]shard
}

type shard struct {
	sync.RWMutex
	entries map[uint64]stored
}

type stored struct {
	Entry
	expires time.Duration
}

// The monotonic clock since this moment is a third the size of a time.Time.
var start = time.Now()

// Get returns the entry under a key, unless it has expired.
func (m *Memory) Get(key uint64) (Entry, bool) { return m.get(key, time.Since(start)) }

func (m *Memory) get(key uint64, now time.Duration) (Entry, bool) {
	s := &m.shards[key%shards]
	s.RLock()
	defer s.RUnlock()
	if e, ok := s.entries[key]; ok && now < e.expires {
		return e.Entry, true
	}
	return Entry{}, false
}

// Put stores an entry. In a full Memory it displaces an old one.
func (m *Memory) Put(key uint64, e Entry) { m.put(key, e, time.Since(start)) }

func (m *Memory) put(key uint64, e Entry, now time.Duration) {
	s := &m.shards[key%shards]
	s.Lock()
	defer s.Unlock()
	if s.entries == nil {
		s.entries = map[uint64]stored{}
	}
	if _, known := s.entries[key]; !known {
		s.makeRoom(now)
	}
	s.entries[key] = stored{e, now + lifetime(key)}
}

func lifetime(key uint64) time.Duration { return Lifetime + time.Duration(key%uint64(Lifetime)) }

// makeRoom looks at a few entries, which a map yields at random. It drops the expired among them,
// so that deleted objects do not pile up, and in a full shard the one that was put first.
func (s *shard) makeRoom(now time.Duration) {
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

package observe

import (
	"time"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// LoopWrites writes of the same fields within LoopWindow count as a loop.
const (
	LoopWrites = 5
	LoopWindow = time.Minute
)

// recentWrites are the last writes that changed one and the same set of fields.
type recentWrites struct {
	fields uint32
	// seconds has their times, latest first, counted from 1. A 0 is no write.
	seconds [LoopWrites - 1]uint32
}

// CountWrite notes the fields that a write has changed, and reports whether it looks like part of a loop.
func (s Subject) CountWrite(in *intent.Intent, changes []engine.Change) (loops bool) {
	var paths uint64
	for _, change := range changes {
		paths += jsonval.HashString(change.Path)
	}
	fields, now := uint32(paths), uint32(s.observer.now()/time.Second)+1 //nolint:gosec // A hash, and 136 years.
	s.observer.matches.Update(s.matchKey(in), s.observer.now(), func(m match) match {
		if m.writes.fields != fields {
			m.writes = recentWrites{fields: fields}
		}
		times := &m.writes.seconds
		oldest := times[len(times)-1]
		loops = oldest != 0 && time.Duration(now-oldest)*time.Second <= LoopWindow
		copy(times[1:], times[:])
		times[0] = now
		return m
	})
	return loops
}

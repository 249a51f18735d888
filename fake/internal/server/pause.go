package server

import (
	"slices"
	"sync"
)

// pause holds back from watches every change after a revision.
type pause struct {
	revision uint64
	resumed  chan struct{}
}

// PauseWatches holds back all later changes from every watch, until resume is called.
func (s *Server) PauseWatches() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &pause{revision: s.store.Revision(), resumed: make(chan struct{})}
	s.pauses = append(s.pauses, p)
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pauses = slices.DeleteFunc(s.pauses, func(other *pause) bool { return other == p })
		close(p.resumed)
	})
}

// visible returns the last revision that watches may show, and a channel that closes when that moves.
func (s *Server) visible() (revision uint64, moved <-chan struct{}) {
	if len(s.pauses) > 0 {
		return s.pauses[0].revision, s.pauses[0].resumed
	}
	return s.store.Revision(), s.store.Changed()
}

package server

import (
	"errors"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/fake/internal/store"
)

// A webhook may use the API itself, so the server's lock is released while one is called. A write
// then finds out whether another got in between and, as on a real server, starts again if one did.

// maxAttempts ends the loop of a webhook that writes, each time, the object that it is asked about.
const maxAttempts = 100

var errRaced = statusError(http.StatusConflict, metav1.StatusReasonConflict,
	"the object was modified each time that a webhook was asked about it; check that no webhook writes it")

// unlocked runs call with the lock released. The caller holds the lock.
func (s *Server) unlocked(call func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	call()
}

func untilNotRaced(attempt func() error) (err error) {
	for range maxAttempts {
		if err = attempt(); !errors.Is(err, errRaced) {
			break
		}
	}
	return err
}

// checkNotRaced fails if the stored object is no longer the one that the call started from.
func (c *call) checkNotRaced() error {
	if c.store.Get(c.key()) != c.seen {
		return errRaced
	}
	return nil
}

// checkPoolNotRaced fails if, since a revision, another object may have taken what the call allocated.
func (c *call) checkPoolNotRaced(revision uint64) error {
	changes, _ := c.store.Since(revision)
	if slices.ContainsFunc(changes, func(change store.Change) bool { return change.Key.Resource == c.kind.Storage() }) {
		return errRaced
	}
	return nil
}

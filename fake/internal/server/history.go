package server

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// Objects returns all that is stored, which nobody may change, and the revision of that state.
func (s *Server) Objects() (map[store.Key]kind.Object, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	objects := map[store.Key]kind.Object{}
	for _, key := range s.store.Find(func(store.Key, kind.Object) bool { return true }) {
		objects[key] = s.store.Get(key)
	}
	return objects, s.store.Revision()
}

// Since returns the changes after a revision, or false if some are forgotten.
func (s *Server) Since(revision uint64) ([]store.Change, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.Since(revision)
}

// Edit changes a stored object, if it is there. No rule or webhook sees that, and the generation stays.
func (s *Server) Edit(key store.Key, change func(kind.Object)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mutate(key, change); err != nil {
		return err
	}
	return s.settle()
}

type asOfKey struct{}

// AsOf returns a context under which a get or a list shows the objects as they were at a revision.
func AsOf(ctx context.Context, revision uint64) context.Context {
	return context.WithValue(ctx, asOfKey{}, revision)
}

// asOf is 0 for a request that wants the present.
func (r *Request) asOf() uint64 {
	revision, _ := r.http.Context().Value(asOfKey{}).(uint64)
	return revision
}

// past is like live, at the revision of AsOf.
func (c *call) past() (kind.Object, error) {
	objects, ok := c.store.At(c.kind.Storage(), c.asOf())
	if !ok {
		return nil, tooOld(c.asOf())
	}
	for _, obj := range objects {
		if store.KeyOf(c.kind.Storage(), obj) == c.key() {
			return c.kind.Format.Load(obj)
		}
	}
	return nil, apierrors.NewNotFound(c.kind.Resource(), c.Name)
}

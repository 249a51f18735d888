package server

import (
	"bytes"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// save stores obj unless this is a dry run, and returns it as a read would.
func (c *call) save(obj kind.Object) (kind.Object, error) {
	stored, err := c.kind.Format.Store(obj)
	if err != nil {
		return nil, err
	}
	if err := c.checkNotRaced(); err != nil {
		return nil, err
	}
	if !c.DryRun {
		if err := c.commit(c.key(), stored); err != nil {
			return nil, err
		}
	}
	return c.kind.Format.Load(stored)
}

// commit writes obj if it differs from what is stored, or removes it if it was only waiting for finalizers.
// See ShouldDeleteDuringUpdate in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
func (s *Server) commit(key store.Key, obj kind.Object) error {
	old := s.store.Get(key)
	if old != nil && old.GetDeletionTimestamp() != nil && !s.held(obj) {
		s.store.Remove(key)
		return nil
	}
	before, err := json.Marshal(old)
	if err != nil {
		return err
	}
	after, err := json.Marshal(obj)
	if err == nil && !bytes.Equal(before, after) {
		s.store.Put(key, obj)
	}
	return err
}

// held reports whether a finalizer or a grace period keeps obj from being removed.
func (s *Server) held(obj kind.Object) bool {
	ns, isNamespace := obj.(*corev1.Namespace)
	finalizing := len(obj.GetFinalizers()) > 0 || (isNamespace && len(ns.Spec.Finalizers) > 0)
	stopping := s.Envtest && ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) > 0
	return finalizing || stopping
}

package server

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

func (s *Server) dependents(owner types.UID) []store.Key {
	return s.store.Find(func(_ store.Key, obj kind.Object) bool { return referenceTo(owner, obj) != nil })
}

func referenceTo(uid types.UID, obj kind.Object) *metav1.OwnerReference {
	for _, reference := range obj.GetOwnerReferences() {
		if reference.UID == uid {
			return &reference
		}
	}
	return nil
}

// collectDependents deletes what only owner kept alive. What has another owner just loses the reference.
// See attemptToDeleteItem in https://github.com/kubernetes/kubernetes/blob/003e86297d18/pkg/controller/garbagecollector/garbagecollector.go
func (s *Server) collectDependents(owner types.UID, policy metav1.DeletionPropagation) error {
	for _, key := range s.dependents(owner) {
		var err error
		switch obj := s.store.Get(key); {
		case obj == nil, obj.GetDeletionTimestamp() != nil:
		case s.hasOwner(obj):
			err = s.disown(key, owner)
		case len(s.dependents(obj.GetUID())) == 0:
			err = s.collect(key, "")
		default:
			err = s.collect(key, policy)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// collectAfter does the garbage collector's work for one change. A reference that is written after its owner
// has gone counts too, however the owner was deleted.
func (s *Server) collectAfter(change store.Change) error {
	if change.New == nil {
		s.removed[change.Old.GetUID()] = true
		return s.collectDependents(change.Old.GetUID(), "")
	}
	for _, reference := range change.New.GetOwnerReferences() {
		if s.removed[reference.UID] {
			if err := s.collectDependents(reference.UID, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasOwner reports whether obj has an owner that exists and is not waiting for its dependents to go.
func (s *Server) hasOwner(obj kind.Object) bool {
	references := obj.GetOwnerReferences()
	return len(s.store.Find(func(_ store.Key, other kind.Object) bool {
		isOwner := slices.ContainsFunc(references, func(r metav1.OwnerReference) bool { return r.UID == other.GetUID() })
		awaitsDependents := other.GetDeletionTimestamp() != nil && policyOf(other) == metav1.DeletePropagationForeground
		return isOwner && !awaitsDependents
	})) > 0
}

// blocked reports whether a dependent still holds up the foreground deletion of owner.
func (s *Server) blocked(owner types.UID) bool {
	return slices.ContainsFunc(s.dependents(owner), func(key store.Key) bool {
		return ptr.Deref(referenceTo(owner, s.store.Get(key)).BlockOwnerDeletion, false)
	})
}

func (s *Server) orphanDependents(owner types.UID) error {
	for _, key := range s.dependents(owner) {
		if err := s.disown(key, owner); err != nil {
			return err
		}
	}
	return nil
}

// disown removes an object's reference to an owner.
func (s *Server) disown(key store.Key, owner types.UID) error {
	return s.mutate(key, func(obj kind.Object) {
		kept := slices.DeleteFunc(obj.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == owner })
		if len(kept) == 0 {
			kept = nil
		}
		obj.SetOwnerReferences(kept)
	})
}

// collect deletes an object as a controller would. With no policy, its finalizers choose.
func (s *Server) collect(key store.Key, policy metav1.DeletionPropagation) error {
	obj := s.store.Get(key)
	if obj == nil || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if policy == "" {
		policy = policyOf(obj)
	}
	if marked := markDeleted(key, obj, policy); s.held(marked) {
		return s.commit(key, marked)
	}
	s.store.Remove(key)
	return nil
}

package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/rollout"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// Finish gives the live object that obj names the status of an outcome.
func (s *Server) Finish(obj runtime.Object, outcome rollout.Outcome) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	named, err := s.identify(obj)
	if err != nil {
		return fmt.Errorf("setting an object %s: %w", outcome, err)
	}
	k, err := s.servedKind(named)
	if err == nil {
		key := store.Key{Resource: k.Storage(), Name: named.GetName()}
		if k.Is(kind.Namespaced) {
			key.Namespace = cmp.Or(named.GetNamespace(), metav1.NamespaceDefault)
		}
		err = untilNotRaced(func() error { return s.finish(k, key, outcome) })
	}
	if err != nil {
		return fmt.Errorf("setting %s %q %s: %w", named.GetKind(), named.GetName(), outcome, err)
	}
	return s.settle()
}

func (s *Server) finish(k *kind.Kind, key store.Key, outcome rollout.Outcome) error {
	c := s.internalCall(k, key, controllerManager)
	if k.Is(kind.HasStatus) {
		c.Subresource = "status"
	}
	_, err := c.update(false, func(live kind.Object) (kind.Object, error) {
		obj, err := withOutcome(k, live, outcome, live.GetGeneration())
		if err != nil {
			return nil, err
		}
		// Without a status subresource this very write moves the generation, and the status must observe that.
		if movesGeneration := k.Is(kind.Custom) && !k.Is(kind.HasStatus) && k.Rules.Changed(obj, live); movesGeneration {
			if obj, err = withOutcome(k, live, outcome, live.GetGeneration()+1); err != nil {
				return nil, err
			}
		}
		return c.track(live, obj)
	})
	return err
}

// withOutcome returns a copy of live whose status reports the outcome of a generation.
func withOutcome(k *kind.Kind, live kind.Object, outcome rollout.Outcome, generation int64) (kind.Object, error) {
	obj := kind.Copy(live)
	obj.SetGeneration(generation)
	if err := rollout.Finish(obj, outcome); err != nil {
		return nil, err
	}
	// Decoding prunes and defaults the status, as it would a controller's.
	data, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	if obj, _, err = k.Format.Decode(data); err != nil {
		return nil, err
	}
	if u, ok := obj.(*unstructured.Unstructured); ok && kind.Lookup(u.Object, "status.conditions") == nil {
		return nil, errors.New("its schema has no status.conditions; write its status through Cluster.ConfigAs")
	}
	return obj, nil
}

// autoReady finishes the rollout that a change begins. A change that leaves the generation alone
// begins none, so a status that the test wrote stays.
func (s *Server) autoReady(change store.Change) error {
	obj := s.store.Get(change.Key)
	if obj == nil || change.New == nil || obj.GetDeletionTimestamp() != nil {
		return nil
	}
	k := s.kinds.byKind(obj.GetObjectKind().GroupVersionKind())
	if k == nil || !k.Is(kind.Workload) {
		return nil
	}
	sameSpec := change.Old != nil && change.Old.GetGeneration() == change.New.GetGeneration()
	seededStatus := change.Old == nil && s.seededStatus[obj.GetUID()]
	job, isJob := obj.(*batchv1.Job)
	// A suspended Job does not run, and one that has ended does not run again.
	idle := isJob && (*job.Spec.Suspend || job.Status.CompletionTime != nil || job.Status.Failed > 0)
	if sameSpec || seededStatus || idle {
		return nil
	}
	return s.finish(k, change.Key, rollout.Ready)
}

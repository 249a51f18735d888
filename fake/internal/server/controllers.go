package server

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// settle does at once what a cluster's controllers do soon after a write, so that a test never waits.
func (s *Server) settle() error {
	var errs []error
	for s.settled < s.store.Revision() {
		changes, _ := s.store.Since(s.settled)
		s.settled = s.store.Revision()
		for _, change := range changes {
			errs = append(errs, s.observe(change))
		}
		if len(s.terminating) == 0 {
			continue
		}
		for _, key := range s.store.Find(func(key store.Key, _ kind.Object) bool { return s.terminating[key] }) {
			errs = append(errs, s.finalize(key))
		}
	}
	return errors.Join(errs...)
}

// observe does what one change asks of the controllers.
func (s *Server) observe(change store.Change) error {
	delete(s.terminating, change.Key)
	if change.New != nil && change.New.GetDeletionTimestamp() != nil {
		s.terminating[change.Key] = true
	}
	if change.Key.Resource == kind.Definitions {
		if err := s.followDefinition(change); err != nil {
			return err
		}
	}
	if !s.Envtest {
		if err := s.collectAfter(change); err != nil {
			return err
		}
	}
	if s.AutoReady {
		return s.autoReady(change)
	}
	return nil
}

// finalize removes those of the cluster's own finalizers whose work is done.
func (s *Server) finalize(key store.Key) error {
	obj := s.store.Get(key)
	if obj == nil {
		return nil
	}
	if key.Resource == kind.Namespaces && !s.Envtest {
		if err := s.emptyNamespace(key); err != nil {
			return err
		}
	}
	for _, finalizer := range obj.GetFinalizers() {
		done, err := s.workOff(finalizer, obj)
		if err == nil && done {
			err = s.mutate(key, func(obj kind.Object) { dropFinalizer(obj, finalizer) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// workOff does what a finalizer waits for, if it is one of the cluster's own.
func (s *Server) workOff(finalizer string, obj kind.Object) (done bool, err error) {
	if s.Envtest && finalizer != apiextensionsv1.CustomResourceCleanupFinalizer {
		// The others belong to kube-controller-manager, which envtest does not run.
		return false, nil
	}
	switch finalizer {
	case metav1.FinalizerOrphanDependents:
		return true, s.orphanDependents(obj.GetUID())
	case metav1.FinalizerDeleteDependents:
		err := s.collectDependents(obj.GetUID(), metav1.DeletePropagationForeground)
		return !s.blocked(obj.GetUID()), err
	case apiextensionsv1.CustomResourceCleanupFinalizer:
		resource := schema.ParseGroupResource(obj.GetName())
		return s.deleteAll(func(key store.Key, _ kind.Object) bool { return key.Resource == resource })
	}
	return builtin.Released(s.store, finalizer, obj), nil
}

// emptyNamespace deletes what a terminating namespace holds, and lets it go once all that is gone.
func (s *Server) emptyNamespace(key store.Key) error {
	empty, err := s.deleteAll(func(other store.Key, _ kind.Object) bool { return other.Namespace == key.Name })
	if err != nil || !empty {
		return err
	}
	return s.mutate(key, func(obj kind.Object) {
		spec := &obj.(*corev1.Namespace).Spec
		spec.Finalizers = slices.DeleteFunc(spec.Finalizers, func(name corev1.FinalizerName) bool {
			return name == corev1.FinalizerKubernetes
		})
	})
}

// deleteAll deletes what matches, and reports whether it is all gone.
func (s *Server) deleteAll(match func(store.Key, kind.Object) bool) (bool, error) {
	for _, key := range s.store.Find(match) {
		if err := s.collect(key, ""); err != nil {
			return false, err
		}
	}
	return len(s.store.Find(match)) == 0, nil
}

// mutate changes a stored object, if it is still there, without the checks that a client meets.
func (s *Server) mutate(key store.Key, change func(kind.Object)) error {
	return untilNotRaced(func() error {
		obj := s.store.Get(key)
		if obj == nil {
			return nil
		}
		changed := kind.Copy(obj)
		change(changed)
		// The version in which it is stored may not be served, and then managedFields stay as they are.
		if k := s.kinds.byKind(obj.GetObjectKind().GroupVersionKind()); k != nil {
			var err error
			if changed, err = s.internalCall(k, key, controllerManager).track(obj, changed); err != nil {
				return err
			}
		}
		if s.store.Get(key) != obj {
			return errRaced
		}
		return s.commit(key, changed)
	})
}

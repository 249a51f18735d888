package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

var metadataPath = field.NewPath("metadata")

// track records in managedFields what a write other than an apply changes.
func (c *call) track(live, obj kind.Object) (kind.Object, error) {
	manager, err := c.view().Manager(c.Subresource)
	if err != nil {
		return nil, err
	}
	if live == nil {
		live = c.view().Format.New()
	}
	if tracked, err := manager.Update(live, obj, c.Manager); err == nil {
		return tracked.(kind.Object), nil
	}
	// A real server lets the write through, and loses every entry.
	obj.SetManagedFields(nil)
	return obj, nil
}

// keepTimesOfNoOp undoes new times in managedFields when nothing else differs.
func keepTimesOfNoOp(obj, live kind.Object) {
	entries, before := slices.Clone(obj.GetManagedFields()), live.GetManagedFields()
	if len(entries) != len(before) || len(entries) == 0 {
		return
	}
	for i := range entries {
		entries[i].Time = before[i].Time
	}
	undone := kind.Copy(obj)
	undone.SetManagedFields(entries)
	equal := equality.Semantic.DeepEqual
	if _, ok := obj.(*unstructured.Unstructured); ok {
		// Here an empty map differs from none.
		equal = reflect.DeepEqual
	}
	if equal(undone, live) {
		obj.SetManagedFields(entries)
	}
}

// rules returns those that hold at the call's path.
func (c *call) rules() kind.Rules {
	rules := c.kind.Rules
	if extra := c.kind.ExtraNamed(c.Subresource); extra != nil {
		edit := extra.Rules
		edit.Name = rules.Name
		return edit
	}
	if c.Subresource != "status" {
		return rules
	}
	status := kind.Rules{Name: rules.Name, Prepare: rules.PrepareStatus, Validate: rules.ValidateStatus}
	if c.kind.Is(kind.Workload) && !c.Envtest {
		// A test may write just the part of a status that its code reads.
		status.Validate = nil
	}
	return status
}

// applyRules runs the kind's rules, and then asks the validating webhooks. old is nil on a create.
func (c *call) applyRules(obj, old kind.Object) error {
	rules, cluster := c.rules(), kind.Cluster{Objects: c.store, Envtest: c.Envtest, DryRun: c.DryRun, User: c.user}
	revision := c.store.Revision()
	c.dropDuplicateOwners(obj)
	if err := c.policy().CheckGrant(c.user, obj, old); err != nil {
		return err
	}
	if rules.Prepare != nil {
		if err := rules.Prepare(cluster, obj, old); err != nil {
			return err
		}
	}
	if rules.Changed != nil && old == nil {
		obj.SetGeneration(1)
	} else if rules.Changed != nil && rules.Changed(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	if err := c.validate(rules, obj, old); err != nil {
		return err
	}
	if rules.Warn != nil {
		c.warn(rules.Warn(obj, old)...)
	}
	if err := c.policy().CheckSigner(c.user, c.Subresource, obj, old); err != nil {
		return err
	}
	if rules.Admit != nil {
		if err := rules.Admit(cluster, obj, old); err != nil {
			return err
		}
	}
	if err := c.askValidatorsOfWrite(obj, old); err != nil || !c.kind.Is(kind.Allocates) {
		return err
	}
	return c.checkPoolNotRaced(revision)
}

func (c *call) validate(rules kind.Rules, obj, old kind.Object) error {
	faults := apivalidation.ValidateObjectMetaAccessor(obj, c.kind.Is(kind.Namespaced), rules.Name, metadataPath)
	if _, loose := obj.(*unstructured.Unstructured); !loose {
		faults = append(faults, validateFinalizerNames(obj)...)
	}
	if old != nil {
		faults = append(faults, apivalidation.ValidateObjectMetaAccessorUpdate(obj, old, metadataPath)...)
	}
	if rules.Validate != nil {
		faults = append(faults, rules.Validate(obj, old)...)
	}
	if len(faults) > 0 {
		return apierrors.NewInvalid(obj.GetObjectKind().GroupVersionKind().GroupKind(), obj.GetName(), faults)
	}
	return nil
}

func validateFinalizerNames(obj kind.Object) (faults field.ErrorList) {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	for i, name := range obj.GetFinalizers() {
		if !strings.Contains(name, "/") && !slices.Contains(standard, name) {
			faults = append(faults, field.Invalid(metadataPath.Child("finalizers").Index(i), name,
				"name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return faults
}

func (c *call) dropDuplicateOwners(obj kind.Object) {
	var kept []metav1.OwnerReference
	var dropped []string
	for _, owner := range obj.GetOwnerReferences() {
		if slices.ContainsFunc(kept, func(other metav1.OwnerReference) bool { return reflect.DeepEqual(owner, other) }) {
			dropped = append(dropped, string(owner.UID))
		} else {
			kept = append(kept, owner)
		}
	}
	if len(dropped) > 0 {
		obj.SetOwnerReferences(kept)
		c.warn(fmt.Sprintf(".metadata.ownerReferences contains duplicate entries; API server dedups owner references in 1.20+, "+
			"and may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: %s",
			strings.Join(dropped, ", ")))
	}
}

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

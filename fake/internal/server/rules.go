package server

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var metadataPath = field.NewPath("metadata")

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
	// A custom resource gets only a warning for such a name.
	if _, isUnstructured := obj.(*unstructured.Unstructured); !isUnstructured {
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
	for i, name := range obj.GetFinalizers() {
		if !kind.IsQualifiedFinalizer(name) {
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

package server

import (
	"net/http"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// edit gives the object that a request asks for, with its managedFields. live is nil if there is none.
type edit func(live kind.Object) (kind.Object, error)

func (c *call) put() (reply, error) {
	var options metav1.UpdateOptions
	obj, err := c.sentObject(&options, func() error {
		return invalidOptions("UpdateOptions", metav1validation.ValidateUpdateOptions(&options))
	})
	if err != nil {
		return reply{}, err
	}
	return c.update(c.kind.Is(kind.CreateOnUpdate), func(live kind.Object) (kind.Object, error) {
		if err := c.checkUID(obj.GetUID(), live); err != nil {
			return nil, err
		}
		return c.track(live, obj)
	})
}

func (c *call) checkUID(want types.UID, live kind.Object) error {
	var have types.UID
	if live != nil {
		have = live.GetUID()
	}
	if want == "" || want == have {
		return nil
	}
	return c.conflict("Precondition failed: UID in precondition: %s, UID in object meta: %s", want, have)
}

// update is the path that PUT and every kind of patch share.
// See Store.Update in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
func (c *call) update(mayCreate bool, change edit) (reply, error) {
	live, err := c.live()
	if apierrors.IsNotFound(err) && mayCreate && c.Subresource == "" {
		return c.createByUpdate(change)
	}
	if err != nil {
		return reply{}, err
	}
	change = c.mutated(change)
	if c.Subresource == "scale" {
		change = c.throughScale(change)
	}
	obj, err := change(kind.Copy(live))
	if err != nil {
		return reply{}, err
	}
	keepTimesOfNoOp(obj, live)
	if err := c.checkVersion(obj, live); err != nil {
		return reply{}, err
	}
	if obj, err = c.prepareUpdate(obj, live); err != nil {
		return reply{}, err
	}
	if obj, err = c.save(obj); err != nil {
		return reply{}, err
	}
	return c.show(http.StatusOK, obj)
}

// mutated adds to an edit what the mutating webhooks change, which no field manager comes to own.
func (c *call) mutated(change edit) edit {
	return func(live kind.Object) (kind.Object, error) {
		old := kind.Copy(live)
		obj, err := change(live)
		if err != nil {
			return nil, err
		}
		return c.askMutators(admissionv1.Update, obj, old)
	}
}

// createByUpdate serves a PUT or an apply of an absent object, which also needs the permission to create.
func (c *call) createByUpdate(change edit) (reply, error) {
	create := c.action()
	create.Verb = "create"
	if err := c.policy().Check(c.user, create); err != nil {
		return reply{}, err
	}
	obj, err := change(nil)
	if err != nil {
		return reply{}, err
	}
	wipeSystemFields(obj)
	if !c.DryRun {
		obj.SetResourceVersion("")
	}
	if obj, err = c.prepareNew(obj); err != nil {
		return reply{}, err
	}
	return c.insert(obj)
}

// checkVersion refuses a stale resourceVersion. Most kinds take none to mean the live one.
func (c *call) checkVersion(obj, live kind.Object) error {
	version := obj.GetResourceVersion()
	if version == "" || version == "0" {
		if c.kind.Is(kind.NeedsVersion) {
			return apierrors.NewInvalid(schema.GroupKind{Group: c.kind.GVK.Group, Kind: c.kind.Plural}, c.Name, field.ErrorList{
				field.Invalid(metadataPath.Child("resourceVersion"), 0, "must be specified for an update"),
			})
		}
		obj.SetResourceVersion(live.GetResourceVersion())
		return nil
	}
	if _, err := strconv.ParseUint(version, 10, 64); err != nil {
		return err
	}
	if version != live.GetResourceVersion() {
		return c.conflict("the object has been modified; please apply your changes to the latest version and try again")
	}
	return nil
}

// prepareUpdate puts back what the request may not change, and validates the rest.
func (c *call) prepareUpdate(obj, live kind.Object) (kind.Object, error) {
	if c.Subresource == "status" {
		obj = c.onlyStatus(obj, live)
	} else if c.kind.Is(kind.HasStatus) && c.kind.ExtraNamed(c.Subresource) == nil {
		kind.CopyField("status", obj, live)
	}
	if ns, ok := obj.(*corev1.Namespace); ok && c.Subresource != "finalize" {
		kind.CopyField("spec", ns, live)
	}
	obj.SetGeneration(live.GetGeneration())
	obj.SetCreationTimestamp(live.GetCreationTimestamp())
	if obj.GetUID() == "" {
		obj.SetUID(live.GetUID())
	}
	if live.GetDeletionTimestamp() != nil {
		obj.SetDeletionTimestamp(live.GetDeletionTimestamp())
	}
	if obj.GetDeletionGracePeriodSeconds() == nil {
		obj.SetDeletionGracePeriodSeconds(live.GetDeletionGracePeriodSeconds())
	}
	return obj, c.applyRules(obj, live)
}

// onlyStatus undoes what a write to /status cannot change. Built-in kinds let most metadata through.
func (c *call) onlyStatus(obj, live kind.Object) kind.Object {
	if _, ok := obj.(*unstructured.Unstructured); ok {
		result := kind.Copy(live)
		kind.CopyField("status", result, obj)
		result.SetManagedFields(obj.GetManagedFields())
		return result
	}
	for _, path := range c.kind.StatusResets {
		switch path {
		case "spec":
			kind.CopyField("spec", obj, live)
		case "metadata.labels":
			obj.SetLabels(live.GetLabels())
		case "metadata.ownerReferences":
			obj.SetOwnerReferences(live.GetOwnerReferences())
		}
	}
	return obj
}

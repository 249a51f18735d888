package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

func (c *call) post() (reply, error) {
	var options metav1.CreateOptions
	obj, err := c.sentObject(&options, func() error {
		return invalidOptions("CreateOptions", metav1validation.ValidateCreateOptions(&options))
	})
	if err != nil {
		return reply{}, err
	}
	// A command, such as a Binding, keeps its uid, which is a precondition on the object that it names.
	if !c.view().Is(kind.Command) {
		wipeSystemFields(obj)
	}
	if obj, err = c.track(nil, obj); err != nil {
		return reply{}, err
	}
	if c.view().Is(kind.Command) {
		return c.command(obj)
	}
	if obj, err = c.prepareNew(obj); err != nil {
		return reply{}, err
	}
	if version := obj.GetResourceVersion(); version != "" && version != "0" && !c.DryRun {
		return reply{}, errors.New("resourceVersion should not be set on objects to be created")
	}
	return c.insert(obj)
}

func wipeSystemFields(obj kind.Object) {
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetSelfLink("")
}

// prepareNew admits, completes and validates an object that is to be created.
func (c *call) prepareNew(obj kind.Object) (kind.Object, error) {
	if err := c.admitNew(obj); err != nil {
		return nil, err
	}
	obj, err := c.askMutators(admissionv1.Create, obj, nil)
	if err != nil {
		return nil, err
	}
	if obj.GetUID() == "" {
		obj.SetUID(uuid.NewUUID())
	}
	obj.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	if prefix := obj.GetGenerateName(); prefix != "" && obj.GetName() == "" {
		c.generateName(obj, prefix)
	}
	c.Name = obj.GetName()
	if c.kind.Is(kind.HasStatus) && !c.kind.Is(kind.CreatesStatus) {
		kind.CopyField("status", obj, c.kind.Format.New())
	}
	return obj, c.applyRules(obj, nil)
}

// generateName gives obj a free name, which is short enough for a DNS label.
func (c *call) generateName(obj kind.Object, prefix string) {
	const longest, random = 63, 5
	for taken := true; taken; taken = c.store.Get(store.KeyOf(c.kind.Storage(), obj)) != nil {
		obj.SetName(prefix[:min(len(prefix), longest-random)] + rand.String(random))
	}
}

// admitNew refuses an object whose namespace or definition is missing or on its way out.
// See Lifecycle.Admit in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/namespace/lifecycle/admission.go
func (c *call) admitNew(obj kind.Object) error {
	definition := c.store.Get(store.Key{Resource: kind.Definitions, Name: c.kind.Resource().String()})
	if definition != nil && definition.GetDeletionTimestamp() != nil {
		return apierrors.NewForbidden(c.kind.Resource(), obj.GetName(),
			errors.New("create not allowed while custom resource definition is terminating"))
	}
	if err := c.needNamespace(); err != nil || c.Namespace == "" {
		return err
	}
	if c.store.Get(namespaceKey(c.Namespace)).GetDeletionTimestamp() == nil {
		return nil
	}
	err := apierrors.NewForbidden(c.kind.Resource(), cmp.Or(obj.GetName(), obj.GetGenerateName()),
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", c.Namespace))
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace",
		Message: fmt.Sprintf("namespace %s is being terminated", c.Namespace),
	}}
	return err
}

func (c *call) needNamespace() error {
	if c.Namespace != "" && c.store.Get(namespaceKey(c.Namespace)) == nil {
		return apierrors.NewNotFound(kind.Namespaces, c.Namespace)
	}
	return nil
}

func namespaceKey(name string) store.Key { return store.Key{Resource: kind.Namespaces, Name: name} }

// insert stores a prepared object under a name that must be free.
func (c *call) insert(obj kind.Object) (reply, error) {
	if other := c.store.Get(c.key()); other != nil {
		err := apierrors.NewAlreadyExists(c.kind.Resource(), c.Name)
		if other.GetDeletionTimestamp() != nil {
			err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
		}
		return reply{}, err
	}
	saved, err := c.save(obj)
	if err != nil {
		return reply{}, err
	}
	return c.show(http.StatusCreated, saved)
}

package server

import (
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/custom"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

type definition = apiextensionsv1.CustomResourceDefinition

var definitionKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// followDefinition serves what a changed CRD defines.
func (s *Server) followDefinition(change store.Change) error {
	crd, _ := change.New.(*definition)
	old, _ := change.Old.(*definition)
	if crd != nil && old != nil && crd.Generation == old.Generation {
		return nil
	}
	if err := s.establish(change.Key); err != nil || old == nil {
		return err
	}
	// The change may have freed a name that another CRD waits for.
	for _, other := range s.siblings(old) {
		if !reflect.DeepEqual(other.Spec.Names, other.Status.AcceptedNames) {
			if err := s.establish(store.KeyOf(kind.Definitions, other)); err != nil {
				return err
			}
		}
	}
	return nil
}

// siblings returns the other CRDs of a CRD's group.
func (s *Server) siblings(crd *definition) (others []*definition) {
	for _, obj := range s.store.All(kind.Definitions) {
		if other := obj.(*definition); other.Spec.Group == crd.Spec.Group && other.Name != crd.Name {
			others = append(others, other)
		}
	}
	return others
}

// establish writes the status of a stored CRD, and serves its kinds if its names are free.
func (s *Server) establish(key store.Key) error {
	stored, exists := s.store.Get(key).(*definition)
	if !exists {
		s.kinds.define(key.Name, nil)
		return nil
	}
	crd := stored.DeepCopy()
	custom.Establish(crd, s.siblings(crd))
	if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		kinds, err := custom.Kinds(crd, s.converter(crd.Spec.Conversion))
		if err != nil {
			return err
		}
		s.kinds.define(key.Name, kinds)
	}
	if reflect.DeepEqual(crd.Status, stored.Status) {
		return nil
	}
	c := s.internalCall(s.kinds.byKind(definitionKind), key, apiServer)
	c.Subresource, c.seen = "status", stored
	tracked, err := c.track(stored, crd)
	if err == nil {
		_, err = c.save(tracked)
	}
	return err
}

func (s *Server) converter(conversion *apiextensionsv1.CustomResourceConversion) custom.Converter {
	if conversion.Strategy != apiextensionsv1.WebhookConverter {
		return nil
	}
	return func(obj *unstructured.Unstructured, to schema.GroupVersion) (*unstructured.Unstructured, error) {
		return s.webhooks.Convert(conversion.Webhook, obj, to)
	}
}

// markTerminating makes a deleted CRD wait for its objects to go.
func markTerminating(crd *definition) {
	crd.Finalizers = append(crd.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
	apihelpers.SetCRDCondition(crd, apiextensionsv1.CustomResourceDefinitionCondition{
		Type: apiextensionsv1.Terminating, Status: apiextensionsv1.ConditionTrue, Reason: "InstanceDeletionPending",
		Message: "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
	})
}

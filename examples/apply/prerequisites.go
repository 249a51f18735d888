package main

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/reconcile"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// rank puts first the objects that others need.
func rank(obj *unstructured.Unstructured) int {
	if kind := obj.GroupVersionKind().GroupKind(); kind == namespaceKind || kind == crdKind {
		return 0
	}
	return 1
}

// prerequisites are the Namespaces that a run has created and the kinds that its CRDs define, or in a
// plan those that it would.
type prerequisites struct {
	namespaces map[string]bool
	kinds      map[schema.GroupVersionKind]definition
}

type definition struct {
	namespaced bool
	action     reconcile.Action // of the CRD
}

func newPrerequisites() prerequisites {
	return prerequisites{map[string]bool{}, map[schema.GroupVersionKind]definition{}}
}

func (p prerequisites) note(obj *unstructured.Unstructured, action reconcile.Action) {
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == namespaceKind && action == reconcile.Created:
		p.namespaces[obj.GetName()] = true
	case kind == crdKind && action != reconcile.Skipped:
		scope, _, _ := unstructured.NestedString(obj.Object, "spec", "scope")
		for _, served := range servedKinds(obj.Object) {
			p.kinds[served] = definition{namespaced: scope == "Namespaced", action: action}
		}
	}
}

func servedKinds(crd map[string]any) []schema.GroupVersionKind {
	group, _, _ := unstructured.NestedString(crd, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd, "spec", "names", "kind")
	field, _, _ := unstructured.NestedFieldNoCopy(crd, "spec", "versions")
	versions, _ := field.([]any)
	var kinds []schema.GroupVersionKind
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: name, Kind: kind})
		}
	}
	return kinds
}

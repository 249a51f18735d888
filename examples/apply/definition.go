package main

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The server refuses an object until its Namespace and its CRD exist.
var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// definition is what a CRD of the input says of one version of its kind.
type definition struct {
	scope meta.RESTScope
	// isNew is true if this run creates the CRD, so that no object of the kind exists.
	isNew bool
}

// definitionsIn returns the served versions of a CRD that the server has accepted.
func definitionsIn(crd *unstructured.Unstructured, isNew bool) map[schema.GroupVersionKind]definition {
	spec := func(keys ...string) string {
		value, _, _ := unstructured.NestedString(crd.Object, append([]string{"spec"}, keys...)...)
		return value
	}
	scope := meta.RESTScopeRoot
	if spec("scope") == "Namespaced" {
		scope = meta.RESTScopeNamespace
	}
	served := map[schema.GroupVersionKind]definition{}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			served[schema.GroupVersionKind{Group: spec("group"), Version: name, Kind: spec("names", "kind")}] = definition{scope, isNew}
		}
	}
	return served
}

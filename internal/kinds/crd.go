package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// DefinedBy returns the kind that a CRD defines.
func DefinedBy(crd map[string]any) schema.GroupKind {
	return schema.GroupKind{Group: jsonval.String(crd, "spec", "group"), Kind: jsonval.String(crd, "spec", "names", "kind")}
}

// ServedBy returns a CRD's kind in each version that it serves.
func ServedBy(crd map[string]any) (served []schema.GroupVersionKind) {
	versions, _ := jsonval.Get(crd, "spec", "versions").([]any)
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["served"] == true {
			served = append(served, DefinedBy(crd).WithVersion(jsonval.String(version, "name")))
		}
	}
	return served
}

// ListedAs returns the version and the resource in which to list a CRD's objects. The version is the
// stored one if that is served, since any other may need a conversion webhook. It is empty if none is.
func ListedAs(crd map[string]any) (kind schema.GroupVersionKind, resource string) {
	versions, _ := jsonval.Get(crd, "spec", "versions").([]any)
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["served"] == true && (kind.Empty() || version["storage"] == true) {
			kind = DefinedBy(crd).WithVersion(jsonval.String(version, "name"))
		}
	}
	return kind, jsonval.String(crd, "spec", "names", "plural")
}

// ReplicasField returns the field behind the scale subresource of one version of a CRD, or nil.
// See CustomResourceSubresourceScale in https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/apis/apiextensions/v1/types.go
func ReplicasField(crd map[string]any, version string) []string {
	versions, _ := jsonval.Get(crd, "spec", "versions").([]any)
	for _, item := range versions {
		served, _ := item.(map[string]any)
		if path := jsonval.String(served, "subresources", "scale", "specReplicasPath"); served["name"] == version && path != "" {
			return strings.Split(strings.TrimPrefix(path, "."), ".")
		}
	}
	return nil
}

package e2e

import (
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/jsonval"
)

var anything = Object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}

// CustomKind returns the CRD of a kind Widget, whose first version is the stored one.
func CustomKind(group string, versions ...string) Object {
	var served []any
	for i, name := range versions {
		served = append(served, Object{"name": name, "served": true, "storage": i == 0, "schema": Object{"openAPIV3Schema": anything}})
	}
	return Object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": Object{"name": "widgets." + group},
		"spec": Object{"group": group, "scope": "Namespaced", "names": Object{"kind": "Widget", "plural": "widgets"}, "versions": served},
	}
}

// Widget returns a blank object of a kind that CustomKind defines.
func (c *Cluster) Widget(apiVersion string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: Object{"apiVersion": apiVersion, "kind": "Widget", "metadata": Object{"name": "one", "namespace": c.Namespace}}}
}

// InstallKind installs a Widget with a schema in a group of its own, and returns a blank one.
func (c *Cluster) InstallKind(schema, version string) *unstructured.Unstructured {
	group := FreshName() + ".example"
	crd := CustomKind(group, version)
	require.NoError(c.T, PathOf("spec.versions[*].schema.openAPIV3Schema").Set(crd, Parse(c.T, schema)))
	c.Install(crd)
	return c.Widget(group + "/" + version)
}

// WithoutStatusSubresource creates an object of a new kind that has no schema and no /status.
func (c *Cluster) WithoutStatusSubresource() *unstructured.Unstructured {
	group := FreshName() + ".example"
	crd := CustomKind(group, "v1")
	jsonval.Get(crd, "spec", "versions").([]any)[0].(Object)["schema"] = Parse(c.T, "openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}")
	c.Install(crd)
	return c.Create(c.Widget(group+"/v1"), "user")
}

const reportSchema = `
type: object
properties:
  spec: {type: object, properties: {size: {type: integer}}}
  status:
    type: object
    properties:
      phase: {type: string}
      address: {type: string}
      conditions:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type]
          properties: {type: {type: string}, status: {type: string}, reason: {type: string}, lastTransitionTime: {type: string}}
`

// ReportingKind installs a kind with conditions, and returns a blank object of it.
func (c *Cluster) ReportingKind(hasSubresource bool) *unstructured.Unstructured {
	group := FreshName() + ".example"
	crd := CustomKind(group, "v1")
	version := jsonval.Get(crd, "spec", "versions").([]any)[0].(Object)
	version["schema"] = Object{"openAPIV3Schema": Parse(c.T, reportSchema)}
	if hasSubresource {
		version["subresources"] = Object{"status": Object{}}
	}
	c.Install(crd)
	return With(c.Widget(group+"/v1"), int64(1), "spec", "size")
}

// WithSpec returns a Widget of that name and spec.
func (c *Cluster) WithSpec(widget *unstructured.Unstructured, name, spec string) *unstructured.Unstructured {
	return With(With(widget, name, "metadata", "name"), Parse(c.T, spec), "spec")
}

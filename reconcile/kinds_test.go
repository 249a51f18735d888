package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

var anything = object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}

// customKind returns the CRD of a kind Widget, whose first version is the stored one.
func customKind(group string, versions ...string) object {
	var served []any
	for i, name := range versions {
		served = append(served, object{"name": name, "served": true, "storage": i == 0, "schema": object{"openAPIV3Schema": anything}})
	}
	return object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": object{"name": "widgets." + group},
		"spec": object{"group": group, "scope": "Namespaced", "names": object{"kind": "Widget", "plural": "widgets"}, "versions": served},
	}
}

func (c *cluster) widget(apiVersion string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{"apiVersion": apiVersion, "kind": "Widget", "metadata": object{"name": "one", "namespace": c.ns}}}
}

// installKind installs a Widget with a schema in a group of its own, and returns a blank one.
func (c *cluster) installKind(schema, version string) *unstructured.Unstructured {
	group := freshName() + ".example"
	crd := customKind(group, version)
	require.NoError(c.t, pathOf("spec.versions[*].schema.openAPIV3Schema").Set(crd, parse(c.t, schema)))
	c.install(crd)
	return c.widget(group + "/" + version)
}

func isEstablished(crd *unstructured.Unstructured) bool {
	return slices.Contains(pathOf(`status.conditions[type="Established"].status`).Get(crd.Object), "True")
}

// withMapper returns an Applier from New, with client-go's own mapper and no schemas.
func (c *cluster) withMapper(opts reconcile.Options) *applier {
	opts.FieldManager = manager
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(c.cfg)))
	a, err := reconcile.New(c.client, mapper, opts)
	require.NoError(c.t, err)
	return &applier{Applier: a, t: c.t}
}

func TestAKindThatIsInstalledLaterIsFound(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		for _, a := range []*applier{c.applier(reconcile.Options{}), c.withMapper(reconcile.Options{})} {
			group := freshName() + ".example"
			widget := c.widget(group + "/v1")
			err := a.refuses(widget, words("Widget", "install its CRD"))
			assert.True(t, meta.IsNoMatchError(err))
			assert.False(t, reconcile.IsTerminal(err))

			c.install(customKind(group, "v1"))
			// The server's list of all groups follows a moment after the group's own.
			require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), widget); return err == nil }, patience, tick)
		}
	})
}

func TestAFieldThatACRDGainsLaterIsAccepted(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		widget := c.installKind(`{type: object, properties: {old: {type: string}}}`, "v1")
		a := c.applier(s.options(reconcile.Options{}))
		a.must(reconcile.Created, s.mark(with(widget, "x", "old")))
		desired := s.mark(with(widget, "x", "new"))
		assert.False(t, reconcile.IsTerminal(a.refuses(desired, words("new", "upgrade"))), "the controller must try again")
		c.wants(widget, `old: x`)

		crd := &unstructured.Unstructured{Object: customKind(widget.GroupVersionKind().Group)}
		c.patch(crd, "admin", `[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/new, value: {type: string}}]`)
		require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), desired); return err == nil }, patience, tick)
		c.wants(widget, `{old: null, new: x}`)
	})
}

func TestCustomListsWithAndWithoutASchema(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		openAPI := discovery.NewDiscoveryClientForConfigOrDie(c.cfg).OpenAPIV3()
		for name, tc := range map[string]struct {
			opts  reconcile.Options
			warns bool
		}{
			"merge with OpenAPI": {reconcile.Options{DisableSSA: true, OpenAPI: openAPI}, false},
			"merge without":      {reconcile.Options{DisableSSA: true}, true},
			"ssa without":        {reconcile.Options{}, false},
		} {
			desired := c.manifest("Scaler", `spec: {triggers: [{name: cpu}], fallback: {replicas: 1}}`)
			c.withMapper(tc.opts).must(reconcile.Created, desired)
			c.patch(desired, "on-call", `[{op: add, path: /spec/triggers/-, value: {name: theirs}}]`)
			// Emptying a map makes even server-side apply write a merge.
			desired = c.edit(desired, `spec: {triggers: [{name: cpu, threshold: 1}], fallback: {}}`)
			result := c.withMapper(tc.opts).must(reconcile.Updated, desired)
			assert.Len(t, pathOf("spec.triggers[*]").Get(result.Object.Object), 2, "%s: managedFields show the key", name)
			assert.Equal(t, tc.warns, strings.Contains(fmt.Sprint(result.Warnings), "atomic"), name)
			c.withMapper(tc.opts).must(reconcile.Unchanged, desired)
		}
	})
}

func TestAFailedSchemaRequestIsNoReasonToOverwriteLists(t *testing.T) {
	c := onFake(t)
	desired := c.manifest("Scaler", `spec: {triggers: [{name: cpu}]}`)
	c.create(c.edit(desired, `spec: {triggers: [{name: theirs}]}`), "on-call")
	a := c.applier(reconcile.Options{DisableSSA: true})
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.HasPrefix(r.URL.Path, "/openapi") {
			return refusal(r, apierrors.NewServiceUnavailable("restarting")), nil
		}
		return server.RoundTrip(r)
	}
	assert.False(t, reconcile.IsTerminal(a.refuses(desired, words("OpenAPI"))))
	assert.Empty(t, a.writes())
}

func TestNullIsAValueWhereTheSchemaSaysSo(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		widget := c.installKind(`{type: object, properties: {maybe: {type: string, nullable: true, default: x}, plain: {type: string, default: x}}}`, "v1")
		a := c.applier(s.options(reconcile.Options{}))
		a.must(reconcile.Created, s.mark(with(with(widget, "y", "maybe"), "y", "plain")))
		desired := s.mark(with(with(widget, nil, "maybe"), nil, "plain"))
		live := a.must(reconcile.Updated, desired).Object
		assert.Equal(t, object{"maybe": nil, "plain": "x"}, jsonval.Without(live.Object, "apiVersion", "kind", "metadata"))
		c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, desired)
	})
}

func TestAScalableCustomResourceKeepsItsReplicas(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		group := freshName() + ".example"
		crd := customKind(group, "v1")
		require.NoError(t, pathOf("spec.versions[0].subresources.scale").Set(crd, object{"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}))
		c.install(crd)
		widget := s.mark(c.widget(group + "/v1"))
		for _, a := range []*applier{c.applier(s.options(reconcile.Options{})), c.withMapper(s.options(reconcile.Options{}))} {
			widget.SetName(freshName())
			first := with(widget, object{"replicas": int64(5), "image": "a"}, "spec")
			require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), first); return err == nil }, patience, tick)
			a.must(reconcile.Updated, with(widget, object{"image": "b"}, "spec"))
			c.wants(widget, `spec: {replicas: 5, image: b}`)
		}
	})
}

func TestEntriesOfARemovedVersionAreRepaired(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		group := freshName() + ".example"
		crd := &unstructured.Unstructured{Object: customKind(group, "v1", "v1beta1")}
		c.install(crd.Object)
		old, widget := c.widget(group+"/v1beta1"), c.widget(group+"/v1")
		a := c.applier(s.options(reconcile.Options{}))
		a.must(reconcile.Created, s.mark(with(old, object{"a": "1", "dropped": "1"}, "spec")))
		c.patch(old, "on-call", `metadata: {finalizers: [scenarios.example/theirs]}`)
		c.patch(crd, "admin", `[{op: remove, path: /spec/versions/1}]`)
		require.Eventually(t, func() bool {
			_, err := c.endpoint(widget).Apply(t.Context(), "one", widget, metav1.ApplyOptions{FieldManager: "probe", DryRun: []string{metav1.DryRunAll}})
			return apierrors.IsInternalError(err)
		}, patience, tick, "the server refuses every apply")

		_, err := a.Delete(t.Context(), old)
		require.True(t, meta.IsNoMatchError(err), "the object is not absent: %v", err)

		desired := s.mark(with(widget, object{"a": "2"}, "spec"))
		planned, err := a.Plan(t.Context(), desired)
		require.NoError(t, err)
		result := a.must(reconcile.Updated, desired)
		assert.Equal(t, planned.Changes, result.Changes)
		c.wants(widget, `spec: {a: "2", dropped: null}`)
		var managers []string
		for _, entry := range result.Object.GetManagedFields() {
			assert.Equal(t, group+"/v1", entry.APIVersion)
			managers = append(managers, entry.Manager)
		}
		assert.Contains(t, managers, "on-call")
		c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, desired)
	})
}

func TestABrokenGroupStopsNoOther(t *testing.T) {
	c := onReal(t)
	a := c.applier(reconcile.Options{DisableSSA: true})
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.URL.Path == "/apis" || strings.Contains(r.URL.Path, "apis/batch") {
			return refusal(r, apierrors.NewServiceUnavailable("the service is down")), nil
		}
		return server.RoundTrip(r)
	}
	assert.True(t, apierrors.IsServiceUnavailable(a.refuses(c.manifest("Job", `{}`), words("batch/v1"))))
	a.must(reconcile.Created, c.manifest("Deployment", `{}`))
	a.must(reconcile.Created, c.manifest("Scaler", `{}`))
}

func TestAConflictInAnotherVersionIsSeen(t *testing.T) {
	c := onReal(t)
	for _, s := range strategies {
		hpa := &unstructured.Unstructured{Object: parse(t, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`)}
		hpa.SetNamespace(c.ns)
		hpa.SetName(freshName())
		a := c.applier(s.options(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}}))
		a.must(reconcile.Created, s.mark(hpa))
		c.patch(with(hpa, "autoscaling/v1", "apiVersion"), "on-call", `spec: {targetCPUUtilizationPercentage: 90}`)
		_ = a.refuses(s.mark(hpa), words("targetCPUUtilizationPercentage", "on-call"))
	}
}

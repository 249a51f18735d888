package apply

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

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func isEstablished(crd *unstructured.Unstructured) bool {
	return slices.Contains(e2e.PathOf(`status.conditions[type="Established"].status`).Get(crd.Object), "True")
}

func TestAKindThatIsInstalledLaterIsFound(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		for _, a := range []*e2e.Applier{c.Applier(reconcile.Options{}), c.WithMapper(reconcile.Options{})} {
			group := e2e.FreshName() + ".example"
			widget := c.Widget(group + "/v1")
			err := a.Refuses(widget, e2e.Words("Widget", "install its CRD"))
			assert.True(t, meta.IsNoMatchError(err))
			assert.False(t, reconcile.IsTerminal(err))

			c.Install(e2e.CustomKind(group, "v1"))
			// The server's list of all groups follows a moment after the group's own.
			require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), widget); return err == nil }, e2e.Patience, e2e.Tick)
		}
	})
}

func TestAFieldThatACRDGainsLaterIsAccepted(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		widget := c.InstallKind(`{type: object, properties: {old: {type: string}}}`, "v1")
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Must(reconcile.Created, s.Mark(e2e.With(widget, "x", "old")))
		desired := s.Mark(e2e.With(widget, "x", "new"))
		assert.False(t, reconcile.IsTerminal(a.Refuses(desired, e2e.Words("new", "upgrade"))), "the controller must try again")
		c.Wants(widget, `old: x`)

		crd := &unstructured.Unstructured{Object: e2e.CustomKind(widget.GroupVersionKind().Group)}
		c.Patch(crd, "admin", `[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/new, value: {type: string}}]`)
		require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), desired); return err == nil }, e2e.Patience, e2e.Tick)
		c.Wants(widget, `{old: null, new: x}`)
	})
}

func TestCustomListsWithAndWithoutASchema(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		openAPI := discovery.NewDiscoveryClientForConfigOrDie(c.Config).OpenAPIV3()
		for name, tc := range map[string]struct {
			opts  reconcile.Options
			warns bool
		}{
			"merge with OpenAPI": {reconcile.Options{DisableSSA: true, OpenAPI: openAPI}, false},
			"merge without":      {reconcile.Options{DisableSSA: true}, true},
			"ssa without":        {reconcile.Options{}, false},
		} {
			desired := c.Manifest("Scaler", `spec: {triggers: [{name: cpu}], fallback: {replicas: 1}}`)
			c.WithMapper(tc.opts).Must(reconcile.Created, desired)
			c.Patch(desired, "on-call", `[{op: add, path: /spec/triggers/-, value: {name: theirs}}]`)
			// Emptying a map makes even server-side apply write a merge.
			desired = c.Edit(desired, `spec: {triggers: [{name: cpu, threshold: 1}], fallback: {}}`)
			result := c.WithMapper(tc.opts).Must(reconcile.Updated, desired)
			assert.Len(t, e2e.PathOf("spec.triggers[*]").Get(result.Object.Object), 2, "%s: managedFields show the key", name)
			assert.Equal(t, tc.warns, strings.Contains(fmt.Sprint(result.Warnings), "atomic"), name)
			c.WithMapper(tc.opts).Must(reconcile.Unchanged, desired)
		}
	})
}

func TestAFailedSchemaRequestIsNoReasonToOverwriteLists(t *testing.T) {
	c := e2e.OnFake(t)
	desired := c.Manifest("Scaler", `spec: {triggers: [{name: cpu}]}`)
	c.Create(c.Edit(desired, `spec: {triggers: [{name: theirs}]}`), "on-call")
	a := c.Applier(reconcile.Options{DisableSSA: true})
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.HasPrefix(r.URL.Path, "/openapi") {
			return e2e.Refusal(r, apierrors.NewServiceUnavailable("restarting")), nil
		}
		return server.RoundTrip(r)
	}
	assert.False(t, reconcile.IsTerminal(a.Refuses(desired, e2e.Words("OpenAPI"))))
	assert.Empty(t, a.Writes())
}

func TestNullIsAValueWhereTheSchemaSaysSo(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		widget := c.InstallKind(`{type: object, properties: {maybe: {type: string, nullable: true, default: x}, plain: {type: string, default: x}}}`, "v1")
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Must(reconcile.Created, s.Mark(e2e.With(e2e.With(widget, "y", "maybe"), "y", "plain")))
		desired := s.Mark(e2e.With(e2e.With(widget, nil, "maybe"), nil, "plain"))
		live := a.Must(reconcile.Updated, desired).Object
		assert.Equal(t, e2e.Object{"maybe": nil, "plain": "x"}, jsonval.Without(live.Object, "apiVersion", "kind", "metadata"))
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, desired)
	})
}

func TestAScalableCustomResourceKeepsItsReplicas(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		group := e2e.FreshName() + ".example"
		crd := e2e.CustomKind(group, "v1")
		require.NoError(t, e2e.PathOf("spec.versions[0].subresources.scale").Set(crd, e2e.Object{"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}))
		c.Install(crd)
		widget := s.Mark(c.Widget(group + "/v1"))
		for _, a := range []*e2e.Applier{c.Applier(s.Options(reconcile.Options{})), c.WithMapper(s.Options(reconcile.Options{}))} {
			widget.SetName(e2e.FreshName())
			first := e2e.With(widget, e2e.Object{"replicas": int64(5), "image": "a"}, "spec")
			require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), first); return err == nil }, e2e.Patience, e2e.Tick)
			a.Must(reconcile.Updated, e2e.With(widget, e2e.Object{"image": "b"}, "spec"))
			c.Wants(widget, `spec: {replicas: 5, image: b}`)
		}
	})
}

func TestEntriesOfARemovedVersionAreRepaired(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		group := e2e.FreshName() + ".example"
		crd := &unstructured.Unstructured{Object: e2e.CustomKind(group, "v1", "v1beta1")}
		c.Install(crd.Object)
		old, widget := c.Widget(group+"/v1beta1"), c.Widget(group+"/v1")
		a := c.Applier(s.Options(reconcile.Options{}))
		a.Must(reconcile.Created, s.Mark(e2e.With(old, e2e.Object{"a": "1", "dropped": "1"}, "spec")))
		c.Patch(old, "on-call", `metadata: {finalizers: [scenarios.example/theirs]}`)
		c.Patch(crd, "admin", `[{op: remove, path: /spec/versions/1}]`)
		require.Eventually(t, func() bool {
			_, err := c.Endpoint(widget).Apply(t.Context(), "one", widget, metav1.ApplyOptions{FieldManager: "probe", DryRun: []string{metav1.DryRunAll}})
			return apierrors.IsInternalError(err)
		}, e2e.Patience, e2e.Tick, "the server refuses every apply")

		_, err := a.Delete(t.Context(), old)
		require.True(t, meta.IsNoMatchError(err), "the object is not absent: %v", err)

		desired := s.Mark(e2e.With(widget, e2e.Object{"a": "2"}, "spec"))
		planned, err := a.Plan(t.Context(), desired)
		require.NoError(t, err)
		result := a.Must(reconcile.Updated, desired)
		assert.Equal(t, planned.Changes, result.Changes)
		c.Wants(widget, `spec: {a: "2", dropped: null}`)
		var managers []string
		for _, entry := range result.Object.GetManagedFields() {
			assert.Equal(t, group+"/v1", entry.APIVersion)
			managers = append(managers, entry.Manager)
		}
		assert.Contains(t, managers, "on-call")
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, desired)
	})
}

func TestABrokenGroupStopsNoOther(t *testing.T) {
	c := e2e.OnReal(t)
	a := c.Applier(reconcile.Options{DisableSSA: true})
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.URL.Path == "/apis" || strings.Contains(r.URL.Path, "apis/batch") {
			return e2e.Refusal(r, apierrors.NewServiceUnavailable("the service is down")), nil
		}
		return server.RoundTrip(r)
	}
	assert.True(t, apierrors.IsServiceUnavailable(a.Refuses(c.Manifest("Job", `{}`), e2e.Words("batch/v1"))))
	a.Must(reconcile.Created, c.Manifest("Deployment", `{}`))
	a.Must(reconcile.Created, c.Manifest("Scaler", `{}`))
}

func TestAConflictInAnotherVersionIsSeen(t *testing.T) {
	c := e2e.OnReal(t)
	for _, s := range e2e.Strategies {
		hpa := &unstructured.Unstructured{Object: e2e.Parse(t, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`)}
		hpa.SetNamespace(c.Namespace)
		hpa.SetName(e2e.FreshName())
		a := c.Applier(s.Options(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}}))
		a.Must(reconcile.Created, s.Mark(hpa))
		c.Patch(e2e.With(hpa, "autoscaling/v1", "apiVersion"), "on-call", `spec: {targetCPUUtilizationPercentage: 90}`)
		_ = a.Refuses(s.Mark(hpa), e2e.Words("targetCPUUtilizationPercentage", "on-call"))
	}
}

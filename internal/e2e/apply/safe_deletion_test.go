package apply

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func withClaims(whenDeleted, size string) string {
	return `
spec:
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: ` + whenDeleted + `, whenScaled: Delete}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}}}]`
}

func TestRecreateSparesAStatefulSetThatOwnsItsClaims(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, set := c.Applier(s.Options(reconcile.Options{})), c.Manifest("StatefulSet", withClaims("Delete", "1Gi"))
		a.Must(reconcile.Created, s.Mark(set))
		for _, wanted := range []string{"Delete", "Retain"} {
			err := survives(c, s, c.Edit(set, withClaims(wanted, "2Gi")), e2e.Words("whenDeleted", "eno.azure.io/recreate: keep-dependents"))
			require.ErrorAs(t, err, new(*reconcile.ImmutableError), "the live policy counts")
		}
		a.Must(reconcile.Updated, s.Mark(c.Edit(set, withClaims("Retain", "1Gi"))))
		a.Must(reconcile.Recreated, s.Mark(e2e.Recreatable(c.Edit(set, withClaims("Retain", "2Gi")))))
	})
}

func TestRecreateSparesNodesAndSnapshots(t *testing.T) {
	c := e2e.OnReal(t)
	node := c.InNamespace(`{apiVersion: v1, kind: Node, spec: {providerID: a}}`)
	node.SetNamespace("")
	objects := []*unstructured.Unstructured{node}
	for _, kind := range []string{"VolumeSnapshot", "VolumeSnapshotContent"} {
		plural := strings.ToLower(kind) + "s"
		c.Install(e2e.Parse(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: `+plural+`.snapshot.storage.k8s.io, annotations: {api-approved.kubernetes.io: "unapproved, for a test"}}
spec:
  group: snapshot.storage.k8s.io
  scope: Namespaced
  names: {kind: `+kind+`, plural: `+plural+`}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
        providerID: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}}}}}`))
		objects = append(objects, c.InNamespace(`{apiVersion: snapshot.storage.k8s.io/v1, kind: `+kind+`, spec: {providerID: a}}`))
	}
	for _, obj := range objects {
		c.Create(obj, "someone")
		changed, refused := e2e.With(obj, "b", "spec", "providerID"), e2e.Words("never deletes a "+obj.GetKind())
		for _, s := range e2e.Strategies {
			_ = survives(c, s, changed, refused)
			_ = c.Applier(s.Options(reconcile.Options{})).Refuses(s.Mark(e2e.Annotated(changed, "recreate", "keep-dependents")), refused)
		}
	}
}

func TestReplicasOutliveARecreateThatTakesTwoCalls(t *testing.T) {
	c := e2e.OnReal(t)
	pool := installScalable(c, ".spec.instances")
	for _, s := range e2e.Strategies {
		for _, tc := range []struct {
			first, changed *unstructured.Unstructured
			field          string
		}{
			{c.Manifest("StatefulSet", `spec: {serviceName: a}`), c.Manifest("StatefulSet", `spec: {serviceName: b}`), "replicas"},
			{e2e.With(pool, "a", "spec", "zone"), e2e.With(pool, "b", "spec", "zone"), "instances"},
		} {
			name := e2e.FreshName()
			first, changed := e2e.With(s.Mark(tc.first), name, "metadata", "name"), e2e.With(s.Mark(e2e.Recreatable(tc.changed)), name, "metadata", "name")
			a := c.Applier(s.Options(reconcile.Options{}))
			a.Must(reconcile.Created, first)
			c.Patch(first, "someone", fmt.Sprintf(`{metadata: {finalizers: [scenarios.example/theirs]}, spec: {%s: 5}}`, tc.field))

			assert.Empty(t, a.Must(reconcile.Deleted, changed).Warnings)
			c.Patch(first, "autoscaler", `spec: {replicas: 7}`, "scale")
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Skipped, changed)
			a = c.Applier(s.Options(reconcile.Options{}))
			c.Patch(first, "someone", `metadata: {finalizers: null}`)
			_, err := a.Plan(t.Context(), changed)
			require.NoError(t, err)
			a.Must(reconcile.Created, changed)
			c.Wants(first, `spec: {`+tc.field+`: 7}`)
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, changed)
			c.Wants(first, `spec: {`+tc.field+`: 7}`)

			c.Delete(first)
			a.Must(reconcile.Created, changed)
			c.Wants(first, `spec: {`+tc.field+`: 1}`)
		}
	}
}

func TestARefusedRecreateLeavesNoReplicasBehind(t *testing.T) {
	c := e2e.OnFake(t)
	set := c.Manifest("StatefulSet", `spec: {serviceName: a, replicas: 5}`)
	c.Create(set, "someone")
	a, desired := c.Applier(reconcile.Options{}), e2e.Recreatable(c.Edit(set, `spec: {serviceName: b}`))
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, set.GetName()) {
			return e2e.Refusal(r, apierrors.NewForbidden(schema.GroupResource{}, "", assert.AnError)), nil
		}
		return server.RoundTrip(r)
	}
	_ = a.Refuses(desired, e2e.Words("cannot delete"))
	c.Delete(set)
	a.Must(reconcile.Created, desired)
	c.Wants(set, `spec: {replicas: 1}`)
}

func TestKeepDependentsKeepsPodsAndClaims(t *testing.T) {
	server := e2e.ServerWithCollector(t)
	c := e2e.Connect(t, server.Config())
	server.RunControllers(t, "statefulset")
	for _, s := range e2e.Strategies {
		c := e2e.Connect(t, c.Config)
		// dependents returns the uids of the pods and claims that a StatefulSet owns, and that are not being deleted.
		dependents := func(owner types.UID) (uids []types.UID) {
			for _, resource := range []string{"pods", "persistentvolumeclaims"} {
				list, err := c.Client.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(c.Namespace).List(t.Context(), metav1.ListOptions{})
				require.NoError(t, err)
				for _, item := range list.Items {
					if owners := item.GetOwnerReferences(); len(owners) == 1 && owners[0].UID == owner && item.GetDeletionTimestamp() == nil {
						uids = append(uids, item.GetUID())
					}
				}
			}
			return uids
		}
		a, set := c.Applier(s.Options(reconcile.Options{})), c.Manifest("StatefulSet", withClaims("Delete", "1Gi"))
		old := a.Must(reconcile.Created, s.Mark(set)).Object.GetUID()
		c.Patch(set, "autoscaler", `spec: {replicas: 3}`, "scale")
		require.Eventually(t, func() bool { return len(dependents(old)) == 6 }, e2e.Patience, e2e.Tick)
		before := dependents(old)

		grown := s.Mark(e2e.Annotated(c.Edit(set, withClaims("Delete", "2Gi")), "recreate", "keep-dependents"))
		var successor types.UID
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			result, err := a.Apply(t.Context(), grown)
			require.NoError(collect, err)
			require.Contains(collect, []reconcile.Action{reconcile.Created, reconcile.Recreated}, result.Action)
			successor = result.Object.GetUID()
		}, e2e.Patience, e2e.Tick)
		c.Wants(set, `spec: {replicas: 3, volumeClaimTemplates: [{spec: {resources: {requests: {storage: 2Gi}}}}]}`)
		require.Eventually(t, func() bool { return len(dependents(successor)) == 6 }, e2e.Patience, e2e.Tick, "the new StatefulSet adopts them")
		assert.Equal(t, before, dependents(successor), s)
	}
}

func TestDeleteOfAKindThatIsNotInstalled(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		a, group := c.Applier(reconcile.Options{}), e2e.FreshName()+".example"
		widget, crd := c.Widget(group+"/v1"), &unstructured.Unstructured{Object: e2e.CustomKind(group, "v1")}
		a.Deletes(reconcile.Unchanged, widget)
		a.Deletes(reconcile.Unchanged, c.Widget("scenarios.example/v1"))

		c.Install(crd.Object)
		a.Must(reconcile.Created, widget)
		isError := func(a *e2e.Applier, obj *unstructured.Unstructured, why string) error {
			_, err := a.Delete(t.Context(), obj)
			require.Error(t, err, why)
			assert.False(t, reconcile.IsTerminal(err), why)
			return err
		}
		assert.True(t, meta.IsNoMatchError(isError(a, c.Widget(group+"/v2"), "the kind is in another version")))
		err := isError(a, c.InNamespace(`{apiVersion: extensions/v1beta1, kind: Ingress}`), "the kind has moved to another group")
		require.ErrorContains(t, err, "networking.k8s.io")
		_ = isError(c.WithMapper(reconcile.Options{}), c.Widget("absent.example/v1"), "a mapper may be incomplete")
		for _, failing := range []string{"/apis/" + group, "/apis/" + group + "/v1", "/apis/" + group + "/v2"} {
			blind := c.Applier(reconcile.Options{})
			blind.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if r.URL.Path == failing {
					return e2e.Refusal(r, apierrors.NewServiceUnavailable("down")), nil
				}
				return server.RoundTrip(r)
			}
			_ = isError(blind, c.Widget(group+"/v2"), "discovery fails at "+failing)
		}
		require.NotNil(t, c.Get(widget))

		uninstall(c, crd)
		a.Deletes(reconcile.Unchanged, widget)
	})
}

func TestKeepDependentsSaysThatANewSelectorAdoptsNone(t *testing.T) {
	c := e2e.OnReal(t)
	a, web := c.Applier(reconcile.Options{}), c.Manifest("Deployment", "")
	a.Must(reconcile.Created, web)
	relabelled := c.Edit(web, `spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}`)
	narrowed := c.Edit(web, `spec: {selector: {matchExpressions: [{key: absent, operator: DoesNotExist}]}}`)
	for desired, strands := range map[*unstructured.Unstructured]bool{narrowed: false, relabelled: true} {
		warnings := a.Must(reconcile.Deleted, e2e.Annotated(desired, "recreate", "keep-dependents"), reconcile.WithDryRun()).Warnings
		require.Equal(t, strands, strings.Contains(strings.Join(warnings, "\n"), "does not match the old pods"), warnings)
	}
}

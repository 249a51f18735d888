package reconcile_test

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

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// inNamespace reads a whole manifest, and gives it a fresh name.
func (c *cluster) inNamespace(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{Object: parse(c.t, text)}
	u.SetName(freshName())
	u.SetNamespace(c.ns)
	return u
}

func withClaims(whenDeleted, size string) string {
	return `
spec:
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: ` + whenDeleted + `, whenScaled: Delete}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}}}]`
}

func TestRecreateSparesAStatefulSetThatOwnsItsClaims(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, set := c.applier(s.options(reconcile.Options{})), c.manifest("StatefulSet", withClaims("Delete", "1Gi"))
		a.must(reconcile.Created, s.mark(set))
		for _, wanted := range []string{"Delete", "Retain"} {
			err := c.survives(s, c.edit(set, withClaims(wanted, "2Gi")), words("whenDeleted", "eno.azure.io/recreate: keep-dependents"))
			require.ErrorAs(t, err, new(*reconcile.ImmutableError), "the live policy counts")
		}
		a.must(reconcile.Updated, s.mark(c.edit(set, withClaims("Retain", "1Gi"))))
		a.must(reconcile.Recreated, s.mark(recreatable(c.edit(set, withClaims("Retain", "2Gi")))))
	})
}

func TestRecreateSparesNodesAndSnapshots(t *testing.T) {
	c := onReal(t)
	node := c.inNamespace(`{apiVersion: v1, kind: Node, spec: {providerID: a}}`)
	node.SetNamespace("")
	objects := []*unstructured.Unstructured{node}
	for _, kind := range []string{"VolumeSnapshot", "VolumeSnapshotContent"} {
		plural := strings.ToLower(kind) + "s"
		c.install(parse(t, `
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
		objects = append(objects, c.inNamespace(`{apiVersion: snapshot.storage.k8s.io/v1, kind: `+kind+`, spec: {providerID: a}}`))
	}
	for _, obj := range objects {
		c.create(obj, "someone")
		changed, refused := with(obj, "b", "spec", "providerID"), words("never deletes a "+obj.GetKind())
		for _, s := range strategies {
			_ = c.survives(s, changed, refused)
			_ = c.applier(s.options(reconcile.Options{})).refuses(s.mark(annotated(changed, "recreate", "keep-dependents")), refused)
		}
	}
}

func TestReplicasOutliveARecreateThatTakesTwoCalls(t *testing.T) {
	c := onReal(t)
	pool := c.installScalable(".spec.instances")
	for _, s := range strategies {
		for _, tc := range []struct {
			first, changed *unstructured.Unstructured
			field          string
		}{
			{c.manifest("StatefulSet", `spec: {serviceName: a}`), c.manifest("StatefulSet", `spec: {serviceName: b}`), "replicas"},
			{with(pool, "a", "spec", "zone"), with(pool, "b", "spec", "zone"), "instances"},
		} {
			name := freshName()
			first, changed := with(s.mark(tc.first), name, "metadata", "name"), with(s.mark(recreatable(tc.changed)), name, "metadata", "name")
			a := c.applier(s.options(reconcile.Options{}))
			a.must(reconcile.Created, first)
			c.patch(first, "someone", fmt.Sprintf(`{metadata: {finalizers: [scenarios.example/theirs]}, spec: {%s: 5}}`, tc.field))

			assert.Empty(t, a.must(reconcile.Deleted, changed).Warnings)
			c.patch(first, "autoscaler", `spec: {replicas: 7}`, "scale")
			c.applier(s.options(reconcile.Options{})).must(reconcile.Skipped, changed)
			a = c.applier(s.options(reconcile.Options{}))
			c.patch(first, "someone", `metadata: {finalizers: null}`)
			_, err := a.Plan(t.Context(), changed)
			require.NoError(t, err)
			a.must(reconcile.Created, changed)
			c.wants(first, `spec: {`+tc.field+`: 7}`)
			c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, changed)
			c.wants(first, `spec: {`+tc.field+`: 7}`)

			c.delete(first)
			a.must(reconcile.Created, changed)
			c.wants(first, `spec: {`+tc.field+`: 1}`)
		}
	}
}

func TestARefusedRecreateLeavesNoReplicasBehind(t *testing.T) {
	c := onFake(t)
	set := c.manifest("StatefulSet", `spec: {serviceName: a, replicas: 5}`)
	c.create(set, "someone")
	a, desired := c.applier(reconcile.Options{}), recreatable(c.edit(set, `spec: {serviceName: b}`))
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, set.GetName()) {
			return refusal(r, apierrors.NewForbidden(schema.GroupResource{}, "", assert.AnError)), nil
		}
		return server.RoundTrip(r)
	}
	_ = a.refuses(desired, words("cannot delete"))
	c.delete(set)
	a.must(reconcile.Created, desired)
	c.wants(set, `spec: {replicas: 1}`)
}

func TestKeepDependentsKeepsPodsAndClaims(t *testing.T) {
	server := testenv.Start(t)
	c := connect(t, server.Config())
	server.RunControllers(t, "statefulset", "garbagecollector")
	for _, s := range strategies {
		c := connect(t, c.cfg)
		// dependents returns the uids of the pods and claims that a StatefulSet owns, and that are not being deleted.
		dependents := func(owner types.UID) (uids []types.UID) {
			for _, resource := range []string{"pods", "persistentvolumeclaims"} {
				list, err := c.client.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(c.ns).List(t.Context(), metav1.ListOptions{})
				require.NoError(t, err)
				for _, item := range list.Items {
					if owners := item.GetOwnerReferences(); len(owners) == 1 && owners[0].UID == owner && item.GetDeletionTimestamp() == nil {
						uids = append(uids, item.GetUID())
					}
				}
			}
			return uids
		}
		a, set := c.applier(s.options(reconcile.Options{})), c.manifest("StatefulSet", withClaims("Delete", "1Gi"))
		old := a.must(reconcile.Created, s.mark(set)).Object.GetUID()
		c.patch(set, "autoscaler", `spec: {replicas: 3}`, "scale")
		require.Eventually(t, func() bool { return len(dependents(old)) == 6 }, patience, tick)
		before := dependents(old)

		grown := s.mark(annotated(c.edit(set, withClaims("Delete", "2Gi")), "recreate", "keep-dependents"))
		var successor types.UID
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			result, err := a.Apply(t.Context(), grown)
			require.NoError(collect, err)
			require.Contains(collect, []reconcile.Action{reconcile.Created, reconcile.Recreated}, result.Action)
			successor = result.Object.GetUID()
		}, patience, tick)
		c.wants(set, `spec: {replicas: 3, volumeClaimTemplates: [{spec: {resources: {requests: {storage: 2Gi}}}}]}`)
		require.Eventually(t, func() bool { return len(dependents(successor)) == 6 }, patience, tick, "the new StatefulSet adopts them")
		assert.Equal(t, before, dependents(successor), s)
	}
}

func TestDeleteOfAKindThatIsNotInstalled(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		a, group := c.applier(reconcile.Options{}), freshName()+".example"
		widget, crd := c.widget(group+"/v1"), &unstructured.Unstructured{Object: customKind(group, "v1")}
		a.deletes(reconcile.Unchanged, widget)
		a.deletes(reconcile.Unchanged, c.widget("scenarios.example/v1"))

		c.install(crd.Object)
		a.must(reconcile.Created, widget)
		isError := func(a *applier, obj *unstructured.Unstructured, why string) error {
			_, err := a.Delete(t.Context(), obj)
			require.Error(t, err, why)
			assert.False(t, reconcile.IsTerminal(err), why)
			return err
		}
		assert.True(t, meta.IsNoMatchError(isError(a, c.widget(group+"/v2"), "the kind is in another version")))
		err := isError(a, c.inNamespace(`{apiVersion: extensions/v1beta1, kind: Ingress}`), "the kind has moved to another group")
		require.ErrorContains(t, err, "networking.k8s.io")
		_ = isError(c.withMapper(reconcile.Options{}), c.widget("absent.example/v1"), "a mapper may be incomplete")
		for _, failing := range []string{"/apis/" + group, "/apis/" + group + "/v1", "/apis/" + group + "/v2"} {
			blind := c.applier(reconcile.Options{})
			blind.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if r.URL.Path == failing {
					return refusal(r, apierrors.NewServiceUnavailable("down")), nil
				}
				return server.RoundTrip(r)
			}
			_ = isError(blind, c.widget(group+"/v2"), "discovery fails at "+failing)
		}
		require.NotNil(t, c.get(widget))

		c.uninstall(crd)
		a.deletes(reconcile.Unchanged, widget)
	})
}

func TestKeepDependentsSaysThatANewSelectorAdoptsNone(t *testing.T) {
	c := onReal(t)
	a, web := c.applier(reconcile.Options{}), c.manifest("Deployment", "")
	a.must(reconcile.Created, web)
	relabelled := c.edit(web, `spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}`)
	narrowed := c.edit(web, `spec: {selector: {matchExpressions: [{key: absent, operator: DoesNotExist}]}}`)
	for desired, strands := range map[*unstructured.Unstructured]bool{narrowed: false, relabelled: true} {
		warnings := a.must(reconcile.Deleted, annotated(desired, "recreate", "keep-dependents"), reconcile.WithDryRun()).Warnings
		require.Equal(t, strands, strings.Contains(strings.Join(warnings, "\n"), "does not match the old pods"), warnings)
	}
}

package ctrlruntime_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// The garbage collector goes by references alone, so deletion-strategy orphan must reach each member at once.

func TestOrphanOnTheParentCountsWhateverStopsThePass(t *testing.T) {
	for _, obstacle := range []string{"none", "Desired fails", "a pause", "an invalid member", "no members", "a refused inventory", "a malformed pause"} {
		t.Run(obstacle, func(t *testing.T) {
			w := newWorld(t)
			secret, cl := &corev1.Secret{ObjectMeta: named(w.namespace, "password")}, w.plainClient()
			c, shop := shopController{Desired: wanting(secret)}, w.createShop("a", nil)
			must(pass(t, c, cl, shop))
			require.Len(t, w.live(secret).GetOwnerReferences(), 1)
			switch obstacle {
			case "Desired fails":
				c.Desired = func(context.Context, *Shop, *ctrlruntime.Members) error { return errors.New("no input") }
			case "a pause":
				w.patch(shop, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":"true"}}}`)
			case "an invalid member":
				c.Desired = wanting(secret, settings("", "", nil))
			case "no members":
				c.Desired = wanting()
			case "a refused inventory":
				cl = w.clientThatLoses(func(r *http.Request) bool {
					return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/configmaps/kconverge-")
				})
			case "a malformed pause":
				w.patch(shop, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":"yes"}}}`)
			}
			w.patch(shop, orphanPatch)
			_, _ = pass(t, c, cl, shop)
			assert.Empty(t, w.live(secret).GetOwnerReferences())
		})
	}
}

// newVault installs a kind with the versions v1beta1 and v1, and a status.
func (w *world) newVault() (crd *unstructured.Unstructured, vault func(version string) *unstructured.Unstructured) {
	group := w.namespace + ".example"
	version := func(name string) any {
		status := map[string]any{"type": "object", "properties": map[string]any{"phase": map[string]any{"type": "string"}}}
		spec := map[string]any{"type": "object", "additionalProperties": map[string]any{"type": "string"}}
		return map[string]any{"name": name, "served": true, "storage": name == "v1", "subresources": map[string]any{"status": map[string]any{}},
			"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "properties": map[string]any{"spec": spec, "status": status}}}}
	}
	crd = &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": map[string]any{"name": "vaults." + group},
		"spec": map[string]any{"group": group, "scope": "Namespaced", "names": map[string]any{"kind": "Vault", "plural": "vaults"},
			"versions": []any{version("v1beta1"), version("v1")}},
	}}
	require.NoError(w.t, w.user.Create(w.t.Context(), crd))
	w.await(func() bool {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": group + "/v1", "kind": "VaultList"}}
		return w.plainClient().List(w.t.Context(), list) == nil
	})
	return crd, func(version string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": group + "/" + version, "kind": "Vault", "metadata": map[string]any{"namespace": w.namespace, "name": "data"},
		}}
	}
}

func TestOrphanReachesAMemberWhoseVersionIsNoLongerServed(t *testing.T) {
	w := newWorld(t)
	crd, vault := w.newVault()
	desired := vault("v1beta1")
	desired.SetAnnotations(map[string]string{"eno.azure.io/readiness": "true"})
	c := shopController{Desired: wanting(desired, settings("", "other", nil))}
	o, shop := w.run(c), w.createShop("a", nil)
	w.awaitReason(shop, "Ready")
	o.stop()
	require.NoError(t, w.user.Patch(t.Context(), crd, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/spec/versions/0/served","value":false}]`))))
	w.await(func() bool {
		_, err := w.plainClient().RESTMapper().RESTMapping(desired.GroupVersionKind().GroupKind(), "v1beta1")
		return meta.IsNoMatchError(err)
	})
	o = w.run(c)
	w.awaitReason(shop, "Failed")

	w.patch(shop, orphanPatch)
	w.await(func() bool { return len(w.live(settings(w.namespace, "other", nil)).GetOwnerReferences()) == 0 })
	o.poke(shop)
	assert.Empty(t, w.live(shop).GetFinalizers())
	assert.Empty(t, w.live(vault("v1")).GetOwnerReferences(), "the collector will delete it with the parent")
}

func TestAMatchDoesNotOutlastTheLiveParentsOrphan(t *testing.T) {
	w := newWorld(t)
	secret, isFirst := &corev1.Secret{ObjectMeta: named(w.namespace, "password")}, true
	c := shopController{Options: kreconcile.Options{FieldManager: "shop"}, Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
		if isFirst {
			w.patch(shop, orphanPatch)
		}
		isFirst = false
		m.Add(secret)
		return nil
	}}
	r, shop := must(c.Reconciler(w.plainClient())), w.createShop("a", nil)
	request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(shop)}
	must(r.Reconcile(t.Context(), request))
	w.patch(shop, `{"metadata":{"annotations":null}}`)
	for range 3 {
		must(r.Reconcile(t.Context(), request))
	}
	assert.Len(t, w.live(secret).GetOwnerReferences(), 1)
}

func TestAnOrphanedPasswordOutlivesATeardownInMidRecreate(t *testing.T) {
	w := newWorld(t)
	c := shopController{Set: kreconcile.Set{Finalizer: "shops.example/cleanup"}, Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
		login := &corev1.Secret{ObjectMeta: named("", "login"), Immutable: ptr.To(true), StringData: map[string]string{"password": "of-" + shop.Spec["user"], "user": shop.Spec["user"]}}
		login.Annotations = map[string]string{"eno.azure.io/recreate": "true", "eno.azure.io/deletion-strategy": "orphan"}
		m.Add(login, kreconcile.WithSetIfAbsent("data.password"))
		return nil
	}}
	cl, shop := w.plainClient(), w.createShop("a", map[string]string{"user": "one"})
	must(pass(t, c, cl, shop))
	w.patch(shop, `{"spec":{"user":"two"}}`)
	hasDeleted := false
	err := passAs(t, "shop", c, w.clientThatLoses(func(r *http.Request) bool {
		defer func() {
			hasDeleted = hasDeleted || (r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/secrets/login"))
		}()
		return hasDeleted
	}), shop)
	require.Error(t, err)
	count := func() int {
		var all corev1.SecretList
		require.NoError(t, w.user.List(t.Context(), &all, client.InNamespace(w.namespace)))
		return len(all.Items)
	}
	require.Equal(t, 1, count(), "the stored values")
	w.delete(shop)
	_, _ = pass(t, c, cl, shop)
	assert.NotZero(t, count(), "Secrets that have the password")
}

func TestAnOrphaningThatTheOperatorMissedOutlivesTheNextParent(t *testing.T) {
	w := newWorldOn(t, serverWithCollector(t).Config())
	password, cl, shop := &corev1.Secret{ObjectMeta: named(w.namespace, "password")}, w.plainClient(), w.createShop("a", nil)
	must(pass(t, shopController{Desired: wanting(settings("", "a", nil), password)}, cl, shop))
	w.awaitCollector()
	w.delete(shop, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	w.awaitGone(shop)

	must(pass(t, shopController{Desired: wanting(settings("", "a", nil))}, cl, w.createShop("a", nil)))
	assert.NotContains(t, w.live(password).GetAnnotations(), "kconverge/set")
	assert.Len(t, w.live(settings(w.namespace, "a", nil)).GetOwnerReferences(), 1)
}

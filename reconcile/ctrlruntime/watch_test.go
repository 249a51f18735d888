package ctrlruntime_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

const managerLabel = "kconverge/manager"

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"colour": "red"}}
}

// requireMended makes each kind of drift. The set must be done, so that it asks for no RequeueAfter.
func (w *world) requireMended(member client.Object) {
	w.t.Helper()
	isMended := func() bool {
		live, _ := read(w, member)
		return live.GetLabels()["colour"] == "red" && live.GetLabels()[managerLabel] != ""
	}
	w.await(isMended)
	uid := w.live(member).GetUID()
	for _, drift := range []string{`{"colour":"blue"}`, `{"kconverge/manager":null}`, `{"kconverge/manager":"other"}`} {
		before := w.live(member).GetLabels()
		w.patch(member, `{"metadata":{"labels":`+drift+`}}`)
		w.await(func() bool { return assert.ObjectsAreEqual(before, w.live(member).GetLabels()) })
	}
	require.Equal(w.t, uid, w.live(member).GetUID())
	w.delete(member)
	w.await(isMended)
}

func TestDriftOfAnyMemberIsMended(t *testing.T) {
	w := newWorld(t)
	account := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ServiceAccount"}}
	account.SetNamespace(w.namespace)
	account.SetName("unstructured")
	account.SetLabels(map[string]string{"colour": "red"})
	frozen := &corev1.ConfigMap{ObjectMeta: named(w.namespace, "frozen")}
	frozen.Annotations = map[string]string{"eno.azure.io/disable-updates": "true"}
	members := []client.Object{
		&corev1.Secret{ObjectMeta: named(w.namespace, "beside")},
		&corev1.ConfigMap{ObjectMeta: named(testenv.Namespace(t, w.admin), "elsewhere")},
		&rbacv1.ClusterRole{ObjectMeta: named("", w.namespace)},
		account,
	}
	o := w.run(shopController{Desired: wanting(append(members, frozen)...)})
	shop := w.createShop("a", nil)
	w.awaitReason(shop, "Ready")

	for _, member := range members {
		w.requireMended(member)
	}
	w.patch(frozen, `{"metadata":{"labels":null}}`)
	w.await(func() bool { return w.live(frozen).GetLabels()[managerLabel] != "" })

	w.patch(w.inventory(), `{"metadata":{"labels":null}}`)
	w.await(func() bool { return w.inventory().Labels[managerLabel] != "" })
	lost := w.inventory()
	w.patch(lost, `{"metadata":{"ownerReferences":null}}`)
	w.await(func() bool { return len(w.inventory().OwnerReferences) == 1 })
	w.awaitEvents("Reverted: Secret " + w.namespace + "/beside: metadata.labels.colour was set by user")
	assert.Empty(t, o.logged("polled"))
}

func TestAnInventoryWakesItsParent(t *testing.T) {
	w := newWorld(t)
	w.run(shopController{Desired: wanting(&corev1.Secret{ObjectMeta: named("", "a")})})
	shop := w.createShop("a", nil)
	w.awaitReason(shop, "Ready")

	lost := w.inventory()
	w.delete(lost)
	w.await(func() bool { return w.exists(lost) })

	for key := range lost.Data {
		w.patch(lost, fmt.Sprintf(`{"data":{%q:"damaged"}}`, key))
	}
	assert.Contains(t, w.awaitReason(shop, "Failed").Message, "on its inventory")
}

func TestAKindMayComeAndGo(t *testing.T) {
	w := newWorld(t)
	group := w.namespace + ".example"
	crds, err := manifest.Read("late", strings.NewReader(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lates.`+group+`},
		spec: {group: `+group+`, scope: Namespaced, names: {kind: Late, plural: lates},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`))
	require.NoError(t, err)
	late := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": "Late"}}
	late.SetNamespace(w.namespace)
	late.SetName("a")
	late.SetLabels(map[string]string{"colour": "red"})
	o := w.run(shopController{Desired: func(_ context.Context, shop *Shop, members *ctrlruntime.Members) error {
		members.Add(&corev1.ConfigMap{ObjectMeta: named("", "a")})
		if shop.Spec["late"] != "" {
			members.Add(late)
		}
		return nil
	}})
	shop := w.createShop("a", map[string]string{"late": "yes"})
	assert.Contains(t, w.awaitReason(shop, "Failed").Message, "install its CRD")

	require.NoError(t, w.user.Create(t.Context(), crds[0]))
	w.awaitReason(shop, "Ready")
	w.requireMended(late)
	require.Equal(t, 2, o.holdings().Informers)

	w.patch(shop, `{"spec":{"late":null}}`)
	w.awaitGone(late)
	w.delete(crds[0])
	w.await(func() bool { return o.holdings().Informers == 1 })
	assert.Empty(t, o.logged("Failed to watch"))
}

// threeMembers has the spec in one of them.
func threeMembers(_ context.Context, shop *Shop, members *ctrlruntime.Members) error {
	members.Add(settings("", shop.Name, shop.Spec))
	members.Add(&corev1.Secret{ObjectMeta: named("", shop.Name), StringData: map[string]string{"password": "hunter2"}})
	members.Add(&corev1.ServiceAccount{ObjectMeta: named("", shop.Name)})
	return nil
}

func TestWhatAControllerCosts(t *testing.T) {
	w := newWorld(t)
	o := w.run(shopController{Desired: threeMembers})
	// The first parent starts the informers. A pass of it later shows that the queue has been drained.
	first := w.createShop("first", nil)
	w.awaitReason(first, "Ready")
	drain := func(objects int) []string {
		w.await(func() bool { return o.holdings().Objects == objects })
		o.poke(first)
		return o.takeRequests()
	}
	drain(4)
	assert.Empty(t, drain(4), "at rest")

	shop := w.createShop("a", map[string]string{"colour": "red"})
	w.awaitReason(shop, "Ready")
	assert.ElementsMatch(t, []string{
		"GET shops/a", "POST configmaps", "PATCH configmaps/a", "PATCH secrets/a", "PATCH serviceaccounts/a", "PATCH shops/a/status",
	}, drain(8), "a new parent")
	assert.Equal(t, 1, o.passesOf(shop))

	w.patch(shop, `{"spec":{"colour":"blue"}}`)
	w.awaitReason(shop, "Ready")
	assert.Equal(t, []string{"PATCH configmaps/a", "PATCH shops/a/status"}, drain(8), "a change of one member")
	assert.Equal(t, 2, o.passesOf(shop))

	o.stop()
	o = w.run(shopController{Desired: threeMembers})
	assert.Empty(t, drain(8), "after a restart")

	w.delete(shop)
	w.await(func() bool { h := o.holdings(); return h.Parents == 1 && h.Inventories == 1 })
	assert.Empty(t, drain(8), "a deleted parent, with no garbage collector")
}

func TestOthersObjectsAreNeverReceived(t *testing.T) {
	w := newWorld(t)
	const size = 50 << 10
	var creates errgroup.Group
	creates.SetLimit(8)
	// The large ones alone are over the limit below, and so is the metadata of the many.
	const large = 10
	for i := range testsize.Of(large, 1000) {
		name, data := fmt.Sprint("other-", i), map[string]string{}
		if i < large {
			data["a"] = strings.Repeat("x", size)
		}
		creates.Go(func() error { return w.user.Create(t.Context(), settings(w.namespace, name, data)) })
		creates.Go(func() error {
			return w.user.Create(t.Context(), &corev1.Secret{ObjectMeta: named(w.namespace, name), StringData: data})
		})
	}
	require.NoError(t, creates.Wait())
	t.Cleanup(func() {
		for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}} {
			assert.NoError(t, w.user.DeleteAllOf(context.Background(), kind, client.InNamespace(w.namespace)))
		}
	})

	o := w.run(shopController{Desired: threeMembers})
	w.awaitReason(w.createShop("a", nil), "Ready")
	w.await(func() bool { return o.holdings().Objects == 4 })
	before := o.received.Load()
	w.patch(settings(w.namespace, "other-0", nil), `{"data":{"b":"b"}}`)
	w.patch(settings(w.namespace, "a", nil), `{"metadata":{"labels":null}}`)
	w.await(func() bool { return len(w.live(settings(w.namespace, "a", nil)).GetLabels()) > 0 })

	assert.Less(t, before, int64(4*size), "discovery included")
	assert.Less(t, o.received.Load()-before, int64(size))
}

// role allows what a Shop with Secrets needs, with these verbs on the members and the inventory.
func role(verbs ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{"shops.example"}, Resources: []string{"shops", "shops/status"}, Verbs: []string{"get", "list", "watch", "patch"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps", "secrets"}, Verbs: append(verbs, "get", "create", "patch", "update", "delete")},
	}
}

func TestATeardownHasItsEventThoughTheCacheLosesTheParentFirst(t *testing.T) {
	w := newWorld(t)
	var o *operator
	var isDeleted atomic.Bool
	cfg := rest.CopyConfig(w.admin)
	cfg.Wrap(func(server http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			reply, err := server.RoundTrip(r)
			// The reply to the write that lets the parent go comes after the watch has told of it.
			if isDeleted.Load() && r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/shops/a") && !w.exists(&Shop{ObjectMeta: named(w.namespace, "a")}) {
				name := client.ObjectKey{Namespace: w.namespace, Name: "a"}
				assert.Eventually(t, func() bool { return o.manager.GetCache().Get(t.Context(), name, &Shop{}) != nil }, patience, tick)
				ctrlruntime.HearOfDeletion(t.Context(), o.applier.Load(), name)
			}
			return reply, err
		})
	})
	o = w.newOperator(cfg).add(w.newOutside().shopController)
	o.start()
	shop := w.createShop("a", nil)
	w.awaitReason(shop, "Ready")

	isDeleted.Store(true)
	w.delete(shop)
	w.awaitEvents("Deleted: ")
	w.await(func() bool { return o.holdings().Parents == 0 })
}

func TestTheRulesInTheGuideAreEnough(t *testing.T) {
	markers := regexp.MustCompile(`kubebuilder:rbac:groups=(.*),resources=(.*),verbs=(.*)`)
	var rules []rbacv1.PolicyRule
	for _, marker := range markers.FindAllStringSubmatch(strings.ReplaceAll(string(must(os.ReadFile("example_test.go"))), "sites", "shops"), -1) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{strings.Trim(marker[1], `"`)}, Resources: marker[2:3], Verbs: strings.Split(marker[3], ";")})
	}
	w := newWorld(t)
	w.newOperator(testenv.Restricted(t, w.admin, w.namespace, rules...)).add(shopController{
		Desired: func(ctx context.Context, shop *Shop, members *ctrlruntime.Members) error {
			site := publicSite()
			site.Spec.Public = shop.Spec["public"] != ""
			return sites.Desired(ctx, site, members)
		},
		Finalize: func(context.Context, *Shop) (bool, error) { return true, nil },
	}).start()
	shop := w.createShop("a", map[string]string{"public": "yes"})
	w.awaitReason(shop, "Progressing")
	web, _ := read(w, &appsv1.Deployment{ObjectMeta: named(w.namespace, "shop")})

	w.patch(shop, `{"spec":{"public":null}}`)
	w.awaitReason(shop, "Progressing")
	rolled, _ := read(w, web)
	assert.NotEqual(t, web.Spec.Template.Annotations, rolled.Spec.Template.Annotations, "its settings have changed")

	w.delete(shop)
	w.awaitGone(shop)
	w.awaitEvents("Deleted: ")
}

// This role may not write Events either.
func TestARoleInOneNamespace(t *testing.T) {
	w := newWorld(t)
	member := &corev1.Secret{ObjectMeta: named(w.namespace, "a")}
	o := w.newOperator(testenv.Restricted(t, w.admin, w.namespace, role("list", "watch")...)).add(shopController{Desired: wanting(member)}).start()
	shop := w.createShop("a", nil)
	w.awaitReason(shop, "Ready")

	w.requireMended(member)
	assert.Equal(t, 2, o.holdings().Informers)
	assert.Empty(t, o.logged("polled"))
	assert.Empty(t, o.logged("Failed to watch"))

	w.delete(shop)
	w.await(func() bool { return o.holdings() == ctrlruntime.Holdings{} })
}

func TestARoleThatMayNotWatchPolls(t *testing.T) {
	for _, verbs := range [][]string{nil, {"list"}} {
		w := newWorld(t)
		member := &corev1.Secret{ObjectMeta: named(w.namespace, "a")}
		o := w.newOperator(testenv.Restricted(t, w.admin, w.namespace, role(verbs...)...))
		applier, members, err := ctrlruntime.Watch(o.manager, &Shop{}, kreconcile.Options{FieldManager: w.namespace})
		require.NoError(t, err)
		var last atomic.Pointer[kreconcile.SetResult]
		shop := w.createShop("a", nil)
		pass := func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			set := kreconcile.Set{Parent: shop}
			set.Add(member)
			result, err := applier.ApplySet(ctx, set)
			last.Store(&result)
			return ctrl.Result{}, err
		}
		require.NoError(t, ctrl.NewControllerManagedBy(o.manager).For(&Shop{}).WatchesRawSource(members).Complete(crreconcile.Func(pass)))
		o.start()
		w.await(func() bool { return len(o.logged("polled")) == 2 && last.Load() != nil && last.Load().RequeueAfter > 0 })

		w.delete(member)
		_, err = pass(t.Context(), ctrl.Request{})
		require.NoError(t, err)
		assert.Equal(t, ctrlruntime.PollInterval, last.Load().RequeueAfter)
		assert.True(t, w.exists(member))
		assert.Len(t, o.logged("polled"), 2, "once for Secrets, and once for ConfigMaps")
		assert.Empty(t, o.logged("Failed to watch"))
	}
}

func TestControllersAndOperatorsShareAParent(t *testing.T) {
	w := newWorld(t)
	var members []client.Object
	controller := func(name, manager string) shopController {
		members = append(members, &corev1.Secret{ObjectMeta: named(w.namespace, name)}, &rbacv1.ClusterRole{ObjectMeta: named("", w.namespace+name)})
		return shopController{
			Options: kreconcile.Options{FieldManager: manager}, Set: kreconcile.Set{Name: name}, Condition: name, Desired: wanting(members[len(members)-2:]...),
		}
	}
	one := w.newOperator(w.admin).add(controller("a", "")).add(controller("b", "")).start()
	other := w.run(controller("c", w.namespace+"-other"))
	shop := w.createShop("a", nil)
	w.await(func() bool {
		live, _ := read(w, shop)
		isTrue := func(name string) bool { return meta.IsStatusConditionTrue(live.Status.Conditions, name) }
		return isTrue("a") && isTrue("b") && isTrue("c") && len(live.Finalizers) == 3
	})
	for _, member := range []client.Object{members[0], members[3], members[4]} {
		w.requireMended(member)
	}
	w.await(func() bool { return one.holdings().Objects == 6 && other.holdings().Objects == 3 })

	w.delete(shop)
	w.awaitGone(shop)
	for _, member := range members {
		assert.False(t, w.exists(member))
	}
}

func TestOnlyTheLeaderWatchesAndAShutdownLeavesNothing(t *testing.T) {
	w := newWorld(t)
	elected := func(opts *ctrl.Options) {
		opts.LeaderElection = true
		opts.LeaderElectionID = "leader"
		opts.LeaderElectionNamespace = w.namespace
		opts.LeaderElectionReleaseOnCancel = true
		opts.RetryPeriod = ptr.To(5 * tick)
	}
	member := &corev1.Secret{ObjectMeta: named(w.namespace, "a")}
	leader := w.newOperator(w.admin, elected).add(shopController{Desired: wanting(member)}).start()
	shop := w.createShop("a", nil)
	w.awaitReason(shop, "Ready")
	standby := w.newOperator(w.admin, elected).add(shopController{Desired: wanting(member)}).start()
	w.requireMended(member)
	assert.Zero(t, standby.passesOf(shop))
	assert.Empty(t, standby.takeRequests())

	leader.stop()
	w.requireMended(member)

	reflectors := func() bool {
		var stacks strings.Builder
		assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return strings.Contains(stacks.String(), "ctrlruntime.(*") || strings.Contains(stacks.String(), "cache.(*Reflector)")
	}
	require.True(t, reflectors())
	standby.stop()
	w.await(func() bool { return !reflectors() })
}

func TestMembersOfAnEarlierOperatorGainOnlyTheLabel(t *testing.T) {
	for name, directives := range map[string]map[string]string{"ssa": nil, "merge": nil, "replace": {"eno.azure.io/replace": "true"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			opts := kreconcile.Options{FieldManager: w.namespace, DisableSSA: name == "merge"}
			shop, web := w.createShop("a", map[string]string{"colour": "red"}), deployment(w.namespace)
			web.Annotations = map[string]string{"eno.azure.io/readiness": "true"}
			maps.Copy(web.Annotations, directives)
			paused := settings(w.namespace, "paused", nil)
			earlier := kreconcile.Set{Parent: shop}
			earlier.Add(web)
			earlier.Add(paused)
			_, err := must(ctrlruntime.ForClient(w.user, opts)).ApplySet(t.Context(), earlier, kreconcile.WithOwner(shop))
			require.NoError(t, err)
			before, _ := read(w, web)

			paused.Annotations = map[string]string{"eno.azure.io/disable-reconciliation": "true"}
			o := w.run(shopController{Options: opts, Desired: wanting(web, paused)})
			w.awaitReason(shop, "Ready")

			after, _ := read(w, web)
			assert.NotEmpty(t, after.Labels[managerLabel])
			assert.Equal(t, before.UID, after.UID)
			assert.Equal(t, before.Spec, after.Spec)
			writes := slices.DeleteFunc(o.takeRequests(), func(request string) bool { return strings.HasPrefix(request, "GET") })
			// The earlier one wrote no status, so the parent looks new. The create of its inventory is refused.
			assert.Equal(t, []string{"POST configmaps", "PUT inventory"}, writes[:2])
			assert.Len(t, writes[2:], 2, "the Deployment and the status: %v", writes)
		})
	}
}

func TestAParentOfABuiltInKind(t *testing.T) {
	w := newWorld(t)
	member := &corev1.ConfigMap{ObjectMeta: named(w.namespace, "member")}
	o := w.newOperator(w.admin)
	require.NoError(t, ctrlruntime.Controller[*corev1.ConfigMap]{
		Options: kreconcile.Options{FieldManager: w.namespace},
		Desired: func(_ context.Context, _ *corev1.ConfigMap, members *ctrlruntime.Members) error {
			members.Add(member)
			return nil
		},
	}.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).WithEventFilter(
		predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == "parent" }))))
	o.start()
	require.NoError(t, w.user.Create(t.Context(), settings(w.namespace, "parent", nil)))

	w.requireMended(member)
}

func TestAClusterScopedParent(t *testing.T) {
	w := newWorld(t)
	parent := &rbacv1.ClusterRole{ObjectMeta: named("", w.namespace+"-parent")}
	members := []client.Object{&rbacv1.ClusterRole{ObjectMeta: named("", w.namespace)}, &corev1.Secret{ObjectMeta: named(w.namespace, "a")}}
	o := w.newOperator(w.admin)
	require.NoError(t, ctrlruntime.Controller[*rbacv1.ClusterRole]{
		Options: kreconcile.Options{FieldManager: w.namespace},
		Set:     kreconcile.Set{Namespace: w.namespace},
		Desired: func(ctx context.Context, _ *rbacv1.ClusterRole, added *ctrlruntime.Members) error {
			return wanting(members...)(ctx, nil, added)
		},
	}.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).WithEventFilter(
		predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == parent.Name }))))
	o.start()
	require.NoError(t, w.user.Create(t.Context(), parent.DeepCopy()))

	for _, member := range members {
		w.requireMended(member)
		assert.True(t, metav1.IsControlledBy(w.live(member), w.live(parent)))
	}
	assert.Empty(t, w.live(parent).GetFinalizers())
}

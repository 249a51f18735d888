package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// gathered returns our metrics, by their names and labels.
func gathered(t *testing.T) map[string]float64 {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetName() + "=" + label.GetValue()
			}
			if strings.HasPrefix(name, "kconverge_") {
				values[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
			}
		}
	}
	return values
}

func TestAFailureIsSaidOnceAndRetried(t *testing.T) {
	const password = "hunter2"
	events := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}}
	for cause, desired := range map[string]desiredFunc{
		"Desired: no input": func(context.Context, *Shop, *ctrlruntime.Members) error { return errors.New("no input") },
		"Desired: panic: ":  func(context.Context, *Shop, *ctrlruntime.Members) error { panic("oh") },
		"is forbidden":      wanting(&corev1.ServiceAccount{ObjectMeta: named("", "a")}),
		"is invalid":        wanting(&corev1.Secret{ObjectMeta: named("", "a"), StringData: map[string]string{"not a key": password}}),
	} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t)
			cfg := testenv.Restricted(t, w.admin, w.namespace, append(role("list", "watch"), events)...)
			o := w.newOperator(cfg).add(shopController{Desired: desired}).start()
			shop := w.createShop("a", nil)

			message := w.awaitReason(shop, "Failed").Message
			assert.Contains(t, message, cause)
			if cause != "is invalid" {
				w.await(func() bool { return o.passesOf(shop) > 4 })
			} else {
				o.poke(shop)
			}
			assert.Equal(t, []string{"Failed: " + message}, w.awaitEvents(cause))
			statusWrites := slices.DeleteFunc(o.takeRequests(), func(request string) bool { return request != "PATCH shops/a/status" })
			assert.Len(t, statusWrites, 1)
			assert.InDelta(t, 1, gathered(t)["kconverge_sets kind=Shop state=failed"], 0)
			assert.NotContains(t, fmt.Sprint(message, gathered(t), o.logged("")), password)
		})
	}
	assert.Zero(t, gathered(t)["kconverge_sets kind=Shop state=failed"])
}

func TestEventsAndMetrics(t *testing.T) {
	w := newWorld(t)
	before := gathered(t)
	w.run(shopController{Desired: func(_ context.Context, shop *Shop, members *ctrlruntime.Members) error {
		members.Add(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "a", Annotations: map[string]string{"eno.azure.io/recreate": "true"}},
			Immutable:  ptr.To(true), StringData: map[string]string{"password": shop.Spec["password"]},
		}, kreconcile.WithIgnore("spec.nothing"))
		if shop.Spec["more"] != "" {
			members.Add(settings("", "b", nil))
			members.Add(settings("", "c", nil))
			members.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept", Annotations: map[string]string{"eno.azure.io/deletion-strategy": "orphan"}}})
		}
		return nil
	}})
	shop := w.createShop("a", map[string]string{"password": "hunter2", "more": "yes"})
	w.awaitReason(shop, "Ready")
	w.patch(shop, `{"spec":{"password":"hunter3"}}`)
	w.awaitReason(shop, "Ready")
	w.patch(shop, `{"spec":{"more":null}}`)
	w.awaitReason(shop, "Ready")

	events := w.awaitEvents("Deleted")
	require.Len(t, events, 3)
	assert.Contains(t, events[0], "Warning: Secret "+w.namespace+"/a: ")
	assert.Equal(t, []string{"Recreated: Secret " + w.namespace + "/a", fmt.Sprintf("Deleted: ConfigMap %[1]s/b; ConfigMap %[1]s/c", w.namespace)}, events[1:])
	assert.Empty(t, w.live(settings(w.namespace, "kept", nil)).GetLabels(), "a released member loses the label")
	after := gathered(t)
	for name, more := range map[string]float64{
		"kconverge_writes_total action=created kind=ConfigMap strategy=ssa": 3,
		"kconverge_writes_total action=deleted kind=ConfigMap strategy=":    2,
		"kconverge_sets kind=Shop state=ready":                              1,
	} {
		assert.InDelta(t, more, after[name]-before[name], 0, name)
	}
}

func TestAParentHasAFinalizerOnlyWhileAMemberNeedsOne(t *testing.T) {
	w := newWorld(t)
	wide := &rbacv1.ClusterRole{ObjectMeta: named("", w.namespace)}
	w.run(shopController{Desired: func(_ context.Context, shop *Shop, members *ctrlruntime.Members) error {
		members.Add(settings("", "a", nil))
		if shop.Spec["wide"] != "" {
			members.Add(wide)
		}
		if shop.Spec["fail"] != "" {
			members.Add(settings("", "never", nil))
			return crreconcile.TerminalError(errors.New("no input"))
		}
		return nil
	}})
	shop := w.createShop("a", nil)
	hasFinalizers := func(n int) func() bool { return func() bool { return len(w.live(shop).GetFinalizers()) == n } }
	w.awaitReason(shop, "Ready")
	assert.Condition(t, hasFinalizers(0))

	w.patch(shop, `{"spec":{"wide":"yes"}}`)
	w.awaitReason(shop, "Ready")
	assert.Condition(t, hasFinalizers(1))
	w.patch(shop, `{"spec":{"wide":null}}`)
	w.await(hasFinalizers(0))
	assert.False(t, w.exists(wide))

	w.patch(shop, `{"spec":{"wide":"yes"}}`)
	w.awaitReason(shop, "Ready")
	w.patch(shop, `{"spec":{"wide":null,"fail":"yes"}}`)
	w.awaitReason(shop, "Failed")
	assert.True(t, w.exists(wide))
	assert.False(t, w.exists(settings(w.namespace, "never", nil)))

	w.delete(shop)
	w.awaitGone(shop)
	assert.False(t, w.exists(wide), "a Desired that fails holds up no deletion")
}

// outside is a Controller that keeps something outside the cluster, for which it needs its Secret.
type outside struct {
	shopController
	secret *corev1.Secret
	// refusal is what Finalize fails with, or nil.
	refusal atomic.Pointer[error]
	calls   atomic.Int32
}

func (w *world) newOutside() *outside {
	o := &outside{secret: &corev1.Secret{ObjectMeta: named(w.namespace, "credentials")}}
	o.Desired = func(_ context.Context, shop *Shop, members *ctrlruntime.Members) error {
		assert.NotEmpty(w.t, w.live(shop).GetFinalizers(), "Desired is called before the parent is held")
		members.Add(o.secret)
		return nil
	}
	o.Finalize = func(context.Context, *Shop) (bool, error) {
		o.calls.Add(1)
		if refusal := o.refusal.Load(); refusal != nil {
			return false, *refusal
		}
		return true, nil
	}
	return o
}

func TestFinalizeComesBeforeAnyMemberGoes(t *testing.T) {
	w := newWorld(t)
	c := w.newOutside()
	o := w.run(c.shopController)
	shop := w.createShop("a", nil)
	w.awaitReason(shop, "Ready")
	w.patch(c.secret, `{"metadata":{"finalizers":["test.example/slow"]}}`)

	w.patch(shop, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":"true"}}}`)
	w.awaitReason(shop, "Paused")
	w.delete(shop)
	w.awaitReason(shop, "Paused")
	assert.Zero(t, c.calls.Load())

	c.refusal.Store(ptr.To(errors.New("the bucket is busy")))
	w.patch(shop, `{"metadata":{"annotations":null}}`)
	assert.Equal(t, "Finalize: the bucket is busy", w.awaitReason(shop, "Failed").Message)
	c.refusal.Store(new(error))
	assert.Contains(t, w.awaitReason(shop, "Deleting").Message, "Finalize")
	assert.Nil(t, w.live(c.secret).GetDeletionTimestamp())

	c.refusal.Store(nil)
	w.patch(shop, `{"metadata":{"labels":{"wake":"up"}}}`)
	w.await(func() bool { return w.live(c.secret).GetDeletionTimestamp() != nil })
	o.stop()
	calls := c.calls.Load()
	w.patch(c.secret, `{"metadata":{"finalizers":null}}`)
	w.run(c.shopController)
	w.awaitGone(shop)
	assert.Equal(t, calls, c.calls.Load(), "once it is done, it is not called again, even after a restart")
	assert.Nil(t, w.inventory())
}

func TestAParentIsDeletedBesideTheGarbageCollector(t *testing.T) {
	server := serverWithCollector(t)
	for _, propagation := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		for _, hasFinalizer := range []bool{false, true} {
			t.Run(fmt.Sprint(propagation, " ", hasFinalizer), func(t *testing.T) {
				w := newWorldOn(t, server.Config())
				c := w.newOutside()
				members := []client.Object{c.secret}
				if hasFinalizer {
					members = append(members, &rbacv1.ClusterRole{ObjectMeta: named("", w.namespace)})
				} else {
					c.Finalize = nil
				}
				c.Desired = wanting(members...)
				o := w.run(c.shopController)
				shop := w.createShop("a", nil)
				w.awaitReason(shop, "Ready")

				w.delete(shop, client.PropagationPolicy(propagation))
				w.awaitGone(shop)
				w.await(func() bool { return o.holdings().Parents == 0 })
				isOrphaned := propagation == metav1.DeletePropagationOrphan
				for _, member := range members {
					if isOrphaned {
						assert.Empty(t, w.live(member).GetOwnerReferences())
					} else {
						w.awaitGone(member)
					}
				}
				assert.Equal(t, hasFinalizer && !isOrphaned, c.calls.Load() > 0)
			})
		}
	}
}

// pass runs a controller once on controller-runtime's fake, and reads the parent again.
func pass[P client.Object](t *testing.T, c ctrlruntime.Controller[P], cl client.Client, parent P) (ctrl.Result, error) {
	c.Options.FieldManager = "shop"
	r, err := c.Reconciler(cl)
	require.NoError(t, err)
	result, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(parent)})
	require.NoError(t, client.IgnoreNotFound(cl.Get(t.Context(), client.ObjectKeyFromObject(parent), parent)))
	return result, err
}

func fakeWith(parent client.Object) client.Client {
	return crfake.NewClientBuilder().WithScheme(shopScheme()).WithObjects(parent).WithStatusSubresource(parent).Build()
}

func TestTheStatusOfAPass(t *testing.T) {
	shop := &Shop{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a", Generation: 3}}
	cl := fakeWith(shop)
	c := shopController{Condition: "-", Desired: func(_ context.Context, _ *Shop, members *ctrlruntime.Members) error {
		members.Add(settings("", "a", nil))
		members.RequeueAfter(time.Minute)
		members.RequeueAfter(time.Hour)
		return nil
	}}
	result, err := pass(t, c, cl, shop)
	require.NoError(t, err)
	assert.Equal(t, time.Minute, result.RequeueAfter)
	assert.Zero(t, shop.Status)

	c.Condition = "Open"
	for _, failure := range []error{errors.New("no note"), nil} {
		c.Status = func(_ context.Context, shop *Shop, _ kreconcile.SetResult) error {
			shop.Status.Note = shop.Status.Conditions[0].Type
			return failure
		}
		_, err = pass(t, c, cl, shop)
		require.ErrorIs(t, err, failure)
		assert.Equal(t, failure == nil, shop.Status.Note == "Open")
		assert.Equal(t, metav1.ConditionTrue, shop.Status.Conditions[0].Status)
		assert.EqualValues(t, 3, shop.Status.ObservedGeneration)
	}

	c.Desired = func(context.Context, *Shop, *ctrlruntime.Members) error {
		return crreconcile.TerminalError(errors.New("never"))
	}
	_, err = pass(t, c, cl, shop)
	assert.False(t, isRetried(err))
	assert.Equal(t, "Failed", shop.Status.Conditions[0].Reason)
}

func TestABuiltInParentKeepsItsStatusAndLendsLittle(t *testing.T) {
	parent := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a", Annotations: map[string]string{
		"eno.azure.io/disable-updates": "true", "eno.azure.io/reconcile-interval": "1m",
	}}}
	cl := fakeWith(parent)
	for _, colour := range []string{"red", "blue"} {
		result, err := pass(t, ctrlruntime.Controller[*corev1.Service]{Desired: func(_ context.Context, parent *corev1.Service, members *ctrlruntime.Members) error {
			members.Add(settings("", "plain", map[string]string{"colour": colour}))
			members.Add(settings("", "lent", map[string]string{"colour": colour}), kreconcile.WithParent(parent))
			return nil
		}}, cl, parent)
		require.NoError(t, err)
		assert.Equal(t, time.Minute, result.RequeueAfter)
	}
	for name, colour := range map[string]string{"plain": "blue", "lent": "red"} {
		var live corev1.ConfigMap
		require.NoError(t, cl.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &live))
		assert.Equal(t, colour, live.Data["colour"], name)
	}
	assert.Empty(t, parent.Status.Conditions)
}

func TestFinalizeOnControllerRuntimesFake(t *testing.T) {
	shop := &Shop{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	cl, calls := fakeWith(shop), 0
	c := shopController{Desired: wanting(settings("", "a", nil)), Finalize: func(context.Context, *Shop) (bool, error) {
		calls++
		return calls == 2, nil
	}}
	must(pass(t, c, cl, shop))
	require.NoError(t, cl.Delete(t.Context(), shop))
	assert.Positive(t, must(pass(t, c, cl, shop)).RequeueAfter)
	assert.Zero(t, must(pass(t, c, cl, shop)))

	var left corev1.ConfigMapList
	require.NoError(t, cl.List(t.Context(), &left))
	assert.Empty(t, left.Items)
	assert.Error(t, cl.Get(t.Context(), client.ObjectKeyFromObject(shop), shop))
}

func TestABadControllerIsRefused(t *testing.T) {
	cl, opts := fakeWith(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}}), kreconcile.Options{FieldManager: "shop"}
	var filled kreconcile.Set
	filled.Add(settings("", "a", nil))
	for cause, c := range map[string]shopController{
		"FieldManager":       {Desired: wanting()},
		"Desired is nil":     {Options: opts},
		"has a Parent":       {Options: opts, Desired: wanting(), Set: kreconcile.Set{Parent: &Shop{}}},
		"or members":         {Options: opts, Desired: wanting(), Set: filled},
		"is not a valid typ": {Options: opts, Desired: wanting(), Condition: "not ready"},
	} {
		_, err := c.Reconciler(cl)
		require.ErrorContains(t, err, cause)
	}
	_, err := ctrlruntime.Controller[*unstructured.Unstructured]{Options: opts}.Reconciler(cl)
	require.ErrorContains(t, err, "use the kind's Go type")
	require.ErrorContains(t, shopController{}.SetupWithManager(nil), "the manager is nil")
	_, _, err = ctrlruntime.Watch(nil, &appsv1.Deployment{}, opts)
	require.ErrorContains(t, err, "the manager is nil")

	wide := ctrlruntime.Controller[*corev1.Namespace]{Desired: func(context.Context, *corev1.Namespace, *ctrlruntime.Members) error { return nil }}
	_, err = pass(t, wide, cl, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	require.ErrorContains(t, err, "set Set.Namespace")
	wide.ApplyOptions = []kreconcile.Option{kreconcile.WithDryRun()}
	_, err = pass(t, wide, cl, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	require.ErrorContains(t, err, "leave WithDryRun out")
}

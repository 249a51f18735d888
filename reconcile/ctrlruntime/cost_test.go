package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// workloadMembers has the spec in the ConfigMap.
func workloadMembers(_ context.Context, shop *Shop, members *ctrlruntime.Members) error {
	web := deployment(shop.Namespace)
	web.Name = shop.Name
	members.Add(settings("", shop.Name, shop.Spec))
	members.Add(web)
	members.Add(&corev1.Service{ObjectMeta: named("", shop.Name), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	return nil
}

// resyncing is an operator with several workers, whose parents the test can queue.
type resyncing struct {
	*operator
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[ctrl.Request]]
}

func (w *world) runResyncing(desired desiredFunc) *resyncing {
	r := &resyncing{operator: w.newOperator(w.admin)}
	keepQueue := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		r.queue.Store(&queue)
		return nil
	})
	require.NoError(w.t, shopController{
		Options: kreconcile.Options{FieldManager: w.namespace},
		Desired: func(ctx context.Context, shop *Shop, members *ctrlruntime.Members) error {
			r.applier.Store(members.Applier)
			r.mu.Lock()
			r.passes[shop.Name]++
			r.mu.Unlock()
			return desired(ctx, shop, members)
		},
	}.Complete(r.manager, ctrl.NewControllerManagedBy(r.manager).WatchesRawSource(keepQueue).WithOptions(controller.Options{MaxConcurrentReconciles: 4})))
	r.start()
	w.await(func() bool { return r.queue.Load() != nil })
	return r
}

// resync starts two passes of each parent, so that the first has ended, and returns the requests so far.
func (r *resyncing) resync(shops ...*Shop) []string {
	for _, shop := range slices.Concat(shops, shops) {
		before := r.passesOf(shop)
		(*r.queue.Load()).Add(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(shop)})
		r.await(func() bool { return r.passesOf(shop) > before })
	}
	return r.takeRequests()
}

func TestTheRequestsForAParentWithAWorkload(t *testing.T) {
	w := newWorld(t)
	o := w.runResyncing(workloadMembers)
	// A cache that lags costs reads, so the caches catch up before any pass that has nothing to do.
	first := w.createShop("first", nil)
	w.awaitReason(first, "Progressing")
	w.rollOut(first)
	w.await(func() bool { return o.holdings().Objects == 4 })
	o.resync(first)

	shop := w.createShop("a", map[string]string{"colour": "red"})
	w.awaitReason(shop, "Progressing")
	assert.ElementsMatch(t, []string{
		"GET shops/a", "POST configmaps", "PATCH configmaps/a", "PATCH deployments/a", "PATCH services/a", "PATCH shops/a/status",
	}, o.takeRequests(), "a new parent")

	w.await(func() bool { return o.holdings().Objects == 8 })
	w.rollOut(shop)
	assert.Equal(t, []string{"PATCH shops/a/status"}, o.takeRequests(), "a member becomes ready")

	w.patch(shop, `{"spec":{"colour":"blue"}}`)
	w.awaitReason(shop, "Ready")
	assert.Equal(t, []string{"PATCH configmaps/a", "PATCH shops/a/status"}, o.takeRequests(), "a change of one member")

	o.stop()
	o = w.runResyncing(workloadMembers)
	assert.Empty(t, o.resync(first, shop), "a restart")
	assert.Empty(t, o.resync(first, shop), "a resync")

	w.patch(settings(w.namespace, "a", nil), `{"data":{"colour":"green"}}`)
	w.await(func() bool { live, _ := read(w, settings(w.namespace, "a", nil)); return live.Data["colour"] == "blue" })
	assert.Equal(t, []string{"PATCH configmaps/a"}, o.takeRequests(), "an edit is undone, and the status stays")
}

// rollOut plays the Deployment controller.
func (w *world) rollOut(shop *Shop) {
	status := `{"status":{"observedGeneration":1,"replicas":9,"updatedReplicas":9,"readyReplicas":9,"availableReplicas":9}}`
	web, _ := read(w, &appsv1.Deployment{ObjectMeta: named(w.namespace, shop.Name)})
	status = strings.ReplaceAll(status, "9", fmt.Sprint(*web.Spec.Replicas))
	require.NoError(w.t, w.user.Status().Patch(w.t.Context(), web, client.RawPatch(types.MergePatchType, []byte(status))))
	w.awaitReason(shop, "Ready")
}

// The fake has a garbage collector.
func TestADeletedParentLeavesNothingInMemory(t *testing.T) {
	w := newWorldOn(t, fake.New(t, fake.Options{}).Config())
	ownSets := func() map[string]float64 {
		all := gathered(t)
		maps.DeleteFunc(all, func(name string, value float64) bool { return !strings.HasPrefix(name, "kconverge_sets") || value == 0 })
		return all
	}
	before := ownSets()
	o := w.run(shopController{
		Desired: func(ctx context.Context, shop *Shop, members *ctrlruntime.Members) error {
			switch shop.Name {
			case "failing":
				return errors.New("no input")
			case "waiting":
				return workloadMembers(ctx, shop, members)
			case "finalized":
				members.Add(settings("default", "elsewhere"+shop.Spec["moved"], nil))
			}
			return threeMembers(ctx, shop, members)
		},
	})
	var shops []*Shop
	for name, reason := range map[string]string{"ready": "Ready", "failing": "Failed", "waiting": "Progressing", "finalized": "Ready"} {
		shops = append(shops, w.createShop(name, nil))
		w.awaitReason(shops[len(shops)-1], reason)
	}
	sizes := func() ctrlruntime.TableSizes { return ctrlruntime.TableSizesOf(o.applier.Load()) }
	w.await(func() bool { return sizes().Objects == 13 })
	require.Equal(t, 4, sizes().Parents)
	require.Positive(t, min(sizes().Inventories, sizes().InformerUsers, sizes().Siblings, sizes().Remembered))
	require.NotEqual(t, before, ownSets())

	pruned := shops[slices.IndexFunc(shops, func(shop *Shop) bool { return shop.Name == "finalized" })]
	w.patch(pruned, `{"spec":{"moved":"-later"}}`)
	w.awaitReason(pruned, "Ready")
	w.awaitGone(settings("default", "elsewhere", nil))
	for _, shop := range shops {
		w.delete(shop)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Zero(c, sizes()) }, patience, tick)
	assert.Equal(t, before, ownSets())
}

func TestALatePassOfADeletedParentLeavesNothingInMemory(t *testing.T) {
	w := newWorldOn(t, fake.New(t, fake.Options{}).Config())
	o := w.newOperator(w.admin)
	applier, members, err := ctrlruntime.Watch(o.manager, &Shop{}, kreconcile.Options{FieldManager: w.namespace})
	require.NoError(t, err)
	idle := crreconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil })
	require.NoError(t, ctrl.NewControllerManagedBy(o.manager).For(&Shop{}).WatchesRawSource(members).Complete(idle))
	o.start()
	w.await(func() bool { return o.manager.GetCache().List(t.Context(), &ShopList{}) == nil })

	timedOut, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	set := kreconcile.Set{Parent: &Shop{ObjectMeta: named(w.namespace, "gone")}}
	set.Parent.SetUID("gone")
	set.Add(settings("", "a", nil))
	_, err = applier.ApplySet(timedOut, set)
	require.Error(t, err)
	assert.Zero(t, ctrlruntime.TableSizesOf(applier))
}

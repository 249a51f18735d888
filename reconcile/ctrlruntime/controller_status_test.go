package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// This file tests what a Controller leaves in its parent's status.

func TestAControllerAdoptsTheStatusOfTheManagersThatItNames(t *testing.T) {
	type options = []kreconcile.Option
	adopt := kreconcile.WithAdopt
	for name, c := range map[string]struct {
		earlier       string
		options       options
		stripsOwners  bool
		isNoteRemoved bool
	}{
		"a named manager":                 {earlier: "manager", options: options{adopt("helm"), adopt("manager")}, isNoteRemoved: true},
		"a cache without managedFields":   {earlier: "manager", options: options{adopt("manager")}, stripsOwners: true, isNoteRemoved: true},
		"our own name":                    {earlier: "shop", options: options{adopt("shop")}, isNoteRemoved: true},
		"our own name, without WithAdopt": {earlier: "shop", isNoteRemoved: true},
		"another manager":                 {earlier: "scanner", options: options{adopt("manager")}},
		"WithAdopt without names":         {earlier: "manager", options: options{adopt()}},
		"options that are for members": {earlier: "manager", isNoteRemoved: true, options: options{
			adopt("manager"), kreconcile.WithIgnore("status"), kreconcile.WithTakeOver(kreconcile.Set{Name: "old", Namespace: "default"}),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			// The server keeps no managedFields for an object that was created empty.
			shop := w.createShop("a", map[string]string{"size": "1"})
			shop.Status.Note = "from the earlier operator"
			shop.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Old", LastTransitionTime: metav1.Now()}}
			require.NoError(t, w.user.Status().Update(t.Context(), shop, client.FieldOwner(c.earlier)))

			o := w.newOperator(w.admin, func(opts *ctrl.Options) {
				if c.stripsOwners {
					opts.Cache.DefaultTransform = cache.TransformStripManagedFields()
				}
			}).add(shopController{
				Options: kreconcile.Options{FieldManager: "shop"}, ApplyOptions: c.options, Desired: wanting(settings("", "a", nil)),
				Status: func(_ context.Context, shop *Shop, _ kreconcile.SetResult) error {
					shop.Status.Note = ""
					return nil
				},
			}).start()
			w.awaitReason(shop, "Ready")
			o.poke(shop)
			live, _ := read(w, shop)
			assert.Equal(t, c.isNoteRemoved, live.Status.Note == "", live.Status.Note)

			o.takeRequests()
			o.poke(shop)
			requests := o.takeRequests()
			if c.stripsOwners {
				// Only the server can show who owns the fields of a revision that is new to us.
				requests = slices.DeleteFunc(requests, func(request string) bool { return request == "GET shops/a" })
			}
			assert.Empty(t, requests, "it is at rest")
		})
	}
}

func TestAControllerDoesNotAdoptTheStatusOfABuiltInParent(t *testing.T) {
	parent := &corev1.Service{
		ObjectMeta: named("default", "a"),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	cl := must(client.New(kfake.New(t, kfake.Options{}).Config(), client.Options{}))
	require.NoError(t, cl.Create(t.Context(), parent))
	parent.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "a.example"}}
	require.NoError(t, cl.Status().Update(t.Context(), parent, client.FieldOwner("manager")))
	before := parent.DeepCopy()

	_, err := pass(t, ctrlruntime.Controller[*corev1.Service]{
		ApplyOptions: []kreconcile.Option{kreconcile.WithAdopt("manager")},
		Desired: func(_ context.Context, _ *corev1.Service, members *ctrlruntime.Members) error {
			members.Add(settings("", "a", nil))
			return nil
		},
		Status: func(context.Context, *corev1.Service, kreconcile.SetResult) error { return nil },
	}, cl, parent)
	require.NoError(t, err)
	assert.Equal(t, before, parent)
}

// failedPass returns the condition's message and the error of one pass that fails.
func failedPass(t *testing.T, c shopController) (string, error) {
	shop := &Shop{ObjectMeta: named("default", "a")}
	cluster := kfake.New(t, kfake.Options{Scheme: shopScheme(), Objects: []runtime.Object{shop}})
	_, err := pass(t, c, must(client.New(cluster.Config(), client.Options{Scheme: shopScheme()})), shop)
	require.Error(t, err)
	require.Len(t, shop.Status.Conditions, 1)
	return shop.Status.Conditions[0].Message, err
}

func TestAnInvalidNameToAdoptIsReportedInTheStatus(t *testing.T) {
	message, _ := failedPass(t, shopController{ApplyOptions: []kreconcile.Option{kreconcile.WithAdopt(" ")}, Desired: wanting(settings("", "a", nil))})
	assert.Contains(t, message, "a manager's name is empty")
}

func TestTheConditionHasOnlyTheTextOfATerminalError(t *testing.T) {
	cause := errors.New("too large")
	final := crreconcile.TerminalError(cause)
	for want, c := range map[string]struct {
		returned  error
		isRetried bool
	}{
		"too large":                       {returned: final},
		"spec.size: too large":            {returned: fmt.Errorf("spec.size: %w", final)},
		"Desired: too large, and offline": {returned: fmt.Errorf("%w, and %w", final, errors.New("offline")), isRetried: true},
	} {
		message, err := failedPass(t, shopController{Desired: func(context.Context, *Shop, *ctrlruntime.Members) error { return c.returned }})
		assert.Equal(t, want, message)
		require.ErrorIs(t, err, cause)
		assert.Equal(t, c.isRetried, isRetried(err), want)
		assert.Equal(t, !c.isRetried, strings.HasPrefix(err.Error(), "terminal error: "), err)
		assert.NotContains(t, strings.TrimPrefix(err.Error(), "terminal error: "), "terminal error")
	}
}

func TestTheConditionNamesAMemberThatIsNil(t *testing.T) {
	message, err := failedPass(t, shopController{Desired: wanting(settings("", "a", nil), (*appsv1.Deployment)(nil))})
	assert.Equal(t, "Deployment: call 2 of Add got a nil pointer; skip that call when you do not want the member", message)
	assert.False(t, isRetried(err))
}

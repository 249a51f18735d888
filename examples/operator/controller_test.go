package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
)

func TestTheFirstPassCreatesEveryMember(t *testing.T) {
	f := newFixture(t, sample(), nil)

	assert.ElementsMatch(t, []string{
		"patch apps default/shop",
		"create inventory",
		"patch inventory",
		"apply secrets default/shop",
		"apply services default/shop",
		"apply jobs default/shop-migrate",
		"apply deployments default/shop",
		"apply horizontalpodautoscalers default/shop",
		"apply apps/status default/shop",
	}, f.pass())

	app, web := live(t, f.person, f.app), live(t, f.person, deployment(f.app))
	assert.Equal(t, []string{finalizer}, app.Finalizers)
	assert.True(t, metav1.IsControlledBy(web, app))
	assert.Equal(t, "nginx:1.27", web.Spec.Template.Spec.Containers[0].Image)
	assert.NotContains(t, web.Annotations, "eno.azure.io/ignore-fields", "directives are not stored")
}

func TestTheConditionFollowsTheMembers(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	assert.Equal(t, "Progressing", f.condition().Reason)
	assert.Contains(t, f.condition().Message, "Job default/shop-migrate")

	f.becomeReady()
	assert.Equal(t, []string{"apply apps/status default/shop"}, f.pass())
	assert.Equal(t, metav1.ConditionTrue, f.condition().Status)

	require.NoError(t, f.cluster.SetFailed(deployment(f.app)))
	f.pass()
	assert.Equal(t, "Failed", f.condition().Reason)
	assert.Contains(t, f.condition().Message, "progress deadline")
}

func TestTheSecondPassWritesNothing(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()

	assert.Empty(t, f.pass())
}

func TestDriftIsReverted(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(service(f.app), `{"spec":{"selector":{"app":"other"}}}`)

	assert.Equal(t, []string{"apply services default/shop"}, f.pass())
	assert.Equal(t, podLabels(f.app, "web"), live(t, f.person, service(f.app)).Spec.Selector)
}

func TestAnAPIErrorIsReportedAndRetried(t *testing.T) {
	refusal := error(apierrors.NewServiceUnavailable("etcd is down"))
	f := newFixture(t, sample(), func(r kfake.Request) error {
		if r.IsWrite() && r.Resource == "deployments" {
			return refusal
		}
		return nil
	})

	_, err := f.reconcile()
	assert.True(t, apierrors.IsServiceUnavailable(err), err)
	assert.NotErrorIs(t, err, reconcile.TerminalError(nil))
	assert.Equal(t, "Failed", f.condition().Reason)

	refusal = nil
	assert.Contains(t, f.pass(), "apply deployments default/shop")
}

func TestABadDirectiveIsTerminal(t *testing.T) {
	app := sample()
	app.Annotations["eno.azure.io/reconcile-interval"] = "hourly"
	f := newFixture(t, app, nil)

	_, err := f.reconcile()

	require.ErrorIs(t, err, reconcile.TerminalError(nil))
	assert.Equal(t, "Failed", f.condition().Reason)
	assert.Contains(t, f.condition().Message, "reconcile-interval")
	assert.True(t, isGone(f.person, secret(app)))
}

func TestTheIntervalBecomesRequeueAfter(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.becomeReady()

	result, err := f.reconcile()

	require.NoError(t, err)
	assert.Equal(t, 10*time.Minute, result.RequeueAfter)
}

func TestAPausedAppKeepsItsMembersAsTheyAre(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(f.app, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":"true"}},"spec":{"port":81,"autoscaling":null}}`)

	assert.Equal(t, []string{"apply apps/status default/shop"}, f.pass())
	assert.Equal(t, "Paused", f.condition().Reason)
}

func TestTheTokenOutlivesAChangeOfTheSecret(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	token := live(t, f.person, secret(f.app)).Data["TOKEN"]
	require.NotEmpty(t, token)
	f.edit(f.app, `{"spec":{"port":81}}`)

	f.pass()

	assert.Equal(t, map[string][]byte{"TOKEN": token, "URL": []byte("http://shop.default.svc:81")}, live(t, f.person, secret(f.app)).Data)
}

func TestALostTokenComesBackAndRestartsThePods(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(secret(f.app), `{"data":{"TOKEN":null}}`)

	assert.Equal(t, []string{"apply secrets default/shop", "apply deployments default/shop"}, f.pass())
	assert.NotEmpty(t, live(t, f.person, secret(f.app)).Data["TOKEN"])
}

func TestACooldownOfZeroIsNotUnset(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	assert.Equal(t, ptr.To[int32](0), cooldown(live(t, f.person, autoscaler(f.app))))

	f.edit(f.app, `{"spec":{"autoscaling":{"cooldownSeconds":null}}}`)
	f.pass()
	assert.Nil(t, cooldown(live(t, f.person, autoscaler(f.app))))
}

func TestSwitchingAutoscalingOffTakesReplicasBack(t *testing.T) {
	app := sample()
	app.Annotations["eno.azure.io/deletion-strategy"] = "orphan"
	f := newFixture(t, app, nil)
	f.pass()
	f.edit(deployment(app), `{"spec":{"replicas":5}}`)
	require.Empty(t, f.pass())

	f.edit(app, `{"spec":{"autoscaling":null}}`)

	writes := slices.DeleteFunc(f.pass(), func(write string) bool { return write == "update inventory" })
	assert.Equal(t, []string{
		"delete horizontalpodautoscalers default/shop", "apply deployments default/shop", "apply apps/status default/shop",
	}, writes)
	assert.EqualValues(t, 2, *live(t, f.person, deployment(app)).Spec.Replicas)
}

func TestStatusHasTheReadyReplicas(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	web := live(t, f.person, deployment(f.app))
	web.Status.Replicas, web.Status.ReadyReplicas = 2, 1
	require.NoError(t, f.person.Status().Update(t.Context(), web))

	assert.Equal(t, []string{"apply apps/status default/shop"}, f.pass())
	assert.EqualValues(t, 1, live(t, f.person, f.app).Status.ReadyReplicas)
}

func TestTheServiceGoesBeforeTheOtherMembers(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(service(f.app), `{"metadata":{"finalizers":["example.com/load-balancer"]}}`)
	require.NoError(t, f.person.Delete(t.Context(), f.app))

	result, err := f.reconcile()
	require.NoError(t, err)
	assert.Positive(t, result.RequeueAfter)
	assert.Equal(t, "Deleting", f.condition().Reason)
	assert.Contains(t, f.condition().Message, "example.com/load-balancer")
	assert.False(t, isGone(f.person, deployment(f.app)))

	f.edit(service(f.app), `{"metadata":{"finalizers":null}}`)
	f.pass()
	assert.True(t, isGone(f.person, f.app))
	assert.True(t, isGone(f.person, deployment(f.app)))
}

func TestAnOrphaningDeleteLeavesTheMembers(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	require.NoError(t, f.person.Delete(t.Context(), f.app, client.PropagationPolicy(metav1.DeletePropagationOrphan)))

	f.pass()

	assert.True(t, isGone(f.person, f.app))
	for _, member := range membersOf(sample()) {
		assert.False(t, isGone(f.person, member), "%T", member)
	}
}

func TestTheReconcilerRunsOnControllerRuntimesFake(t *testing.T) {
	app := sample()
	c := crfake.NewClientBuilder().WithScheme(scheme).WithObjects(app).WithStatusSubresource(app).Build()
	r, err := newController(options{}).Reconciler(c)
	require.NoError(t, err)
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(app)}

	_, err = r.Reconcile(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "Progressing", conditionOf(t, live(t, c, app)).Reason)
	assert.False(t, isGone(c, autoscaler(app)))

	require.NoError(t, c.Delete(t.Context(), app))
	_, err = r.Reconcile(t.Context(), request)
	require.NoError(t, err)
	for _, obj := range append(membersOf(app), app) {
		assert.True(t, isGone(c, obj), "%T", obj)
	}
}

// membersOf needs an App with autoscaling.
func membersOf(app *App) []client.Object {
	return []client.Object{secret(app), service(app), migration(app), deployment(app), autoscaler(app)}
}

func cooldown(hpa *autoscalingv2.HorizontalPodAutoscaler) *int32 {
	if hpa.Spec.Behavior == nil || hpa.Spec.Behavior.ScaleDown == nil {
		return nil
	}
	return hpa.Spec.Behavior.ScaleDown.StabilizationWindowSeconds
}

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
)

func TestTheFirstPassCreatesEveryChild(t *testing.T) {
	f := newFixture(t, sample(), nil)

	assert.Equal(t, []string{
		"patch apps default/shop",
		"apply secrets default/shop",
		"apply services default/shop",
		"apply jobs default/shop-migrate",
		"apply deployments default/shop",
		"apply horizontalpodautoscalers default/shop",
		"patch apps/status default/shop",
	}, f.pass())

	app, web := live(t, f.person, f.app), live(t, f.person, deployment(f.app))
	assert.Equal(t, metav1.ConditionTrue, app.Status.Conditions[0].Status)
	assert.True(t, metav1.IsControlledBy(web, app))
	assert.Equal(t, "nginx:1.27", web.Spec.Template.Spec.Containers[0].Image)
	assert.Empty(t, web.Annotations, "directives are not stored")
}

func TestTheSecondPassWritesNothing(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()

	assert.Empty(t, f.pass())
}

func TestDriftIsRevertedAndReportedWithItsAuthor(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(service(f.app), `{"spec":{"selector":{"app":"other"}}}`)

	assert.Equal(t, []string{"apply services default/shop"}, f.pass())
	assert.Equal(t, podLabels(f.app, "web"), live(t, f.person, service(f.app)).Spec.Selector)
	assert.Contains(t, f.newEvents(), "Warning Reverted Service default/shop updated (ssa): spec.selector was set by kubectl-edit")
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
	assert.Equal(t, "Retrying", live(t, f.person, f.app).Status.Conditions[0].Reason)

	refusal = nil
	assert.Contains(t, f.pass(), "apply deployments default/shop")
}

func TestABadDirectiveIsTerminal(t *testing.T) {
	app := sample()
	app.Annotations["eno.azure.io/reconcile-interval"] = "hourly"
	f := newFixture(t, app, nil)

	_, err := f.reconcile()

	require.ErrorIs(t, err, reconcile.TerminalError(nil))
	condition := live(t, f.person, app).Status.Conditions[0]
	assert.Equal(t, "Invalid", condition.Reason)
	assert.Contains(t, condition.Message, "reconcile-interval")
	assert.Equal(t, []string{"Warning Failed " + condition.Message}, f.newEvents())
	assert.True(t, isGone(f.person, secret(app)))
}

func TestTheIntervalBecomesRequeueAfter(t *testing.T) {
	result, err := newFixture(t, sample(), nil).reconcile()

	require.NoError(t, err)
	assert.Equal(t, 10*time.Minute, result.RequeueAfter)
}

func TestAPausedAppKeepsItsChildrenAsTheyAre(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(f.app, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":"true"}},"spec":{"port":81,"autoscaling":null}}`)

	assert.Equal(t, []string{"patch apps/status default/shop"}, f.pass())
	assert.Equal(t, "Waiting", live(t, f.person, f.app).Status.Conditions[0].Reason)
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

	assert.Equal(t, []string{
		"delete horizontalpodautoscalers default/shop", "apply deployments default/shop", "patch apps/status default/shop",
	}, f.pass())
	assert.EqualValues(t, 2, *live(t, f.person, deployment(app)).Spec.Replicas)
}

func TestStatusHasTheReadyReplicas(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	web := live(t, f.person, deployment(f.app))
	web.Status.Replicas, web.Status.ReadyReplicas = 2, 1
	require.NoError(t, f.person.Status().Update(t.Context(), web))

	assert.Equal(t, []string{"patch apps/status default/shop"}, f.pass())
	assert.EqualValues(t, 1, live(t, f.person, f.app).Status.ReadyReplicas)
}

func TestTheServiceGoesBeforeTheOtherChildren(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	f.edit(service(f.app), `{"metadata":{"finalizers":["example.com/load-balancer"]}}`)
	require.NoError(t, f.person.Delete(t.Context(), f.app))

	result, err := f.reconcile()
	require.NoError(t, err)
	assert.Positive(t, result.RequeueAfter)
	assert.False(t, isGone(f.person, deployment(f.app)))

	f.edit(service(f.app), `{"metadata":{"finalizers":null}}`)
	f.pass()
	assert.True(t, isGone(f.person, f.app))
	assert.True(t, isGone(f.person, deployment(f.app)))
}

func TestAnOrphaningDeleteLeavesTheService(t *testing.T) {
	f := newFixture(t, sample(), nil)
	f.pass()
	require.NoError(t, f.person.Delete(t.Context(), f.app, client.PropagationPolicy(metav1.DeletePropagationOrphan)))

	assert.Equal(t, []string{"patch apps default/shop"}, f.pass())
	assert.True(t, isGone(f.person, f.app))
	assert.False(t, isGone(f.person, service(f.app)))
}

func cooldown(hpa *autoscalingv2.HorizontalPodAutoscaler) *int32 {
	if hpa.Spec.Behavior == nil || hpa.Spec.Behavior.ScaleDown == nil {
		return nil
	}
	return hpa.Spec.Behavior.ScaleDown.StabilizationWindowSeconds
}

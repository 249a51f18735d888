package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/annotations"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// workload is what an upgrade must leave as it is.
type workload struct {
	// objects has the uid of each member and pod.
	objects   map[string]string
	token     []byte
	clusterIP string
}

func (s *site) workload() workload {
	w := workload{
		objects:   map[string]string{},
		token:     live(s.t, s.person, secret(s.app)).Data["TOKEN"],
		clusterIP: live(s.t, s.person, service(s.app)).Spec.ClusterIP,
	}
	for _, member := range membersOf(s.app) {
		require.NoError(s.t, s.person.Get(s.t.Context(), client.ObjectKeyFromObject(member), member))
		w.objects[fmt.Sprintf("%T", member)] = string(member.GetUID())
	}
	// A Deployment's generation also moves with its annotations. Its revision moves only in a rollout.
	w.objects["revision"] = live(s.t, s.person, deployment(s.app)).Annotations[revisionKey]
	for _, pod := range s.pods(s.t) {
		w.objects[pod.Name] = string(pod.UID)
	}
	return w
}

// awaitReason also tells the two operators apart, since the released one gave a true condition the reason Applied.
func (s *site) awaitReason(reason string) {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		condition := conditionOf(t, live(t, s.person, s.app))
		assert.Equal(t, reason, condition.Reason, condition.Message)
	})
}

func aReleasedAppUpgradesInPlace(t *testing.T, plane *controlPlane, strategy annotations.Strategy) {
	s := plane.releasedSite(t, strategy)
	before := s.workload()
	require.Len(t, s.pods(t), 3)

	s.startOperator()
	s.awaitReason("Ready")
	s.assertQuiet()

	assert.Equal(t, before, s.workload())
	app := live(t, s.person, s.app)
	assert.Equal(t, []string{finalizer}, app.Finalizers)
	assert.Len(t, app.Status.Conditions, 1)
	for _, member := range membersOf(s.app) {
		require.NoError(t, s.person.Get(t.Context(), client.ObjectKeyFromObject(member), member))
		parent, _ := kreconcile.ParentOf(member)
		assert.Equal(t, app.Name, parent.Name, "%T", member)
	}

	// What the released operator wrote can be taken back: a field, an object and a number in the status.
	s.change(`{"autoscaling":{"cooldownSeconds":null}}`)
	scaler := autoscaler(s.app)
	assert.Nil(t, cooldown(live(t, s.person, scaler)))
	s.change(`{"autoscaling":null,"replicas":0}`)
	assert.True(t, isGone(s.person, scaler))
	eventually(t, func(t *assert.CollectT) { assert.Zero(t, live(t, s.person, s.app).Status.ReadyReplicas) })
	s.deleteApp()
}

func anAutoscalerSwitchedOffBeforeTheUpgradeGoes(t *testing.T, s *site) {
	scaler := autoscaler(s.app)
	s.edit(s.app, types.MergePatchType, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":"true"}},"spec":{"autoscaling":null}}`)

	s.startOperator()
	s.awaitReason("Paused")
	require.False(t, isGone(s.person, scaler))
	s.edit(s.app, types.MergePatchType, `{"metadata":{"annotations":{"eno.azure.io/disable-reconciliation":null}}}`)
	s.awaitReason("Ready")

	assert.True(t, isGone(s.person, scaler))
}

func anAppDeletedBeforeTheUpgradeGoes(t *testing.T, s *site) {
	require.NoError(t, s.person.Delete(t.Context(), s.app))
	require.False(t, isGone(s.person, s.app), "the finalizer holds it")

	s.startOperator()

	s.awaitNothingLeft()
}

// releasedSite has the sample App as the operator of release d234faf left it, with its pods running.
// No operator runs.
func (p *controlPlane) releasedSite(t *testing.T, strategy annotations.Strategy) *site {
	s := p.emptySite(t, strategy)
	require.NoError(t, s.person.Create(t.Context(), s.app))
	s.replayReleasedOperator()
	s.runPods()
	app := live(t, s.person, s.app)
	require.Equal(t, "Applied", conditionOf(t, app).Reason)
	require.True(t, metav1.IsControlledBy(live(t, s.person, autoscaler(app)), app))
	var inventories corev1.ConfigMapList
	require.NoError(t, s.person.List(context.Background(), &inventories, client.InNamespace(app.Namespace)))
	require.Empty(t, inventories.Items)
	return s
}

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/testenv"
)

const revisionKey = "deployment.kubernetes.io/revision"

var strategies = []annotations.Strategy{annotations.SSA, annotations.Merge, annotations.Replace}

// TestEndToEnd runs the operator beside Kubernetes' own controllers, with only the RBAC that it ships.
// There is no node, so pods stay pending unless a test plays the kubelet.
func TestEndToEnd(t *testing.T) {
	plane := startControlPlane(t)
	for _, strategy := range strategies {
		for name, story := range map[string]func(*testing.T, *site){
			"autoscaling": autoscalingNeverResetsReplicas,
			"revision":    aRolloutStartsNoLoop,
			"manual edit": aManualEditIsReverted,
			"job":         aRecreatedJobLeavesNoOldPods,
			"deletion":    deletionLeavesNothing,
		} {
			t.Run(fmt.Sprintf("%s/%s", strategy, name), func(t *testing.T) { story(t, plane.newSite(t, strategy)) })
		}
		t.Run(fmt.Sprintf("%s/aggregated rules", strategy), func(t *testing.T) { aggregatedRulesStartNoLoop(t, plane, strategy) })
		t.Run(fmt.Sprintf("%s/upgrade", strategy), func(t *testing.T) { aReleasedAppUpgradesInPlace(t, plane, strategy) })
	}
	t.Run("upgrade without autoscaling", func(t *testing.T) {
		anAutoscalerSwitchedOffBeforeTheUpgradeGoes(t, plane.releasedSite(t, annotations.SSA))
	})
	t.Run("upgrade of a deleted App", func(t *testing.T) { anAppDeletedBeforeTheUpgradeGoes(t, plane.releasedSite(t, annotations.SSA)) })
	t.Run("readiness", func(t *testing.T) { runningPodsMakeTheAppConverged(t, plane.newSite(t, annotations.SSA)) })
	t.Run("the command", func(t *testing.T) { theCommandConvergesTheSample(t, plane) })
	t.Run("verbs for owner references", func(t *testing.T) { checkFeatures(t, plane.admin, ownerFeatures) })
}

func autoscalingNeverResetsReplicas(t *testing.T, s *site) {
	s.change(`{"replicas":3}`)
	history := s.watchReplicas()

	// Three is within the bounds, so the autoscaler leaves it and does not come to own the field.
	s.change(`{"replicas":1,"autoscaling":{"minReplicas":2,"maxReplicas":6,"cooldownSeconds":0}}`)
	eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, live(t, s.person, autoscaler(s.app)).Status.Conditions) })
	assert.Equal(t, ptr.To[int32](0), cooldown(live(t, s.person, autoscaler(s.app))))
	s.change(`{"image":"nginx:1.28"}`)

	s.change(`{"autoscaling":{"minReplicas":4,"cooldownSeconds":null}}`)
	assert.Nil(t, cooldown(live(t, s.person, autoscaler(s.app))))
	eventually(t, func(t *assert.CollectT) {
		assert.EqualValues(t, 4, *live(t, s.person, deployment(s.app)).Spec.Replicas)
	})
	assert.True(t, slices.ContainsFunc(live(t, s.person, deployment(s.app)).ManagedFields,
		func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "scale" }))
	s.change(`{"image":"nginx:1.29"}`)
	s.assertQuiet()
	assert.Equal(t, []int32{3, 4}, history())

	scaler := autoscaler(s.app)
	s.change(`{"autoscaling":null}`)
	assert.True(t, isGone(s.person, scaler))
	eventually(t, func(t *assert.CollectT) {
		assert.EqualValues(t, 1, *live(t, s.person, deployment(s.app)).Spec.Replicas)
	})
}

// watchReplicas returns a function that lists every number of replicas that the Deployment has had since.
func (s *site) watchReplicas() func() []int32 {
	c, err := client.NewWithWatch(s.admin, client.Options{Scheme: scheme})
	require.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*patience)
	s.t.Cleanup(cancel)
	first := live(s.t, s.person, deployment(s.app))
	watch, err := c.Watch(ctx, &appsv1.DeploymentList{},
		&client.ListOptions{Namespace: s.app.Namespace, Raw: &metav1.ListOptions{ResourceVersion: first.ResourceVersion}})
	require.NoError(s.t, err)
	return func() []int32 {
		defer watch.Stop()
		history, last := []int32{*first.Spec.Replicas}, live(s.t, s.person, first)
		for seen := first; seen.Generation < last.Generation; {
			event := <-watch.ResultChan()
			require.IsType(s.t, first, event.Object)
			seen = event.Object.(*appsv1.Deployment)
			history = append(history, *seen.Spec.Replicas)
		}
		return slices.Compact(history)
	}
}

func aRolloutStartsNoLoop(t *testing.T, s *site) {
	s.assertQuiet()
	s.change(`{"image":"nginx:1.28","port":8080}`)
	s.assertQuiet()

	assert.Equal(t, "2", live(t, s.person, deployment(s.app)).Annotations[revisionKey])
	assert.Equal(t, 1, s.outcomeCount("Deployment", "updated", string(s.strategy)))
}

func aManualEditIsReverted(t *testing.T, s *site) {
	s.edit(deployment(s.app), types.StrategicMergePatchType, `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"nginx:debug"}]}}}}`)
	s.awaitEvent("Reverted", fmt.Sprintf(`Deployment %s/shop: spec.template.spec.containers[name="web"].image was set by kubectl-edit`,
		s.app.Namespace))
	assert.Equal(t, s.app.Spec.Image, live(t, s.person, deployment(s.app)).Spec.Template.Spec.Containers[0].Image)

	before := live(t, s.person, service(s.app))
	s.edit(service(s.app), types.MergePatchType, `{"spec":{"externalIPs":["192.0.2.1"]}}`)
	s.awaitEvent("Reverted", "/shop: spec.externalIPs was set by kubectl-edit")
	assert.Equal(t, before.Spec, live(t, s.person, service(s.app)).Spec)

	s.edit(deployment(s.app), types.JSONPatchType, `[{"op":"replace","path":"/spec/template/spec/containers/0/ports/0/containerPort","value":81}]`)
	s.edit(service(s.app), types.JSONPatchType, `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, before.Spec, live(t, s.person, service(s.app)).Spec)
		assert.Contains(t, live(t, s.person, deployment(s.app)).Spec.Template.Spec.Containers[0].Ports,
			corev1.ContainerPort{ContainerPort: 80, Protocol: corev1.ProtocolTCP})
	})

	// Without its labels, the Secret drops out of the operator's cache.
	data := live(t, s.person, secret(s.app)).Data
	s.edit(secret(s.app), types.MergePatchType, `{"metadata":{"labels":null},"stringData":{"URL":"http://elsewhere"}}`)
	s.awaitEvent("Reverted", "data.URL was set by kubectl-edit")
	assert.Equal(t, data, live(t, s.person, secret(s.app)).Data)
	s.assertQuiet()
}

func aRecreatedJobLeavesNoOldPods(t *testing.T, s *site) {
	awaitOnlyPodOf := func(job metav1.Object) {
		eventually(t, func(t *assert.CollectT) {
			var pods corev1.PodList
			require.NoError(t, s.person.List(context.Background(), &pods, client.InNamespace(s.app.Namespace), client.MatchingLabels(podLabels(s.app, "migrate"))))
			require.Len(t, pods.Items, 1)
			assert.True(t, metav1.IsControlledBy(&pods.Items[0], job))
		})
	}
	old := live(t, s.person, migration(s.app))
	awaitOnlyPodOf(old)

	s.change(`{"migrate":["nginx","-T"]}`)

	job := live(t, s.person, migration(s.app))
	assert.NotEqual(t, old.UID, job.UID)
	assert.Equal(t, []string{"nginx", "-T"}, job.Spec.Template.Spec.Containers[0].Command)
	awaitOnlyPodOf(job)
	s.assertQuiet()
	assert.Equal(t, 1, s.outcomeCount("Job", "recreated", string(s.strategy)))
}

func deletionLeavesNothing(t *testing.T, s *site) {
	s.change(`{"autoscaling":{"minReplicas":1,"maxReplicas":3}}`)
	eventually(t, func(t *assert.CollectT) { assert.Len(t, s.pods(t), 3) })

	s.deleteApp()

	assert.Equal(t, 1, s.outcomeCount("Service", "deleted"))
}

func runningPodsMakeTheAppConverged(t *testing.T, s *site) {
	assert.Equal(t, metav1.ConditionFalse, conditionOf(t, live(t, s.person, s.app)).Status)

	s.runPods()

	// At rest, a pass makes no request at all.
	s.forcePasses(2)
	before := s.traffic.requests()
	s.forcePasses(5)
	assert.Empty(t, s.traffic.requests()[len(before):])
}

func theCommandConvergesTheSample(t *testing.T, plane *controlPlane) {
	app := sample()
	args := []string{"--kubeconfig", testenv.Kubeconfig(t, plane.operator), "--namespace", app.Namespace}
	background(t, func(ctx context.Context) error { return run(ctx, args, io.Discard) })

	require.NoError(t, plane.person.Create(t.Context(), app))

	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "Progressing", conditionOf(t, live(t, plane.person, app)).Reason)
		assert.False(t, isGone(plane.person, autoscaler(app)))
	})
}

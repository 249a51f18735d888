package fake_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake"
)

func deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](3), Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name + ":1"}}},
		},
	}}
}

func TestSetReadyAndSetFailedFollowEachOther(t *testing.T) {
	web := deployment("web")
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{web}})
	read := func() *appsv1.Deployment {
		live, err := kubernetes.NewForConfigOrDie(cluster.ConfigAs("test")).AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{})
		require.NoError(t, err)
		return live
	}

	require.NoError(t, cluster.SetFailed(web))
	assert.Equal(t, "ProgressDeadlineExceeded", read().Status.Conditions[1].Reason)

	require.NoError(t, cluster.SetReady(web))
	ready := read()
	assert.Equal(t, ready.Generation, ready.Status.ObservedGeneration)
	assert.EqualValues(t, 3, ready.Status.AvailableReplicas)
	assert.Equal(t, "NewReplicaSetAvailable", ready.Status.Conditions[1].Reason)

	require.NoError(t, cluster.SetReady(web))
	assert.Equal(t, ready, read(), "the same outcome again writes nothing")
	assert.Equal(t, deployment("web"), web, "the argument")
	assert.Empty(t, cluster.Requests())
}

func TestSetFailedStallsACustomResource(t *testing.T) {
	widget := parse(t, `{apiVersion: test.example/v1, kind: Widget, metadata: {name: a}}`)
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{widgetCRD(t, `{type: object}`), widget}})
	conditions := func() map[any]any {
		live, err := dynamic.NewForConfigOrDie(cluster.Config()).Resource(widgets).Namespace("default").Get(t.Context(), "a", metav1.GetOptions{})
		require.NoError(t, err)
		found := map[any]any{}
		for _, condition := range live.Object["status"].(map[string]any)["conditions"].([]any) {
			found[condition.(map[string]any)["type"]] = condition.(map[string]any)["status"]
		}
		return found
	}
	require.NoError(t, cluster.SetFailed(widget))
	assert.Equal(t, map[any]any{"Ready": "False", "Stalled": "True"}, conditions())
	require.NoError(t, cluster.SetReady(widget))
	assert.Equal(t, map[any]any{"Ready": "True"}, conditions())
}

func TestSetReadyObservesTheGenerationThatItsOwnWriteMoves(t *testing.T) {
	crd := widgetCRD(t, `{type: object}`)
	delete(crd.Object["spec"].(map[string]any)["versions"].([]any)[0].(map[string]any), "subresources")
	widget := parse(t, `{apiVersion: test.example/v1, kind: Widget, metadata: {name: a}}`)
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{crd, widget}})
	// The second call writes nothing.
	for range 2 {
		require.NoError(t, cluster.SetReady(widget))
		live, err := dynamic.NewForConfigOrDie(cluster.Config()).Resource(widgets).Namespace("default").Get(t.Context(), "a", metav1.GetOptions{})
		require.NoError(t, err)
		assert.EqualValues(t, 2, live.GetGeneration())
		assert.EqualValues(t, 2, live.Object["status"].(map[string]any)["observedGeneration"])
	}
}

func TestSetReadySaysWhyItCannot(t *testing.T) {
	widget := &Widget{ObjectMeta: named("a")}
	cluster := fake.New(t, fake.Options{Scheme: widgetScheme(t), Objects: []runtime.Object{configMap("a"), widget}})
	assert.True(t, apierrors.IsNotFound(cluster.SetReady(deployment("web"))))
	assert.ErrorContains(t, cluster.SetReady(configMap("a")), `setting ConfigMap "a" ready: this kind has no status that means ready`)
	assert.ErrorContains(t, cluster.SetReady(widget), "its schema has no status.conditions")
	assert.ErrorContains(t, cluster.SetFailed(nil), "it is nil")
}

func TestAutoReadyFinishesEachRollout(t *testing.T) {
	stuck := deployment("stuck")
	stuck.Status.Replicas = 1
	cluster := fake.New(t, fake.Options{AutoReady: true, Objects: []runtime.Object{deployment("seeded"), stuck}})
	clients := kubernetes.NewForConfigOrDie(cluster.Config())
	deployments := clients.AppsV1().Deployments("default")
	available := func(name string) int32 {
		live, err := deployments.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		return live.Status.AvailableReplicas
	}
	assert.EqualValues(t, 3, available("seeded"))
	assert.EqualValues(t, 0, available("stuck"), "a seeded status stays")

	created, err := deployments.Create(t.Context(), deployment("web"), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Zero(t, created.Status, "the reply")
	assert.EqualValues(t, 3, available("web"))

	require.NoError(t, cluster.SetFailed(created))
	assert.EqualValues(t, 0, available("web"), "a status that the test wrote stays")
	_, err = deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec":{"replicas":5}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 5, available("web"))

	before, err := deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec":{"template":{"metadata":{"annotations":{"a":"b"}}}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	after, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotEqual(t, before.Status.Conditions[1].Message, after.Status.Conditions[1].Message, "Progressing names the new ReplicaSet")

	jobs := clients.BatchV1().Jobs("default")
	job := &batchv1.Job{ObjectMeta: named("migrate"), Spec: batchv1.JobSpec{Suspend: ptr.To(true), Template: created.Spec.Template}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err = jobs.Create(t.Context(), job, metav1.CreateOptions{})
	require.NoError(t, err)
	job, err = jobs.Patch(t.Context(), "migrate", types.MergePatchType, []byte(`{"spec":{"suspend":false}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Zero(t, job.Status.Succeeded, "it was suspended until now")
	job, err = jobs.Get(t.Context(), "migrate", metav1.GetOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 1, job.Status.Succeeded)
}

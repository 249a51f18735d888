package fake_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kconverge/kconverge/fake"
)

func TestTheLogDescribesEachRequest(t *testing.T) {
	cluster, ctx := fake.New(t, fake.Options{}), t.Context()
	cfg := cluster.Config()
	cfg.UserAgent = "operator/v1"
	clients, dry := kubernetes.NewForConfigOrDie(cfg), []string{metav1.DryRunAll}
	maps := clients.CoreV1().ConfigMaps("default")

	// Some of these fail, and are logged all the same.
	_, _ = clients.Discovery().ServerVersion()
	_, _ = maps.Create(ctx, configMap("a"), metav1.CreateOptions{})
	_, _ = maps.Get(ctx, "a", metav1.GetOptions{})
	_, _ = maps.List(ctx, metav1.ListOptions{})
	_, _ = maps.Watch(ctx, metav1.ListOptions{})
	_, _ = maps.Update(ctx, configMap("a"), metav1.UpdateOptions{DryRun: dry})
	_, _ = maps.Apply(ctx, corev1ac.ConfigMap("a", "default"), metav1.ApplyOptions{FieldManager: "m"})
	_, _ = clients.AppsV1().Deployments("default").Patch(ctx, "web", types.MergePatchType, []byte("{}"), metav1.PatchOptions{}, "status")
	_ = maps.Delete(ctx, "a", metav1.DeleteOptions{DryRun: dry})
	_ = maps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	_, _ = clients.CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{})

	var lines []string
	var writes, discoveries []int
	requests := cluster.Requests()
	for i, r := range requests {
		lines = append(lines, r.String())
		if r.IsWrite() {
			writes = append(writes, i)
		}
		if r.IsDiscovery() {
			discoveries = append(discoveries, i)
		}
	}
	require.Equal(t, []string{
		"discover /version", "create configmaps default/a", "get configmaps default/a", "list configmaps default",
		"watch configmaps default", "update configmaps default/a (dry run)", "apply configmaps default/a",
		"patch deployments/status default/web", "delete configmaps default/a (dry run)", "deletecollection configmaps default",
		"get namespaces default",
	}, lines)
	assert.Equal(t, []int{1, 6, 7, 9}, writes)
	assert.Equal(t, []int{0}, discoveries)
	assert.Equal(t, "m", requests[6].FieldManager)
	assert.Equal(t, fake.Request{
		Verb: "patch", Group: "apps", Resource: "deployments", Subresource: "status", Namespace: "default", Name: "web",
		FieldManager: "operator", Path: "/apis/apps/v1/namespaces/default/deployments/web/status",
	}, requests[7])
}

func TestInterceptFailsARequest(t *testing.T) {
	var fault error
	cluster := fake.New(t, fake.Options{Intercept: func(fake.Request) error { return fault }})
	create := func() error {
		_, err := configMaps(cluster.Config()).Create(t.Context(), configMap("a"), metav1.CreateOptions{})
		return err
	}

	denied := apierrors.NewForbidden(widgets.GroupResource(), "a", errors.New("a policy says no"))
	fault = denied
	var status *apierrors.StatusError
	require.ErrorAs(t, create(), &status)
	assert.NotSame(t, denied, status, "it came as a reply")
	assert.Equal(t, denied.ErrStatus.Details, status.ErrStatus.Details)
	assert.True(t, apierrors.IsForbidden(status))

	fault = errors.New("the cable is out")
	assert.ErrorIs(t, create(), fault)

	fault = nil
	assert.NoError(t, create(), "neither attempt stored anything")
	assert.Len(t, cluster.Requests(), 3)
}

func TestInterceptCanCallTheClusterThroughEitherConfig(t *testing.T) {
	var cluster *fake.Cluster
	var once sync.Once
	cluster = fake.New(t, fake.Options{Objects: []runtime.Object{configMap("a")}, Intercept: func(r fake.Request) (err error) {
		if r.Verb != "update" {
			return nil
		}
		once.Do(func() {
			live, _ := configMaps(cluster.Config()).Get(t.Context(), "a", metav1.GetOptions{})
			live.Data = map[string]string{"won": cluster.Requests()[1].Verb}
			_, err = configMaps(cluster.ConfigAs("team/other")).Update(t.Context(), live, metav1.UpdateOptions{})
		})
		return err
	}})
	maps := configMaps(cluster.Config())
	stale, err := maps.Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	_, err = maps.Update(t.Context(), stale, metav1.UpdateOptions{})
	require.True(t, apierrors.IsConflict(err), err)

	live, err := maps.Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, "update", live.Data["won"])
	assert.Len(t, cluster.Requests(), 4, "the other manager's write is not logged")
}

func TestARequestCancelledInInterceptStoresNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cluster := fake.New(t, fake.Options{Intercept: func(fake.Request) error { cancel(); return nil }})
	_, err := configMaps(cluster.Config()).Create(ctx, configMap("a"), metav1.CreateOptions{})
	require.ErrorIs(t, err, context.Canceled)
	_, err = configMaps(cluster.Config()).Get(t.Context(), "a", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)
}

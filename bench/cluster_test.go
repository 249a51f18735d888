package bench

import (
	"context"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/bench/internal/shop"
	"github.com/kconverge/kconverge/internal/testenv"
)

// statusPatches has what a controller would write. A ConfigMap has no status.
var statusPatches = map[string]string{
	"Deployment": `{"status": {"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3, "availableReplicas": 3}}`,
	"Service": `{"status": {"conditions": [
		{"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"}]}}`,
}

// cluster is the server, and all the work on it that is not timed.
type cluster struct {
	tb     testing.TB
	cfg    *rest.Config
	client client.Client
	// manager's cache holds each kind twice, typed and unstructured.
	manager manager.Manager
}

func startCluster(tb testing.TB) *cluster {
	require.Positive(tb, min(*appCount, *setAppCount, *roundCount), "-apps, -set-apps and -rounds must be at least 1")
	log.SetLogger(logr.Discard())
	cfg := testenv.Start(tb).Config()
	mgr, err := manager.New(cfg, manager.Options{Metrics: metrics.Options{BindAddress: "0"}})
	require.NoError(tb, err)
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(tb.Context()) }()
	tb.Cleanup(func() { require.NoError(tb, <-stopped) })
	require.True(tb, mgr.GetCache().WaitForCacheSync(tb.Context()))
	return &cluster{tb: tb, cfg: cfg, client: newClient(tb, cfg, nil), manager: mgr}
}

// managerFor is the cluster's manager as one contender sees it.
type managerFor struct {
	manager.Manager
	cfg   *rest.Config
	cache cache.Cache
}

func (m managerFor) GetConfig() *rest.Config { return m.cfg }
func (m managerFor) GetCache() cache.Cache   { return m.cache }

type objectID struct{ kind, name string }

func idOf(obj client.Object) objectID {
	return objectID{obj.GetObjectKind().GroupVersionKind().Kind, obj.GetName()}
}

type snapshot map[objectID]*unstructured.Unstructured

// read lists a namespace on the server, and waits until the cache shows the same.
func (c *cluster) read(namespace string) snapshot {
	live := snapshot{}
	for _, sample := range (shop.App{}).Objects() {
		gvk := sample.GetObjectKind().GroupVersionKind()
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		require.NoError(c.tb, c.client.List(c.tb.Context(), list, client.InNamespace(namespace)))
		for _, obj := range list.Items {
			live[idOf(&obj)] = &obj
			typed, err := scheme.Scheme.New(gvk)
			require.NoError(c.tb, err)
			c.awaitCached(&obj, typed.(client.Object))
			c.awaitCached(&obj, obj.NewEmptyInstance().(client.Object))
		}
	}
	return live
}

func (c *cluster) awaitCached(live, into client.Object) {
	err := wait.PollUntilContextTimeout(c.tb.Context(), 5*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := c.manager.GetCache().Get(ctx, client.ObjectKeyFromObject(live), into)
		return err == nil && into.GetResourceVersion() == live.GetResourceVersion(), client.IgnoreNotFound(err)
	})
	require.NoError(c.tb, err, "waiting for the cache to show %v", idOf(live))
}

func (c *cluster) writeStatus(live snapshot) {
	for id, obj := range live {
		if text, ok := statusPatches[id.kind]; ok {
			after, patch := obj.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(text))
			require.NoError(c.tb, c.client.Status().Patch(c.tb.Context(), after, patch, client.FieldOwner("status-writer")))
			require.NotEqual(c.tb, obj.GetResourceVersion(), after.GetResourceVersion(), "the status of %v did not change", id)
		}
	}
}

// empty keeps one round's objects from weighing on the next.
func (c *cluster) empty(namespace string) {
	for _, sample := range (shop.App{}).Objects() {
		require.NoError(c.tb, c.client.DeleteAllOf(c.tb.Context(), sample, client.InNamespace(namespace)))
	}
}

func toUnstructured(tb testing.TB, obj client.Object) *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	require.NoError(tb, err)
	delete(content, "status")
	return &unstructured.Unstructured{Object: content}
}

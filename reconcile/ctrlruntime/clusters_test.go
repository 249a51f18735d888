package ctrlruntime_test

import (
	"maps"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	testenv.Main(m)
}

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

func watchedKinds() []kreconcile.Object {
	return []kreconcile.Object{&ScaledObject{}, &appsv1.Deployment{}, &autoscalingv2.HorizontalPodAutoscaler{}, &corev1.ConfigMap{}}
}

// server is a namespace on an API server that has our CRD, with a manager whose cache runs.
type server struct {
	t         *testing.T
	namespace string
	// direct has no cache, and its requests are not counted.
	direct   client.Client
	manager  ctrl.Manager
	requests atomic.Int64
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func startManager(t *testing.T, cfg *rest.Config) *server {
	s := &server{t: t, namespace: testenv.Namespace(t, cfg)}
	var err error
	s.direct, err = client.New(cfg, client.Options{Scheme: newScheme()})
	require.NoError(t, err)
	crds, err := manifest.ReadFS(os.DirFS("testdata"), "scaledobjects.yaml")
	require.NoError(t, err)
	require.NoError(t, client.IgnoreAlreadyExists(s.direct.Create(t.Context(), crds[0])))
	require.Eventually(t, func() bool { return s.direct.List(t.Context(), &ScaledObjectList{}) == nil }, patience, tick)

	counted := rest.CopyConfig(cfg)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if !r.URL.Query().Has("watch") {
				s.requests.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	s.manager, err = ctrl.NewManager(counted, ctrl.Options{
		Scheme: s.direct.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{s.namespace: {}}},
	})
	require.NoError(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- s.manager.Start(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	require.True(t, s.manager.GetCache().WaitForCacheSync(t.Context()))
	return s
}

// awaitCache waits until the cache shows the namespace as the server does.
func (s *server) awaitCache() {
	versions := func(reader client.Reader) map[string]bool {
		seen := map[string]bool{}
		for _, list := range []client.ObjectList{&ScaledObjectList{}, &appsv1.DeploymentList{}, &autoscalingv2.HorizontalPodAutoscalerList{}, &corev1.ConfigMapList{}} {
			require.NoError(s.t, reader.List(s.t.Context(), list, client.InNamespace(s.namespace)))
			require.NoError(s.t, meta.EachListItem(list, func(item runtime.Object) error {
				seen[string(item.(client.Object).GetUID())+item.(client.Object).GetResourceVersion()] = true
				return nil
			}))
		}
		return seen
	}
	onServer := versions(s.direct)
	require.Eventually(s.t, func() bool { return maps.Equal(onServer, versions(s.manager.GetCache())) }, patience, tick)
}

package fake_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake"
)

func TestCloseLeavesNoGoroutine(t *testing.T) {
	// Goroutines inherit a label, which tells ours from those that other tests left.
	running := func() bool {
		var profile strings.Builder
		assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		return strings.Contains(profile.String(), `"test":"close"`)
	}
	var cluster *fake.Cluster
	pprof.Do(context.Background(), pprof.Labels("test", "close"), func(ctx context.Context) {
		var err error
		cluster, err = fake.Start(fake.Options{})
		require.NoError(t, err)
		// Nobody stops this watch or cancels its context.
		_, err = configMaps(cluster.Config()).Watch(ctx, metav1.ListOptions{})
		require.NoError(t, err)
	})
	require.True(t, running(), "the client reads its watch")
	cluster.Close()
	cluster.Close()
	require.Eventually(t, func() bool { return !running() }, patience, tick)

	_, err := configMaps(cluster.Config()).List(t.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, "the fake cluster is closed")
}

func TestNewClosesTheClusterWhenTheTestEnds(t *testing.T) {
	var cluster *fake.Cluster
	t.Run("inner", func(t *testing.T) { cluster = fake.New(t, fake.Options{}) })
	_, err := configMaps(cluster.Config()).List(t.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, "closed")
}

func TestPausedWatchesCatchUpInOrder(t *testing.T) {
	t.Parallel()
	cluster := fake.New(t, fake.Options{})
	maps := configMaps(cluster.Config())
	create := func(name string) {
		_, err := maps.Create(t.Context(), configMap(name), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	// This watch ends after a second, so what it has sent by then is all that it would send.
	sent := func(from string) (names []string) {
		w, err := maps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: from, TimeoutSeconds: ptr.To[int64](1)})
		require.NoError(t, err)
		for event := range w.ResultChan() {
			names = append(names, event.Object.(metav1.Object).GetName())
		}
		return names
	}
	start, err := maps.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	open, err := maps.Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)

	create("a")
	resumeFirst := cluster.PauseWatches()
	create("b")
	resumeSecond := cluster.PauseWatches()
	create("c")
	assert.Equal(t, []string{"a"}, sent(start.ResourceVersion))
	_, err = maps.Get(t.Context(), "c", metav1.GetOptions{})
	require.NoError(t, err, "a get stays fresh")

	resumeFirst()
	resumeFirst()
	assert.Equal(t, []string{"a", "b"}, sent(start.ResourceVersion))
	resumeSecond()
	for _, name := range []string{"a", "b", "c"} {
		assert.Equal(t, name, (<-open.ResultChan()).Object.(metav1.Object).GetName())
	}
}

func TestAServiceAccountMayDoWhatItsRolesPermit(t *testing.T) {
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{
		parse(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: operator},
			roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, namespace: system, name: operator}]}`),
	}})
	maps := configMaps(cluster.ConfigForServiceAccount("system", "operator"))
	_, err := maps.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	_, err = maps.Create(t.Context(), configMap("a"), metav1.CreateOptions{})
	assert.EqualError(t, err, `configmaps is forbidden: User "system:serviceaccount:system:operator" `+
		`cannot create resource "configmaps" in API group "" in the namespace "default"`)
	assert.Len(t, cluster.Requests(), 2)
}

func BenchmarkStart(b *testing.B) {
	for _, c := range []struct {
		name string
		opts fake.Options
	}{
		{"empty", fake.Options{}},
		{"envtest", fake.Options{Envtest: true}},
		{"client-go scheme", fake.Options{Scheme: scheme.Scheme}},
		{"a CRD and two objects", fake.Options{Scheme: widgetScheme(b), Objects: []runtime.Object{
			widgetCRD(b, `{type: object, properties: {size: {type: integer, default: 3}}}`), &Widget{ObjectMeta: named("a")}, configMap("a"),
		}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			fake.New(b, c.opts) // The first in a process parses client-go's schema.
			b.ReportAllocs()
			for b.Loop() {
				cluster, err := fake.Start(c.opts)
				require.NoError(b, err)
				cluster.Close()
			}
		})
	}
}

func BenchmarkApply(b *testing.B) {
	maps := configMaps(fake.New(b, fake.Options{}).ConfigAs("m"))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		desired := corev1ac.ConfigMap("a", "default").WithData(map[string]string{"n": strings.Repeat("x", i%2)})
		_, err := maps.Apply(b.Context(), desired, metav1.ApplyOptions{})
		require.NoError(b, err)
	}
}

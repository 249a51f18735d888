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

func BenchmarkStart(b *testing.B) {
	for _, c := range []struct {
		name string
		opts fake.Options
	}{
		{"empty", fake.Options{}},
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

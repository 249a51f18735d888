package reconcile_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile"
)

// These benchmarks time the library alone. hack/bench.sh compares it with others on a real server.

func deploymentWithEnv(entries int) *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	container := corev1.Container{
		Name: "web", Image: "web:1", Ports: []corev1.ContainerPort{{ContainerPort: 80}},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("100m")}},
	}
	for i := range entries {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("VAR_", i*7919%entries), Value: "1"})
	}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", Labels: labels}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
	}}
}

func configMapWithKeys(keys int) *corev1.ConfigMap {
	data := map[string]string{}
	for i := range keys {
		data[fmt.Sprint("key-", i)] = "1"
	}
	return settings(data)
}

// fleet is a cache that has one live object under every name.
type fleet struct {
	cluster *fake.Cluster
	opts    reconcile.Options
	created int
}

func newFleet[T any, P interface {
	*T
	reconcile.Object
}](tb testing.TB, desired P, disableSSA bool) *fleet {
	f := &fleet{cluster: fake.New(tb, fake.Options{}), opts: reconcile.Options{FieldManager: manager, DisableSSA: disableSSA, OmitObject: true}}
	live := P(new(T))
	require.NoError(tb, must(f.start().Apply(ctx, desired)).Into(live))
	f.created = len(f.cluster.Requests())
	f.opts.Cache = reconcile.Cache{Kinds: []reconcile.Object{live}, Get: func(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
		*into.(P) = *live
		into.SetName(key.Name)
		into.SetUID(types.UID(key.Name))
		return nil
	}}
	return f
}

func (f *fleet) start() *reconcile.Applier {
	return must(reconcile.NewForConfig(f.cluster.Config(), f.opts))
}

func (f *fleet) requireNoRequests(tb testing.TB) {
	for _, r := range f.cluster.Requests()[f.created:] {
		require.True(tb, r.IsDiscovery(), r)
	}
}

func names(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprint("web-", i)
	}
	return all
}

func BenchmarkNoOp(b *testing.B) {
	desired := deploymentWithEnv(5)
	f := newFleet(b, desired, false)
	for _, objects := range []int{1000, 100_000} {
		a, all := f.start(), names(objects)
		pass := func(own *appsv1.Deployment, i int) {
			own.Name = all[i%objects]
			must(a.Apply(ctx, own))
		}
		for i := range objects {
			pass(desired, i)
		}
		b.Run(fmt.Sprint("objects=", objects), func(b *testing.B) {
			b.ReportAllocs()
			for i := range b.N {
				pass(desired, i)
			}
		})
		b.Run(fmt.Sprint("objects=", objects, "/parallel"), func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for own, i := desired.DeepCopy(), 0; pb.Next(); i++ {
					pass(own, i)
				}
			})
		})
	}
	f.requireNoRequests(b)
}

func BenchmarkSize(b *testing.B) {
	run := func(name string, desired reconcile.Object, f *fleet) {
		a := f.start()
		must(a.Apply(ctx, desired))
		b.Run(name+"/remembered", func(b *testing.B) {
			for b.Loop() {
				must(a.Apply(ctx, desired))
			}
		})
		// Under a new name the object is not remembered, so it is merged and compared in full.
		b.Run(name+"/compared", func(b *testing.B) {
			for b.Loop() {
				desired.SetName(freshName())
				must(a.Apply(ctx, desired))
			}
		})
		f.requireNoRequests(b)
	}
	for _, s := range []strategy{"ssa", "merge"} {
		for _, n := range []int{5, 500, 5000} {
			web := deploymentWithEnv(n)
			run(fmt.Sprintf("%s/env=%d", s, n), web, newFleet(b, web, s == "merge"))
		}
		for _, n := range []int{1000, 10_000} {
			data := configMapWithKeys(n)
			run(fmt.Sprintf("%s/keys=%d", s, n), data, newFleet(b, data, s == "merge"))
		}
	}
}

// BenchmarkSetAtRest reports the time of a pass, and the memory that the Applier keeps, per member.
func BenchmarkSetAtRest(b *testing.B) {
	for _, members := range []int{10, 1000, 10_000} {
		b.Run(fmt.Sprint("members=", members), func(b *testing.B) {
			cluster, cached := fake.New(b, fake.Options{}), map[string]*corev1.ConfigMap{}
			opts := reconcile.Options{FieldManager: manager, OmitObject: true}
			opts.Cache = reconcile.Cache{Kinds: []reconcile.Object{&corev1.ConfigMap{}}, Get: func(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
				if cached[key.Name] == nil {
					return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
				}
				*into.(*corev1.ConfigMap) = *cached[key.Name]
				return nil
			}}
			set := reconcile.Set{Name: "shop", Namespace: "default"}
			for _, name := range names(members) {
				set.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"a": "1"}})
			}
			a := must(reconcile.NewForConfig(cluster.Config(), opts))
			must(a.ApplySet(ctx, set))
			for _, live := range must(kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{})).Items {
				cached[live.Name] = &live
			}
			requests := len(cluster.Requests())
			for b.Loop() {
				require.True(b, must(a.ApplySet(ctx, set)).Done)
			}
			require.Len(b, cluster.Requests(), requests)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*members), "ns/member")

			with := heapInUse()
			runtime.KeepAlive(a)
			a = nil
			b.ReportMetric(float64(with-heapInUse())/float64(members), "kept-B/member")
			runtime.KeepAlive(cached)
			runtime.KeepAlive(set)
		})
	}
}

func heapInUse() int64 {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) //nolint:gosec // It fits.
}

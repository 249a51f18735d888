package reconcile_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	DeepCopyInto(*T)
}](tb testing.TB, desired P, disableSSA bool) *fleet {
	f := &fleet{cluster: fake.New(tb, fake.Options{}), opts: reconcile.Options{FieldManager: manager, DisableSSA: disableSSA}}
	live := P(new(T))
	require.NoError(tb, must(f.start().Apply(ctx, desired)).Into(live))
	f.created = len(f.cluster.Requests())
	f.opts.Cache = reconcile.Cache{Kinds: []reconcile.Object{live}, Get: func(_ context.Context, key types.NamespacedName, into reconcile.Object) error {
		live.DeepCopyInto(into.(P))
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

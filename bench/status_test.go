package bench

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/reconcile"
)

// BenchmarkStatus times what a reconciler does about its status, given the object from the cache.
func BenchmarkStatus(b *testing.B) {
	c := startCluster(b)
	applier := newApplier(b, c.manager, reconcile.Options{OmitObject: true})
	ways := []struct {
		name  string
		write func(ctx context.Context, obj *appsv1.Deployment, status appsv1.DeploymentStatus) error
	}{
		{"ApplyStatus", func(ctx context.Context, obj *appsv1.Deployment, status appsv1.DeploymentStatus) error {
			obj.Status = status
			_, err := applier.ApplyStatus(ctx, obj)
			return err
		}},
		{"DeepEqual, then Status().Update", func(ctx context.Context, obj *appsv1.Deployment, status appsv1.DeploymentStatus) error {
			if equality.Semantic.DeepEqual(obj.Status, status) {
				return nil
			}
			obj.Status = status
			return c.client.Status().Update(ctx, obj)
		}},
	}
	apps := firstApps(*appCount)
	lanes := make([]*lane, len(ways))
	for i := range ways {
		lanes[i] = newLane(c, bareSSA)
		lanes[i].time(apps, create, &cost{})
	}
	// pass returns the mean time of giving each Deployment a status.
	pass := func(way int, replicas int32) float64 {
		l := lanes[way]
		l.refresh()
		var total time.Duration
		for _, obj := range l.desired(apps, create) {
			if live, ok := obj.(*appsv1.Deployment); ok {
				require.NoError(b, c.manager.GetCache().Get(b.Context(), client.ObjectKeyFromObject(obj), live))
				start := time.Now()
				err := ways[way].write(b.Context(), live, appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: replicas})
				total += time.Since(start)
				require.NoError(b, err)
			}
		}
		return cost{objects: len(apps), time: total}.milliseconds()
	}
	changes, noOps := make([]sample, len(ways)), make([]sample, len(ways))
	for round := range int32(*roundCount) {
		for way := range ways {
			changes[way] = changes[way].with(pass(way, round+1))
			noOps[way] = noOps[way].with(pass(way, round+1))
		}
	}
	printHeader(os.Stdout, "time per status", "change", "no-op")
	for i, way := range ways {
		printRow(os.Stdout, way.name, duration(changes[i].median()), duration(noOps[i].median()))
	}
	fmt.Println()
}

package ctrlruntime_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// BenchmarkParents prints what each parent costs a Controller as their number grows. The fake runs in
// this process, so the times include its work. The memory is what a restart adds to the live heap, which
// leaves the fake's own out.
func BenchmarkParents(b *testing.B) {
	table := "\n| per parent, on the fake | bring-up | restart | resync | live heap |\n| --- | --- | --- | --- | --- |\n"
	for _, parents := range []int{1000, 10_000} {
		opts := fake.Options{Scheme: shopScheme()}
		for i := range parents {
			opts.Objects = append(opts.Objects, &Shop{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("shop-", i)}, Spec: map[string]string{"colour": "red"}})
		}
		cluster, err := fake.Start(opts)
		require.NoError(b, err)

		first := startTimed(b, cluster.Config(), parents)
		bringUp := first.untilAllAreReady()
		// Its passes end with a write of the status, which the next pass of each parent comes after.
		first.resync()
		first.stop()

		before := liveHeap()
		second := startTimed(b, cluster.Config(), parents)
		restart := second.untilAllAreReady()
		resync := second.resync()
		heap := liveHeap() - before
		second.stop()
		cluster.Close()

		each := func(total time.Duration) float64 { return float64(total.Microseconds()) / float64(parents) }
		table += fmt.Sprintf("| %d parents | %.1f ms | %.0f µs | %.0f µs | %.1f KiB |\n",
			parents, each(bringUp)/1000, each(restart), each(resync), heap/1024/float64(parents))
	}
	fmt.Println(table)
}

func liveHeap() float64 {
	// It takes two collections to empty a sync.Pool.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// timedOperator times how long it takes until each parent has had a pass that found it ready.
type timedOperator struct {
	tb      testing.TB
	parents int
	since   time.Time
	stop    func()
	done    chan struct{}

	mu    sync.Mutex
	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
	ready sets.Set[string]
}

func startTimed(tb testing.TB, cfg *rest.Config, parents int) *timedOperator {
	o := &timedOperator{tb: tb, parents: parents, since: time.Now(), done: make(chan struct{}, 1), ready: sets.New[string]()}
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{Scheme: shopScheme(), Metrics: metricsserver.Options{BindAddress: "0"}})
	require.NoError(tb, err)
	keepQueue := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.queue = queue
		return nil
	})
	b := ctrl.NewControllerManagedBy(mgr).WatchesRawSource(keepQueue).WithOptions(controller.Options{MaxConcurrentReconciles: 4, SkipNameValidation: ptr.To(true)})
	require.NoError(tb, shopController{Options: kreconcile.Options{FieldManager: "shop"}, Desired: threeMembers, Status: o.note}.Complete(mgr, b))

	ctx, cancel := context.WithCancel(tb.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	o.stop = func() {
		cancel()
		require.NoError(tb, <-stopped)
	}
	return o
}

func (o *timedOperator) note(_ context.Context, shop *Shop, result kreconcile.SetResult) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if result.Done && !o.ready.Has(shop.Name) && o.ready.Insert(shop.Name).Len() == o.parents {
		o.done <- struct{}{}
	}
	return nil
}

func (o *timedOperator) untilAllAreReady() time.Duration {
	select {
	case <-o.done:
	case <-time.After(10 * time.Minute):
		o.tb.Fatal("some parent does not become ready")
	}
	return time.Since(o.since)
}

func (o *timedOperator) resync() time.Duration {
	o.mu.Lock()
	o.since = time.Now()
	for name := range o.ready {
		var request ctrl.Request
		request.Namespace, request.Name = metav1.NamespaceDefault, name
		o.queue.Add(request)
	}
	clear(o.ready)
	o.mu.Unlock()
	return o.untilAllAreReady()
}

//go:build unix

package bench

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/testenv"
)

// BenchmarkClientCPU measures the CPU time that this process spends on a change. No informer runs,
// because its work is the same for every contender and would hide the difference.
func BenchmarkClientCPU(b *testing.B) {
	c := startCluster(b)
	contenders := []*contender{underSSA, bareSSA, jsonSSA}
	times := map[*contender][]float64{}
	// What this process does only once stays out of the first round.
	c.cpuPerChange(underSSA)
	for range *roundCount {
		for _, who := range contenders {
			times[who] = append(times[who], c.cpuPerChange(who))
		}
	}
	printHeader(os.Stdout, "client CPU per change", "median", "ours against it (range)")
	for _, who := range contenders {
		var own, ratios sample
		for round, ms := range times[who] {
			own, ratios = own.with(ms), ratios.with(times[underSSA][round]/ms)
		}
		against := ratios.ratios()
		if who == underSSA {
			against = ""
		}
		printRow(os.Stdout, who.name, duration(own.median()), against)
	}
	fmt.Println()
}

func (c *cluster) cpuPerChange(who *contender) (milliseconds float64) {
	ctx, apps, frozen := c.tb.Context(), firstApps(*appCount), frozenCache{objects: map[frozenKey]client.Object{}}
	l := &lane{cluster: c, contender: who, namespace: testenv.Namespace(c.tb, c.cfg)}
	defer c.empty(l.namespace)
	l.converge = who.start(c.tb, managerFor{c.manager, c.cfg, frozen})
	l.time(apps, create, &cost{})
	for _, obj := range l.desired(apps, create) {
		require.NoError(c.tb, c.client.Get(ctx, client.ObjectKeyFromObject(obj), obj))
		frozen.objects[frozenKey{reflect.TypeOf(obj), obj.GetName()}] = obj
	}
	objects := l.desired(apps, change)
	runtime.GC()
	before := cpuTime(c.tb)
	require.NoError(c.tb, l.converge(ctx, nil, objects))
	return cost{objects: len(objects), time: cpuTime(c.tb) - before}.milliseconds()
}

func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

type frozenKey struct {
	goType reflect.Type
	name   string
}

// frozenCache has objects as they were read once. It has no method but Get.
type frozenCache struct {
	cache.Cache
	objects map[frozenKey]client.Object
}

func (f frozenCache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	obj, ok := f.objects[frozenKey{reflect.TypeOf(into), key.Name}]
	if !ok {
		return fmt.Errorf("%s is not cached", key)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(obj).Elem())
	return nil
}

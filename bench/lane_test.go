package bench

import (
	"context"
	"fmt"
	"net/http"
	"runtime/pprof"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/bench/internal/shop"
	"github.com/kconverge/kconverge/internal/testenv"
)

// lane is one contender in one round.
type lane struct {
	*cluster
	contender *contender
	namespace string
	owner     client.Object
	converge  convergeAll
	requests  atomic.Int64
	// live is the namespace as it was last read.
	live snapshot
}

func newLane(c *cluster, who *contender) *lane {
	l := &lane{cluster: c, contender: who, namespace: testenv.Namespace(c.tb, c.cfg)}
	l.owner = &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: "shop"}}
	require.NoError(c.tb, c.client.Create(c.tb.Context(), l.owner))
	l.restart()
	return l
}

// restart gives the contender a new client and no memory. Creating a spare app then pays for discovery.
func (l *lane) restart() {
	cfg := rest.CopyConfig(l.cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{next, &l.requests} })
	l.converge = l.contender.start(l.tb, managerFor{l.manager, cfg, l.manager.GetCache()})
	spare := shop.App{Namespace: l.namespace, Name: "spare-" + rand.String(8)}
	require.NoError(l.tb, l.converge(l.tb.Context(), l.owner, l.inputs(spare.Objects())), l.contender.name)
}

func (l *lane) refresh() { l.live = l.read(l.namespace) }

func firstApps(n int) []int {
	apps := make([]int, n)
	for i := range apps {
		apps[i] = i
	}
	return apps
}

// desired builds the objects of some apps anew, as each pass of a reconciler does.
func (l *lane) desired(apps []int, p *phase) (objects []client.Object) {
	for _, i := range apps {
		objects = append(objects, shop.App{Namespace: l.namespace, Name: fmt.Sprint("shop-", i), Revision: p.revision}.Objects()...)
	}
	return objects
}

func (l *lane) inputs(objects []client.Object) []client.Object {
	if l.contender.wantsUnstructured {
		for i, obj := range objects {
			objects[i] = toUnstructured(l.tb, obj)
		}
	}
	return objects
}

// time converges a batch, and adds what that took to the total.
func (l *lane) time(apps []int, p *phase, total *cost) {
	objects := l.inputs(l.desired(apps, p))
	l.requests.Store(0)
	pprof.Do(l.tb.Context(), pprof.Labels("contender", l.contender.name, "phase", p.name), func(ctx context.Context) {
		start := time.Now()
		if err := l.converge(ctx, l.owner, objects); err != nil {
			l.tb.Fatalf("%s, %s: %v", l.contender.name, p.name, err)
		}
		total.time += time.Since(start)
	})
	total.requests += l.requests.Load()
	total.objects += len(objects)
}

// verify fails the run unless the phase left the objects as desired, and wrote only if it had to.
func (l *lane) verify(apps []int, p *phase) {
	before := l.live
	l.refresh()
	for _, desired := range l.desired(apps, p) {
		id := idOf(desired)
		where := fmt.Sprintf("%s, %s: %s %s", l.contender.name, p.name, id.kind, id.name)
		require.NotNil(l.tb, l.live[id], where)
		requireWithin(l.tb, toUnstructured(l.tb, desired).Object, l.live[id].Object, where+": ")
		written := before[id] == nil || before[id].GetResourceVersion() != l.live[id].GetResourceVersion()
		require.Equal(l.tb, p.writes, written, "%s: whether it was written", where)
	}
}

// requireWithin lets got have more keys than want, since the server adds defaults.
func requireWithin(tb testing.TB, want, got any, path string) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			requireWithin(tb, value, fields[key], path+"."+key)
		}
	case []any:
		require.Len(tb, got, len(want), path)
		for i, value := range want {
			requireWithin(tb, value, got.([]any)[i], fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		require.Equal(tb, want, got, path)
	}
}

type counter struct {
	next     http.RoundTripper
	requests *atomic.Int64
}

func (c counter) RoundTrip(r *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return c.next.RoundTrip(r)
}

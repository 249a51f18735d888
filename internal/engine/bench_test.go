package engine_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

const webServer = `{metadata: {labels: {app: web}}, container: {image: "web:%d", ports: [{containerPort: 80}], resources: {requests: {cpu: 100m}},
	env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}, {name: D, value: d}, {name: E, value: e}]}}`

// BenchmarkDeployment times a plan for a Deployment that has a status, and the review of a change.
func BenchmarkDeployment(b *testing.B) {
	for _, strategy := range everyStrategy {
		s := begin(b, fake.New(b, fake.Options{AutoReady: true}).Config(), "Deployment", strategy)
		s.write(fmt.Sprintf(webServer, 1))
		same, changed := s.input(fmt.Sprintf(webServer, 1)), s.input(fmt.Sprintf(webServer, 2))
		reply, err := s.send(changed, s.compute(changed).Request, nil)
		require.NoError(b, err)

		b.Run(strategyNames[strategy]+"/same", func(b *testing.B) {
			for b.Loop() {
				if plan, err := engine.Compute(same); err != nil || plan.Verdict != engine.Same {
					b.Fatal(plan, err)
				}
			}
		})
		b.Run(strategyNames[strategy]+"/changed", func(b *testing.B) {
			for b.Loop() {
				if plan, err := engine.Compute(changed); err != nil || len(plan.Review(reply).Changes) != 1 {
					b.Fatal(plan, err)
				}
			}
		})
	}
}

// manyIgnored is a map of many keys, of which a tenth are ignored and one is changed.
func manyIgnored(t testing.TB, kind string, keys int) engine.Input {
	s := begin(t, fake.New(t, fake.Options{}).Config(), kind, engine.SSA)
	// A ConfigMap's data is owned key by key, and a nodeSelector as one value.
	path := map[string]string{"ConfigMap": "data", "Deployment": "spec.template.spec.nodeSelector"}[kind]
	values, ignored := object{}, []string{}
	for i := range keys {
		values[fmt.Sprint("key-", i)] = "a"
		if i%10 == 1 {
			ignored = append(ignored, fmt.Sprint(path, ".key-", i))
		}
	}
	in := s.input(`{}`, ignoring(ignored...))
	in.Desired = s.edited(in.Desired, object{path: values})
	var err error
	in.Live, err = s.send(in, s.compute(in).Request, nil)
	require.NoError(t, err)
	in.Desired = s.edited(in.Desired, object{path + ".key-0": "b", path + ".key-1": "b"})
	require.Len(t, s.compute(in).Changes, 1)
	return in
}

func BenchmarkManyIgnoredPaths(b *testing.B) {
	for _, kind := range []string{"ConfigMap", "Deployment"} {
		for _, keys := range []int{1000, 10_000} {
			in := manyIgnored(b, kind, keys)
			b.Run(fmt.Sprint(kind, "/keys=", keys), func(b *testing.B) {
				for b.Loop() {
					_, _ = engine.Compute(in)
				}
			})
		}
	}
}

func TestMemoryGrowsLinearlyWithKeysAndIgnoredPaths(t *testing.T) {
	for _, kind := range []string{"ConfigMap", "Deployment"} {
		allocated := func(keys int) uint64 {
			in := manyIgnored(t, kind, keys)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := engine.Compute(in)
			runtime.ReadMemStats(&after)
			require.NoError(t, err)
			return after.TotalAlloc - before.TotalAlloc
		}
		// Quadratic growth would be a hundredfold.
		keys := testsize.Of(100, 400)
		require.Less(t, allocated(10*keys), 25*allocated(keys), kind)
	}
}

package apply

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

func TestManyWritersAndARestartingServer(t *testing.T) {
	t.Parallel()
	const workers, rounds = 12, 12
	server := testenv.Start(t)
	c := e2e.Connect(t, server.Config())
	// One merges and one applies, under the same manager, as during a rolling upgrade.
	appliers := []*e2e.Applier{c.Applier(reconcile.Options{}), c.Applier(reconcile.Options{DisableSSA: true})}
	objects := []*unstructured.Unstructured{c.Manifest("Scaler", `{}`), c.Manifest("Scaler", `{}`), c.Manifest("Scaler", `{}`)}
	endpoint := c.Endpoint(objects[0])
	for _, u := range objects {
		appliers[0].Must(reconcile.Created, e2e.With(u, int64(0), "spec", "budget"))
	}
	// persist repeats a call through conflicts and the outage, as a controller's queue does.
	persist := func(call func(context.Context) error) {
		assert.NoError(t, wait.PollUntilContextTimeout(t.Context(), 5*e2e.Tick, 5*e2e.Patience, true, func(ctx context.Context) (bool, error) {
			err := call(ctx)
			if reconcile.IsTerminal(err) {
				return false, err
			}
			return err == nil, nil
		}))
	}

	var halfway, done sync.WaitGroup
	work := func(step func(round int)) {
		halfway.Add(1)
		done.Add(1)
		go func() {
			defer done.Done()
			for round := range rounds {
				if round == rounds/3 {
					halfway.Done()
				}
				step(round)
			}
		}()
	}
	for worker := range workers {
		work(func(round int) {
			desired := e2e.With(objects[worker%len(objects)], e2e.Object{fmt.Sprint("worker-", worker): int64(round)}, "spec", "values")
			if round%4 == 3 {
				desired = e2e.Annotated(desired, "replace", "true")
			}
			persist(func(ctx context.Context) error { _, err := appliers[worker%2].Apply(ctx, desired); return err })
		})
	}
	for _, u := range objects {
		work(func(round int) {
			patch := fmt.Sprintf(`{"apiVersion":%q,"kind":"Scaler","metadata":{"finalizers":["scenarios.example/rival-%d"]}}`, u.GetAPIVersion(), round)
			persist(func(ctx context.Context) error {
				_, err := endpoint.Patch(ctx, u.GetName(), types.ApplyPatchType, []byte(patch), metav1.PatchOptions{FieldManager: fmt.Sprint("rival-", round)})
				return err
			})
		})
	}
	halfway.Wait()
	assert.NoError(t, server.Restart())
	done.Wait()

	for _, u := range objects {
		desired := e2e.With(u, e2e.Object{"last": "1"}, "spec", "values")
		persist(func(ctx context.Context) error { _, err := appliers[0].Apply(ctx, desired); return err })
		live := appliers[1].Must(reconcile.Unchanged, desired).Object
		require.Equal(t, e2e.Object{"last": "1"}, jsonval.Get(live.Object, "spec", "values"), "every worker's field is pruned")
		require.Len(t, live.GetFinalizers(), rounds, "none of the rival's is lost")
	}
}

package apply

import (
	"errors"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// party is one of two managers that converge one object with the library.
type party struct {
	*e2e.Cluster
	rapid   *rapid.T
	manager string
	kind    string
	cache   *e2e.Snapshot
	applier *e2e.Applier
	policy  reconcile.OnConflict
	// inForce are the values, by slot, that it has applied and that the other has not taken since.
	inForce map[int]any
}

func (p *party) restart(policy reconcile.OnConflict) {
	p.policy = policy
	p.applier = p.Applier(reconcile.Options{
		FieldManager: p.manager, DisableSSA: rapid.Bool().Draw(p.rapid, "disable ssa"),
		Conflicts: reconcile.ConflictPolicy{Default: policy}, Cache: drawCache(p.rapid, p.cache),
	})
}

// apply checks one call: it never removes a value of the other's, and changes one only by force.
func (p *party) apply(w wish, other *party) reconcile.Action {
	t := p.rapid
	p.cache.Sync()
	result, err := p.applier.Apply(t.Context(), render(p.Cluster, p.cache.Of.GetName(), p.kind, w))
	t.Logf("%s applies %v: %v %+v %v", p.manager, w.values, result, result.Changes, err)
	isRefused := errors.As(err, new(*reconcile.ConflictError))
	if !isRefused {
		require.NoError(t, err)
		p.inForce = map[int]any{}
	}
	live := p.Get(p.cache.Of)
	for i, s := range slots[p.kind] {
		if ours, wanted := w.values[i]; wanted && !isRefused {
			require.Equal(t, ours, s.in(live), "%s is applied", s.whole())
			p.inForce[i] = ours
			if p.policy == reconcile.Force && !reflect.DeepEqual(ours, other.inForce[i]) {
				delete(other.inForce, i)
			}
		}
		if theirs, isTheirs := other.inForce[i]; isTheirs {
			require.Equal(t, theirs, s.in(live), "%s is %s's", s.whole(), other.manager)
		}
	}
	return result.Action
}

func TestTwoManagersShareAnObjectAndLeaveNothingBehind(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		check(t, c, func(t *rapid.T, c *e2e.Cluster, kind string) {
			blank := c.Named(e2e.FreshName(), kind, nil)
			var parties [2]*party
			for i, name := range []string{"alice", "bob"} {
				parties[i] = &party{Cluster: c, rapid: t, manager: name, kind: kind, cache: c.Snapshot(blank)}
				parties[i].restart(reconcile.Force)
			}
			for range rapid.IntRange(2, 8).Draw(t, "calls") {
				i := rapid.IntRange(0, 1).Draw(t, "party")
				if rapid.Bool().Draw(t, "restart") {
					parties[i].restart(rapid.SampledFrom([]reconcile.OnConflict{reconcile.Force, reconcile.Fail}).Draw(t, "policy"))
				}
				parties[i].apply(drawWish(t, kind), parties[1-i])
			}

			// Once both want nothing, each has a pass in which to prune what the other let go of.
			for _, p := range parties {
				p.restart(reconcile.Force)
			}
			for _, i := range []int{0, 1, 0, 1} {
				parties[i].apply(wish{}, parties[1-i])
			}
			requireBare(t, c, blank)
			for i, p := range parties {
				require.Equal(t, reconcile.Unchanged, p.apply(wish{}, parties[1-i]))
			}
		})
	})
}

func requireBare(t *rapid.T, c *e2e.Cluster, blank *unstructured.Unstructured) {
	live := c.Get(blank)
	t.Logf("%v", live.Object["metadata"])
	require.Equal(t, essence(freshFrom(c, render(c, blank.GetName(), blank.GetKind(), wish{}))), essence(live))
}

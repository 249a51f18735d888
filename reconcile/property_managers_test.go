package reconcile_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/reconcile"
)

// party is one of two managers that converge one object with the library.
type party struct {
	*cluster
	rapid   *rapid.T
	manager string
	kind    string
	cache   *snapshot
	applier *applier
	policy  reconcile.OnConflict
	// inForce are the values, by slot, that it has applied and that the other has not taken since.
	inForce map[int]any
}

func (p *party) restart(policy reconcile.OnConflict) {
	p.policy = policy
	p.applier = p.cluster.applier(reconcile.Options{
		FieldManager: p.manager, DisableSSA: rapid.Bool().Draw(p.rapid, "disable ssa"),
		Conflicts: reconcile.ConflictPolicy{Default: policy}, Cache: drawCache(p.rapid, p.cache),
	})
}

// apply checks one call: it never removes a value of the other's, and changes one only by force.
func (p *party) apply(w wish, other *party) reconcile.Action {
	t := p.rapid
	p.cache.sync()
	result, err := p.applier.Apply(t.Context(), p.render(p.cache.of.GetName(), p.kind, w))
	t.Logf("%s applies %v: %v %+v %v", p.manager, w.values, result, result.Changes, err)
	isRefused := errors.As(err, new(*reconcile.ConflictError))
	if !isRefused {
		require.NoError(t, err)
		p.inForce = map[int]any{}
	}
	live := p.get(p.cache.of)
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
	onBoth(t, func(t *testing.T, c *cluster) {
		check(t, c, func(t *rapid.T, c *cluster, kind string) {
			blank := c.named(freshName(), kind, nil)
			var parties [2]*party
			for i, name := range []string{"alice", "bob"} {
				parties[i] = &party{cluster: c, rapid: t, manager: name, kind: kind, cache: c.snapshot(blank)}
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

func requireBare(t *rapid.T, c *cluster, blank *unstructured.Unstructured) {
	live := c.get(blank)
	t.Logf("%v", live.Object["metadata"])
	require.Equal(t, essence(c.freshFrom(c.render(blank.GetName(), blank.GetKind(), wish{}))), essence(live))
}

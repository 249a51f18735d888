package reconcile_test

import (
	"errors"
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/reconcile"
)

// check runs a property on the kinds that have slots.
func check(t *testing.T, c *cluster, property func(*rapid.T, *cluster, string)) {
	c.install(readGadgets(t))
	c.awaitSchema(c.manifest("Gadget", `{}`))
	checkKinds(t, c, slices.Sorted(maps.Keys(slots)), property)
}

func readGadgets(t *testing.T) object {
	text, err := os.ReadFile("testdata/gadgets.yaml")
	require.NoError(t, err)
	return parse(t, string(text))
}

// checkKinds runs a property from a fixed seed. -rapid.seed and -rapid.checks explore further.
func checkKinds(t *testing.T, c *cluster, kinds []string, property func(*rapid.T, *cluster, string)) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(testsize.Of(10, 40)), "rapid.nofailfile": "true"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		own := *c
		own.t = t
		property(t, &own, rapid.SampledFrom(kinds).Draw(t, "kind"))
	})
}

// history is one object, and a model of who holds each of its slots.
type history struct {
	*cluster
	rapid *rapid.T
	kind  string
	blank *unstructured.Unstructured
	cache *snapshot
	// applied are the slots that we applied and have not pruned. holder names who else holds one.
	applied map[int]bool
	holder  map[int]string

	applier *applier
	opts    reconcile.Options
}

func TestPromisesHoldOverRandomHistories(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		check(t, c, func(t *rapid.T, c *cluster, kind string) {
			h := &history{cluster: c, rapid: t, kind: kind, blank: c.named(freshName(), kind, nil), applied: map[int]bool{}, holder: map[int]string{}}
			h.cache = c.snapshot(h.blank)
			h.restart()
			w := drawWish(t, kind)
			for range rapid.IntRange(2, 8).Draw(t, "rounds") {
				h.converge(w)
				for range rapid.IntRange(0, 2).Draw(t, "edits") {
					h.foreignEdit()
				}
				if rapid.Bool().Draw(t, "restart") {
					h.restart()
				}
				if rapid.IntRange(0, 3).Draw(t, "new manifest") > 0 {
					w = drawWish(t, kind)
				}
			}
		})
	})
}

func (h *history) restart() {
	policy := rapid.SampledFrom([]reconcile.OnConflict{reconcile.Force, reconcile.Force, reconcile.Yield, reconcile.Fail})
	h.opts = reconcile.Options{
		DisableSSA: rapid.Bool().Draw(h.rapid, "disable ssa"),
		Conflicts: reconcile.ConflictPolicy{
			Default:   policy.Draw(h.rapid, "policy"),
			ByManager: map[string]reconcile.OnConflict{"bob": policy.Draw(h.rapid, "policy for bob")},
		},
	}
	h.opts.Cache = drawCache(h.rapid, h.cache)
	h.applier = h.cluster.applier(h.opts)
}

func (h *history) foreignEdit() {
	i := rapid.IntRange(0, len(slots[h.kind])-1).Draw(h.rapid, "slot")
	s := slots[h.kind][i]
	v := rapid.SampledFrom(append([]any{nil}, s.values...)).Draw(h.rapid, "foreign value")
	by := rapid.SampledFrom([]string{"alice", "bob"}).Draw(h.rapid, "by")
	before := s.in(h.get(h.blank))
	h.meddle(h.blank, s, v, by)
	switch after := s.in(h.get(h.blank)); {
	case after == nil:
		delete(h.holder, i)
	case !reflect.DeepEqual(before, after):
		h.holder[i] = by
	}
	h.cache.sync()
}

func (h *history) policyFor(slot int) reconcile.OnConflict {
	switch h.holder[slot] {
	case "":
		return reconcile.Force
	case "bob":
		return h.opts.Conflicts.ByManager["bob"]
	default:
		return h.opts.Conflicts.Default
	}
}

func (h *history) converge(w wish) {
	replace := rapid.IntRange(0, 3).Draw(h.rapid, "replace") == 0
	ignored := rapid.IntRange(-2*len(slots[h.kind]), len(slots[h.kind])-1).Draw(h.rapid, "ignored")
	if ignored >= 0 && slots[h.kind][ignored].member {
		// No path names one member of a set.
		ignored = -1
	}
	desired, opts := h.render(h.blank.GetName(), h.kind, w), []reconcile.Option{}
	if replace {
		opts = append(opts, reconcile.WithDirectives(map[string]string{"replace": "true"}))
	}
	if ignored >= 0 {
		opts = append(opts, reconcile.WithIgnore(slots[h.kind][ignored].whole()))
	}
	before := h.get(h.blank)

	planned, planErr := h.applier.Plan(h.t.Context(), desired, opts...)
	require.Equal(h.t, before, h.get(h.blank), "Plan wrote")
	result, err := h.applier.Apply(h.t.Context(), desired, opts...)
	after := h.get(h.blank)

	h.rapid.Logf("%v: %+v %v", result, result.Changes, err)
	require.Equal(h.t, everyMessage(planErr), everyMessage(err), "Plan foretells Apply")
	require.Equal(h.t, planned.Action, result.Action, "Plan foretells Apply")
	require.Equal(h.t, planned.Changes, result.Changes, "Plan foretells Apply")
	if err != nil {
		h.checkConflict(err)
		require.Equal(h.t, before, after)
		return
	}
	require.Equal(h.t, result.Action == reconcile.Unchanged, reflect.DeepEqual(before, after), result.Action)
	inForce := h.checkSlots(w, before, after, replace, ignored)
	if result.Action == reconcile.Unchanged {
		h.checkWithDryRun(inForce, after)
	}
	h.checkSettled(desired, opts, after)
}

func everyMessage(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (h *history) checkConflict(err error) {
	var conflict *reconcile.ConflictError
	require.True(h.t, errors.As(err, &conflict), "%v", err)
	for _, c := range conflict.Conflicts {
		policy := h.opts.Conflicts.Default
		if c.Manager == "bob" {
			policy = h.opts.Conflicts.ByManager["bob"]
		}
		require.Contains(h.t, []string{"alice", "bob"}, c.Manager)
		require.Equal(h.t, reconcile.Fail, policy)
	}
}

// checkSlots holds each slot against the promises, and returns the part of the wish that is in force.
func (h *history) checkSlots(w wish, before, after *unstructured.Unstructured, replace bool, ignored int) wish {
	inForce := wish{values: map[int]any{}, order: w.order}
	for i, s := range slots[h.kind] {
		old, now := s.in(before), s.in(after)
		value, wanted := w.values[i]
		switch {
		case i == ignored && before != nil:
			require.Equal(h.t, old, now, "%s is ignored", s.whole())
		case h.policyFor(i) != reconcile.Force && (!wanted || !reflect.DeepEqual(value, old)):
			require.Equal(h.t, old, now, "%s is left to %s", s.whole(), h.holder[i])
			h.applied[i] = h.applied[i] && (wanted || s.list != "")
		case wanted:
			require.Equal(h.t, value, now, "%s is applied", s.whole())
			h.applied[i], inForce.values[i] = true, value
		case s.othersHoldItem(before) && (!replace || h.opts.Conflicts.Default != reconcile.Force || h.opts.Conflicts.ByManager["bob"] != reconcile.Force):
			// The item outlives our part in it, so what is left is no longer a value of this slot.
			h.applied[i] = false
			if h.holder[i] != "" && !replace {
				require.Equal(h.t, old, now, "%s is another's", s.whole())
			}
		case replace || h.applied[i] && (h.holder[i] == "" || s.list != ""):
			require.Equal(h.t, s.unset, now, "%s is pruned", s.whole())
			h.applied[i] = false
		default:
			require.Equal(h.t, old, now, "%s is not ours", s.whole())
			h.applied[i] = false
		}
		if !reflect.DeepEqual(old, now) {
			delete(h.holder, i)
		}
	}
	return inForce
}

// checkWithDryRun has the server apply what is in force as a manager with nothing to prune.
func (h *history) checkWithDryRun(inForce wish, live *unstructured.Unstructured) {
	reply, err := h.endpoint(live).Apply(h.t.Context(), live.GetName(), h.render(live.GetName(), h.kind, inForce),
		metav1.ApplyOptions{FieldManager: "judge", Force: true, DryRun: []string{metav1.DryRunAll}})
	require.NoError(h.t, err)
	require.Equal(h.t, essence(live), essence(reply), "unchanged, but the server would change it")
}

func (h *history) checkSettled(desired *unstructured.Unstructured, opts []reconcile.Option, live *unstructured.Unstructured) {
	h.applier.must(reconcile.Unchanged, desired, opts...)
	uncached := h.opts
	uncached.Cache = reconcile.Cache{}
	h.cluster.applier(uncached).must(reconcile.Unchanged, desired, opts...)
	require.Equal(h.t, live, h.get(h.blank))
	// The cache may go on lagging behind our own write.
	if rapid.Bool().Draw(h.rapid, "cache catches up") {
		h.cache.sync()
	}
}

func TestMergeAgreesWithTheServersApply(t *testing.T) {
	check(t, onReal(t), func(t *rapid.T, c *cluster, kind string) {
		merged, applied := freshName(), freshName()
		for range rapid.IntRange(2, 6).Draw(t, "rounds") {
			w := drawWish(t, kind)
			result, err := c.applier(reconcile.Options{DisableSSA: true}).Apply(t.Context(), c.render(merged, kind, w))
			require.NoError(t, err)
			twin := c.render(applied, kind, w)
			reply, err := c.endpoint(twin).Apply(t.Context(), applied, twin, metav1.ApplyOptions{FieldManager: manager, Force: true})
			if err != nil {
				// Server-side apply cannot empty a custom resource's map or list.
				require.ErrorContains(t, err, `"null"`)
				return
			}
			require.Equal(t, essence(reply), essence(result.Object))

			for range rapid.IntRange(0, 2).Draw(t, "edits") {
				s := rapid.SampledFrom(slots[kind]).Draw(t, "slot")
				v := rapid.SampledFrom(append([]any{nil}, s.values...)).Draw(t, "foreign value")
				c.meddle(twin, s, v, "alice")
				c.meddle(result.Object, s, v, "alice")
			}
		}
	})
}

package apply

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

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/reconcile"
)

// check runs a property on the kinds that have slots.
func check(t *testing.T, c *e2e.Cluster, property func(*rapid.T, *e2e.Cluster, string)) {
	c.Install(readGadgets(t))
	awaitSchema(c, c.Manifest("Gadget", `{}`))
	checkKinds(t, c, slices.Sorted(maps.Keys(slots)), property)
}

func readGadgets(t *testing.T) e2e.Object {
	text, err := os.ReadFile("testdata/gadgets.yaml")
	require.NoError(t, err)
	return e2e.Parse(t, string(text))
}

// checkKinds runs a property from a fixed seed. -rapid.seed and -rapid.checks explore further.
func checkKinds(t *testing.T, c *e2e.Cluster, kinds []string, property func(*rapid.T, *e2e.Cluster, string)) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(testsize.Of(10, 40)), "rapid.nofailfile": "true"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		own := *c
		own.T = t
		property(t, &own, rapid.SampledFrom(kinds).Draw(t, "kind"))
	})
}

// history is one object, and a model of who holds each of its slots.
type history struct {
	*e2e.Cluster
	rapid *rapid.T
	kind  string
	blank *unstructured.Unstructured
	cache *e2e.Snapshot
	// applied are the slots that we applied and have not pruned. holder names who else holds one.
	applied map[int]bool
	holder  map[int]string

	applier *e2e.Applier
	opts    reconcile.Options
}

func TestPromisesHoldOverRandomHistories(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		check(t, c, func(t *rapid.T, c *e2e.Cluster, kind string) {
			h := &history{Cluster: c, rapid: t, kind: kind, blank: c.Named(e2e.FreshName(), kind, nil), applied: map[int]bool{}, holder: map[int]string{}}
			h.cache = c.Snapshot(h.blank)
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
	h.applier = h.Applier(h.opts)
}

func (h *history) foreignEdit() {
	i := rapid.IntRange(0, len(slots[h.kind])-1).Draw(h.rapid, "slot")
	s := slots[h.kind][i]
	v := rapid.SampledFrom(append([]any{nil}, s.values...)).Draw(h.rapid, "foreign value")
	by := rapid.SampledFrom([]string{"alice", "bob"}).Draw(h.rapid, "by")
	before := s.in(h.Get(h.blank))
	meddle(h.Cluster, h.blank, s, v, by)
	switch after := s.in(h.Get(h.blank)); {
	case after == nil:
		delete(h.holder, i)
	case !reflect.DeepEqual(before, after):
		h.holder[i] = by
	}
	h.cache.Sync()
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
	desired, opts := render(h.Cluster, h.blank.GetName(), h.kind, w), []reconcile.Option{}
	if replace {
		opts = append(opts, reconcile.WithDirectives(map[string]string{"replace": "true"}))
	}
	if ignored >= 0 {
		opts = append(opts, reconcile.WithIgnore(slots[h.kind][ignored].whole()))
	}
	before := h.Get(h.blank)

	planned, planErr := h.applier.Plan(h.T.Context(), desired, opts...)
	require.Equal(h.T, before, h.Get(h.blank), "Plan wrote")
	result, err := h.applier.Apply(h.T.Context(), desired, opts...)
	after := h.Get(h.blank)

	h.rapid.Logf("%v: %+v %v", result, result.Changes, err)
	require.Equal(h.T, everyMessage(planErr), everyMessage(err), "Plan foretells Apply")
	require.Equal(h.T, planned.Action, result.Action, "Plan foretells Apply")
	require.Equal(h.T, planned.Changes, result.Changes, "Plan foretells Apply")
	if err != nil {
		h.checkConflict(err)
		require.Equal(h.T, before, after)
		return
	}
	require.Equal(h.T, result.Action == reconcile.Unchanged, reflect.DeepEqual(before, after), result.Action)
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
	require.True(h.T, errors.As(err, &conflict), "%v", err)
	for _, c := range conflict.Conflicts {
		policy := h.opts.Conflicts.Default
		if c.Manager == "bob" {
			policy = h.opts.Conflicts.ByManager["bob"]
		}
		require.Contains(h.T, []string{"alice", "bob"}, c.Manager)
		require.Equal(h.T, reconcile.Fail, policy)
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
			require.Equal(h.T, old, now, "%s is ignored", s.whole())
		case h.policyFor(i) != reconcile.Force && (!wanted || !reflect.DeepEqual(value, old)):
			require.Equal(h.T, old, now, "%s is left to %s", s.whole(), h.holder[i])
			h.applied[i] = h.applied[i] && (wanted || s.list != "")
		case wanted:
			require.Equal(h.T, value, now, "%s is applied", s.whole())
			h.applied[i], inForce.values[i] = true, value
		case s.othersHoldItem(before) && (!replace || h.opts.Conflicts.Default != reconcile.Force || h.opts.Conflicts.ByManager["bob"] != reconcile.Force):
			// The item outlives our part in it, so what is left is no longer a value of this slot.
			h.applied[i] = false
			if h.holder[i] != "" && !replace {
				require.Equal(h.T, old, now, "%s is another's", s.whole())
			}
		case replace || h.applied[i] && (h.holder[i] == "" || s.list != ""):
			require.Equal(h.T, s.unset, now, "%s is pruned", s.whole())
			h.applied[i] = false
		default:
			require.Equal(h.T, old, now, "%s is not ours", s.whole())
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
	reply, err := h.Endpoint(live).Apply(h.T.Context(), live.GetName(), render(h.Cluster, live.GetName(), h.kind, inForce),
		metav1.ApplyOptions{FieldManager: "judge", Force: true, DryRun: []string{metav1.DryRunAll}})
	require.NoError(h.T, err)
	require.Equal(h.T, essence(live), essence(reply), "unchanged, but the server would change it")
}

func (h *history) checkSettled(desired *unstructured.Unstructured, opts []reconcile.Option, live *unstructured.Unstructured) {
	h.applier.Must(reconcile.Unchanged, desired, opts...)
	uncached := h.opts
	uncached.Cache = reconcile.Cache{}
	h.Cluster.Applier(uncached).Must(reconcile.Unchanged, desired, opts...)
	require.Equal(h.T, live, h.Get(h.blank))
	// The cache may go on lagging behind our own write.
	if rapid.Bool().Draw(h.rapid, "cache catches up") {
		h.cache.Sync()
	}
}

func TestMergeAgreesWithTheServersApply(t *testing.T) {
	check(t, e2e.OnReal(t), func(t *rapid.T, c *e2e.Cluster, kind string) {
		merged, applied := e2e.FreshName(), e2e.FreshName()
		for range rapid.IntRange(2, 6).Draw(t, "rounds") {
			w := drawWish(t, kind)
			result, err := c.Applier(reconcile.Options{DisableSSA: true}).Apply(t.Context(), render(c, merged, kind, w))
			require.NoError(t, err)
			twin := render(c, applied, kind, w)
			reply, err := c.Endpoint(twin).Apply(t.Context(), applied, twin, metav1.ApplyOptions{FieldManager: e2e.Manager, Force: true})
			if err != nil {
				// Server-side apply cannot empty a custom resource's map or list.
				require.ErrorContains(t, err, `"null"`)
				return
			}
			require.Equal(t, essence(reply), essence(result.Object))

			for range rapid.IntRange(0, 2).Draw(t, "edits") {
				s := rapid.SampledFrom(slots[kind]).Draw(t, "slot")
				v := rapid.SampledFrom(append([]any{nil}, s.values...)).Draw(t, "foreign value")
				meddle(c, twin, s, v, "alice")
				meddle(c, result.Object, s, v, "alice")
			}
		}
	})
}

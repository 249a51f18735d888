package sets

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/reconcile"
)

// setHistory is a random life of one set. Its passes see outdated parents and caches, lose requests
// and replies, and race with other writers.
type setHistory struct {
	*setSite
	t      *testing.T
	random *rand.Rand
	how    e2e.Strategy
	// objects are all that can be members, and generations are the sets that the parent has called for.
	objects     []*unstructured.Unstructured
	generations []setGeneration
	// rival is the parent of another set, which takes members over.
	rival *unstructured.Unstructured

	cache   *setCache
	process *e2e.Applier
}

type setGeneration struct {
	set     reconcile.Set
	members []*unstructured.Unstructured
}

func TestSetSurvivesRandomHistoriesOnTheFake(t *testing.T) {
	t.Parallel()
	runSetHistories(t, e2e.OnFake(t), testsize.Of(6, 30))
}

func setSurvivesRandomHistories(t *testing.T, s *setSite, _ *e2e.Applier) {
	runSetHistories(t, s.Cluster, 6)
}

// KCONVERGE_SET_HISTORIES gives another number of seeds. The members of a stage race, so a seed does
// not fix the order of all requests.
func runSetHistories(t *testing.T, server *e2e.Cluster, defaultSeeds int) {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("KCONVERGE_SET_HISTORIES"), strconv.Itoa(defaultSeeds)), 10, 32)
	require.NoError(t, err)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := *server
			c.T, c.Namespace = t, testenv.Namespace(t, c.Config)
			h := &setHistory{setSite: newSetSite(&c), t: t, random: rand.New(rand.NewPCG(seed, 0)), how: e2e.Strategies[seed%3]}
			h.run()
		})
	}
}

func (h *setHistory) run() {
	h.objects = []*unstructured.Unstructured{
		h.configMap(), h.configMap(), e2e.Annotated(h.configMap(), "readiness-group", "1"), h.Manifest("Secret", ""), h.Manifest("Scaler", ""),
		h.Manifest("ClusterRole", ""), e2e.Annotated(h.configMap(), "deletion-strategy", "orphan"),
	}
	h.rival, h.cache = newSetSite(h.Cluster).parent, h.cacheOf(h.objects...)
	h.changeMembers()
	h.restart()
	steps := []func(){h.changeMembers, h.changeMembers, h.restart, h.catchUpOneKind, h.catchUpOneKind, h.interfere, h.pass, h.pass, h.pass, h.pass}
	for range 60 {
		pickOne(h.random, steps)()
	}

	last := h.generations[len(h.generations)-1]
	h.calmDown(last.set)
	for _, u := range h.objects {
		require.Equal(h.t, slices.Contains(memberNames(last.members), u.GetName()), h.isMarked(u), u.GetName())
	}
	for _, m := range last.members {
		require.Equal(h.t, m.GetLabels(), h.Get(m).GetLabels())
	}
	h.requireListed(last.members...)

	h.deleteParent(metav1.DeletePropagationBackground)
	h.generations = append(h.generations, setGeneration{set: h.heldSet()})
	for range 15 {
		pickOne(h.random, steps[2:])()
	}
	h.calmDown(h.heldSet())
	require.False(h.t, slices.ContainsFunc(h.objects, h.isMarked))
	require.Empty(h.t, h.inventories())
	h.requireAbsent(h.parent)
}

func pickOne[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

func (h *setHistory) isMarked(u *unstructured.Unstructured) bool {
	parent, _ := reconcile.ParentOf(h.Get(u))
	return parent.Name == h.parent.GetName()
}

// rivalSet keeps its inventory out of the way.
func (h *setHistory) rivalSet() reconcile.Set {
	return reconcile.Set{Parent: h.rival, Namespace: "default", Prune: reconcile.PruneNever}
}

func (h *setHistory) changeMembers() {
	h.editParent()
	var members []*unstructured.Unstructured
	for _, u := range h.objects {
		if h.random.IntN(2) == 0 {
			members = append(members, e2e.With(h.how.Mark(u), strconv.Itoa(h.random.IntN(2)), "metadata", "labels", "release"))
		}
	}
	set := pruning(reconcile.PrunePolicy(h.random.IntN(3)), h.heldSet(members...))
	set.AllowEmpty = true
	h.generations = append(h.generations, setGeneration{set, members})
	h.t.Log("generation", len(h.generations), "wants", memberNames(members))
}

func (h *setHistory) restart() {
	h.t.Log("restart")
	h.cache.metadataOnly = h.random.IntN(4) == 0
	h.process = h.Applier(h.how.Options(h.cache.options()))
}

func (h *setHistory) catchUpOneKind() {
	kind := pickOne(h.random, h.cache.kinds)
	h.t.Log("the cache catches up on", kind.Kind)
	h.cache.objects[kind] = h.listAll(kind)
}

// interfere is one write by someone else.
func (h *setHistory) interfere() {
	u, deed := pickOne(h.random, h.objects), h.random.IntN(7)
	h.t.Log("interference", deed, "on", u.GetName())
	switch live := h.Get(u); {
	case live == nil:
		h.Create(e2e.With(u, nil, "metadata", "annotations"), "other")
	case live.GetDeletionTimestamp() != nil:
		h.letGo(u)
	case deed == 0:
		h.Delete(u)
	case deed == 1:
		h.Patch(u, "other", "metadata: {annotations: {"+setMarker+": null}, ownerReferences: null}")
	case deed == 2:
		h.hold(u)
	case deed == 3:
		h.Applier(reconcile.Options{}).MustApplySet(setWith(h.rivalSet(), u), reconcile.WithTakeOver(h.set()), reconcile.WithAdopt())
	default:
		h.Patch(u, "other", "metadata: {labels: {release: drifted}}")
	}
}

func (h *setHistory) pass() {
	generation := len(h.generations) - h.random.IntN(min(3, len(h.generations)))*h.random.IntN(2)
	f := setFailure{position: h.random.IntN(30), isCarriedOut: h.random.IntN(2) == 0}
	f.isCrash = f.position > 0 && h.random.IntN(2) == 0
	h.t.Logf("pass of generation %d with %+v", generation, f)
	h.watch(f, h.random.IntN(10))
	result, err := h.process.ApplySet(h.t.Context(), h.generations[generation-1].set, h.owned(), reconcile.WithTakeOver(h.rivalSet()), reconcile.WithAdopt())
	h.t.Log(setOutcomes(result.Members), setOutcomes(result.Removed), result.Message)
	require.False(h.t, reconcile.IsTerminal(err), err)
	if f.isCrash {
		h.restart()
	}
}

// watch checks each write of the next passes, and has someone else interfere after one of them.
func (h *setHistory) watch(f setFailure, interferesAfter int) {
	before := h.snapshot()
	failing(h.process, f, func() {
		after, listed, wanted := h.snapshot(), h.listed(), memberNames(h.generations[len(h.generations)-1].members)
		for i, u := range h.objects {
			name := u.GetName()
			assert.True(h.t, !after[i].isMarked || slices.Contains(listed, name), "%s is marked and not listed", name)
			if wasDeleted := before[i].isAlive && !after[i].isAlive; wasDeleted {
				assert.True(h.t, before[i].isMarked && slices.Contains(listed, name), "%s was deleted, and was not the set's", name)
				assert.NotContains(h.t, wanted, name, "it was deleted, and is wanted")
				assert.NotContains(h.t, u.GetAnnotations(), "eno.azure.io/deletion-strategy", "%s was deleted, and is to be orphaned", name)
			}
		}
		before = after
		if interferesAfter--; interferesAfter == 0 {
			h.interfere()
			before = h.snapshot()
		}
	})
}

type setObjectState struct{ isAlive, isMarked bool }

func (h *setHistory) snapshot() (states []setObjectState) {
	for _, u := range h.objects {
		live := h.Get(u)
		parent, _ := reconcile.ParentOf(live)
		states = append(states, setObjectState{live != nil && live.GetDeletionTimestamp() == nil, parent.Name == h.parent.GetName()})
	}
	return states
}

// calmDown ends all interference. One pass must then finish, and the next must write nothing.
func (h *setHistory) calmDown(set reconcile.Set) {
	for _, u := range h.objects {
		if h.Get(u) != nil {
			h.letGo(u)
		}
	}
	for range 2 {
		h.cache.catchUp()
		h.watch(setFailure{}, 0)
		h.process.Requests()
		h.process.FinishSet(set, h.owned(), reconcile.WithTakeOver(h.rivalSet()), reconcile.WithAdopt())
	}
	require.Empty(h.t, h.process.Writes())
}

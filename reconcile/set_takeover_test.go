package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

func TestSetAdoptsUnmarkedObject(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		config, frozen := s.configMap(), s.configMap()
		uid := s.create(config, "user").GetUID()
		s.create(frozen, "user")
		set := s.set(how.mark(config), annotated(s.edit(frozen, "data: {key: other}"), "disable-updates", "true"))
		result := a.finishSet(set, s.owned(), reconcile.WithAdopt())
		require.Equal(t, words("updated ready", "skipped ready"), setOutcomes(result.Members))
		for _, m := range result.Members {
			require.Empty(t, m.Warnings)
		}
		require.Equal(t, uid, s.get(config).GetUID())
		s.requireMarked(config, frozen)
		s.wants(frozen, "{data: {key: value}, metadata: {ownerReferences: [{name: "+s.parent.GetName()+"}]}}")

		a.requests()
		for _, m := range a.finishSet(set, s.owned()).Members {
			require.Empty(t, m.Warnings)
		}
		require.Empty(t, a.writes())
	})
}

func TestSetRefusesObjectOfAnotherController(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := s.create(s.configMap(), "other")
		before := s.patch(config, "other", controllerPatch(newSetSite(s.cluster).parent))
		err := a.refusesSet(s.set(s.edit(config, "")), words(config.GetName()), s.owned()).err
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		a.deleteSet(s.set(), s.owned())
		require.Equal(t, before, s.get(config))
	})
}

func TestSetTakesMemberFromAnother(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		from, to, a := newSetSite(c), newSetSite(c), c.applier(how.options(reconcile.Options{}))
		kept, config, frozen := from.configMap(), how.mark(from.configMap()), annotated(from.configMap(), "disable-updates", "true")
		a.finishSet(from.set(kept, config, frozen), from.owned())
		before := from.get(config)

		result := a.refusesSet(to.set(config, frozen), words(config.GetName(), frozen.GetName(), from.parent.GetName(), "WithTakeOver"), to.owned())
		require.Equal(t, words("failed", "failed"), setOutcomes(result.Members))
		a.refusesSet(to.set(config), words("WithTakeOver"), to.owned(), reconcile.WithTakeOver(reconcile.Set{Parent: from.parent, Name: "other"}))
		require.True(t, a.deleteSet(to.set()).Done)
		require.Equal(t, before, from.get(config))

		a.finishSet(to.set(config, frozen), to.owned(), reconcile.WithTakeOver(from.set()))
		a.refusesSet(from.set(kept, config), words(config.GetName(), to.parent.GetName()), from.owned())
		require.Equal(t, words("unchanged released", "unchanged released"), setOutcomes(a.finishSet(from.set(kept), from.owned()).Removed))
		require.Equal(t, before.GetUID(), to.survivor(config).GetUID())
		for _, u := range []*unstructured.Unstructured{config, frozen} {
			to.wants(u, "metadata: {ownerReferences: [{name: "+to.parent.GetName()+"}]}")
		}

		a.requests()
		a.finishSet(to.set(config, frozen), to.owned())
		require.Empty(t, a.writes())
		a.deleteSet(to.set())
		to.requireAbsent(config, frozen)
	})
}

func TestSetTakesOverForOneMemberOnly(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		taken, left := s.configMap(), s.configMap()
		from := reconcile.Set{Name: "from", Namespace: s.ns}
		a.finishSet(setWith(from, taken, left))
		set := s.set(left)
		set.Add(taken, reconcile.WithTakeOver(from))
		result := a.refusesSet(set, words(left.GetName()))
		require.Equal(t, words("failed", "updated ready"), setOutcomes(result.Members))

		require.True(t, a.deleteSet(from).Done)
		s.requireMarked(taken)
		s.requireAbsent(left)
	})
}

func TestSetGetsMemberThatAnotherDroppedFirst(t *testing.T) {
	onSetSites(t, func(t *testing.T, from *setSite, a *applier) {
		to, kept, config, claim := newSetSite(from.cluster), from.configMap(), from.configMap(), from.claim()
		a.finishSet(from.set(kept, config, claim), from.owned())
		uid := from.get(claim).GetUID()
		a.finishSet(from.set(kept), from.owned())
		require.Equal(t, words("created ready", "updated ready"), setOutcomes(a.finishSet(to.set(config, claim), to.owned()).Members))
		a.deleteSet(from.set())
		to.requireMarked(config, claim)
		require.Equal(t, uid, to.get(claim).GetUID())
	})
}

func TestSetsOfOneParentStayApart(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		first, second := s.configMap(), s.configMap()
		named := func(name string) reconcile.Set {
			return reconcile.Set{Parent: s.parent, Name: name, Finalizer: setFinalizer}
		}
		a.finishSet(setWith(named("first"), first), s.owned())
		a.finishSet(setWith(named("second"), second), s.owned())
		s.deleteParent(metav1.DeletePropagationBackground)
		require.Equal(t, words(setFinalizer+"-first", setFinalizer+"-second"), s.parent.GetFinalizers())

		a.finishSet(named("first"), s.owned())
		s.requireAbsent(first)
		s.requireMarked(second)
		require.Equal(t, words(setFinalizer+"-second"), s.get(s.parent).GetFinalizers())
		a.finishSet(named("second"), s.owned())
		s.requireAbsent(second, s.parent)
	})
}

func TestSetAdoptsEarlierManagersSet(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s := newSetSite(c)
		kept, old, web := how.mark(s.configMap()), s.configMap(), how.mark(s.manifest("Deployment", ""))
		earlier := setWith(reconcile.Set{Parent: s.parent, Finalizer: "earlier.example/cleanup"}, with(kept, "x", "data", "dropped"), old, web)
		c.applier(how.options(reconcile.Options{FieldManager: "earlier"})).applySet(earlier, s.owned())
		a, adopt := c.applier(how.options(reconcile.Options{})), reconcile.WithAdopt("earlier")
		a.refusesSet(s.heldSet(kept), words("another set"), s.owned())

		a.applySet(s.heldSet(kept, web), s.owned(), adopt)
		s.inventory()
		s.requireListed(kept, old, web)
		s.wants(kept, "data: {key: value, dropped: null}")
		require.Equal(t, words(setFinalizer), s.get(s.parent).GetFinalizers())

		// The former member still has the earlier set's marker.
		s.rollOut(web)
		a.finishSet(s.heldSet(kept, web), s.owned())
		s.requireAbsent(old)
		a.requests()
		a.finishSet(s.heldSet(kept, web), s.owned(), adopt)
		require.Empty(t, a.writes())
	})
}

func TestSetTearsDownEarlierManagersSet(t *testing.T) {
	for _, afterRollback := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
			config, adopt := s.configMap(), reconcile.WithAdopt("earlier")
			if afterRollback {
				a.finishSet(s.heldSet(s.configMap()), adopt)
			}
			earlier := setWith(reconcile.Set{Parent: s.parent, Finalizer: "earlier.example/cleanup"}, config)
			s.applier(reconcile.Options{FieldManager: "earlier"}).finishSet(earlier)
			s.deleteParent(metav1.DeletePropagationBackground)
			a.finishSet(s.heldSet(config), adopt)
			s.requireAbsent(config, s.parent)
			require.Empty(t, s.inventories())
		})
	}
}

// One controller often manages both a custom resource and that resource's own members.
func TestSetWhoseParentIsAMember(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		outer, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		middle, config := how.mark(c.manifest("Scaler", "spec: {budget: 1}")), outer.configMap()
		a.finishSet(outer.heldSet(middle), outer.owned())
		inner := &setSite{cluster: c, parent: c.get(middle)}
		a.finishSet(inner.heldSet(config), inner.owned())

		require.Equal(t, words("unchanged ready"), setOutcomes(a.finishSet(outer.heldSet(middle), outer.owned()).Members))
		a.finishSet(outer.heldSet(with(middle, int64(2), "spec", "budget")), outer.owned())
		require.Equal(t, words(setFinalizer), c.get(middle).GetFinalizers())

		require.False(t, a.deleteSet(outer.heldSet()).Done)
		inner.parent = c.get(middle)
		a.finishSet(inner.heldSet(config), inner.owned())
		require.True(t, a.deleteSet(outer.heldSet()).Done)
		outer.requireAbsent(middle, config)
	})
}

func TestSetMarkerIsBeyondOverridesAndIgnoredPaths(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{AllowOverrides: true}))
		ignored, forged := how.mark(s.configMap()), how.mark(with(s.configMap(), "1/forged", "metadata", "annotations", setMarker))
		overridden := annotated(how.mark(s.configMap()), "overrides", `[{"path": "self.metadata.annotations[\"kconverge/set\"]", "value": null}]`)
		s.create(with(ignored, nil, "metadata", "annotations"), "user")
		set := s.set(forged, overridden)
		set.Add(ignored, reconcile.WithIgnore("metadata.annotations"), reconcile.WithAdopt())
		for range 2 {
			a.finishSet(set)
			for _, u := range []*unstructured.Unstructured{ignored, forged, overridden} {
				_, isMember := reconcile.ParentOf(s.get(u))
				require.True(t, isMember, u.GetAnnotations())
				s.patch(u, "user", "metadata: {annotations: {"+setMarker+": null}}")
			}
		}
	})
}

func TestSetLeavesObjectOfItsOwnersNamesakeInAnotherNamespace(t *testing.T) {
	s := newSetSite(onReal(t))
	a, there := s.applier(reconcile.Options{}), s.elsewhere()
	namesake := s.create(there.edit(s.parent, ""), "user")
	config := there.configMap()
	s.create(config, "other")
	before := s.patch(config, "other", controllerPatch(namesake))

	_, err := a.ApplySet(t.Context(), s.heldSet(config), s.owned())
	assert.ErrorIs(t, err, reconcile.ErrNotControlled)
	a.deleteSet(s.heldSet(), s.owned())
	require.Equal(t, before, s.survivor(config))
}

func TestSetChangesItsOwnerOnlyIfItIsTold(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		for _, set := range []reconcile.Set{s.set(), {Name: "children", Namespace: s.ns}} {
			former, next, config := newSetSite(s.cluster), newSetSite(s.cluster), s.configMap()
			a.finishSet(setWith(set, config), former.owned())
			require.ErrorIs(t, a.refusesSet(setWith(set, config), words(former.parent.GetName()), next.owned()).err, reconcile.ErrNotControlled)
			a.finishSet(setWith(set, config), next.owned(), reconcile.WithTakeOver(former.set()))
			s.wants(config, "metadata: {ownerReferences: [{name: "+next.parent.GetName()+"}]}")
		}
	})
}

func TestSetWithoutParentIsNotSharedByTwoOwners(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		set, other, config := reconcile.Set{Name: "children", Namespace: s.ns}, newSetSite(s.cluster), s.configMap()
		a.finishSet(setWith(set, config), s.owned())
		a.requests()
		a.refusesSet(setWith(set, s.configMap()), words(s.parent.GetName(), "Set.Parent"), other.owned())
		_, err := a.DeleteSet(t.Context(), set, other.owned())
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		require.Empty(t, a.writes())
	})
}

func TestSetKeepsFinalizerOfAnotherSetsTerminatingMember(t *testing.T) {
	s := newSetSite(onReal(t))
	a, other, config := s.applier(reconcile.Options{}), newSetSite(s.cluster), s.configMap()
	a.finishSet(other.set(with(config, []any{"example.com/backup"}, "metadata", "finalizers")), other.owned())
	s.delete(config)
	_, _ = a.ApplySet(t.Context(), s.set(config), s.owned())
	require.NotNil(t, s.get(config), "its finalizer was removed")
}

func TestSetIsNotDoneBeforeItHasTakenOverAPausedMember(t *testing.T) {
	s := newSetSite(onReal(t))
	a, config := s.applier(reconcile.Options{}), s.configMap()
	from := reconcile.Set{Parent: s.parent, Name: "from"}
	a.finishSet(setWith(from, config))
	result := a.applySet(s.set(annotated(config, "disable-reconciliation", "true")), reconcile.WithTakeOver(from))
	require.False(t, result.Done)
	require.Contains(t, result.Message, "still a member of another set")
	a.finishSet(s.set(config), reconcile.WithTakeOver(from))
}

func TestSetChangesItsOwnerFromItsParent(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, how strategy) {
		s, next := newSetSite(c), newSetSite(c)
		a, config := c.applier(how.options(reconcile.Options{})), how.mark(s.configMap())
		a.finishSet(s.set(config), s.owned())
		a.finishSet(s.set(config))
		a.finishSet(s.set(config), next.owned())
		s.wants(config, "metadata: {ownerReferences: [{name: "+next.parent.GetName()+"}]}")
	})
}

func TestSetLeavesTheKeptValuesOfAMemberThatAnotherSetRecreates(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		keep, other := reconcile.WithSetIfAbsent("data.password"), s.configMap()
		secret := annotated(s.manifest("Secret", "{type: example.com/one, data: {password: Zmlyc3Q=}}"), "recreate", "true")
		from, to := s.set(other), s.set()
		to.Name = "next"
		first := s.set(other)
		first.Add(secret, keep)
		a.finishSet(first)
		s.hold(secret)
		to.Add(with(with(secret, "example.com/two", "type"), "c2Vjb25k", "data", "password"), keep, reconcile.WithTakeOver(from))
		a.applySet(to)
		s.requireDeleted(secret)
		s.letGo(secret)
		a.finishSet(from)
		a.finishSet(to)
		s.wants(secret, "data: {password: Zmlyc3Q=}")
	})
}

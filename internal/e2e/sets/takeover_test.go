package sets

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetAdoptsUnmarkedObject(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		config, frozen := s.configMap(), s.configMap()
		uid := s.Create(config, "user").GetUID()
		s.Create(frozen, "user")
		set := s.set(how.Mark(config), e2e.Annotated(s.Edit(frozen, "data: {key: other}"), "disable-updates", "true"))
		result := a.FinishSet(set, s.owned(), reconcile.WithAdopt())
		require.Equal(t, e2e.Words("updated ready", "skipped ready"), setOutcomes(result.Members))
		for _, m := range result.Members {
			require.Empty(t, m.Warnings)
		}
		require.Equal(t, uid, s.Get(config).GetUID())
		s.requireMarked(config, frozen)
		s.Wants(frozen, "{data: {key: value}, metadata: {ownerReferences: [{name: "+s.parent.GetName()+"}]}}")

		a.Requests()
		for _, m := range a.FinishSet(set, s.owned()).Members {
			require.Empty(t, m.Warnings)
		}
		require.Empty(t, a.Writes())
	})
}

func TestSetRefusesObjectOfAnotherController(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := s.Create(s.configMap(), "other")
		before := s.Patch(config, "other", e2e.ControllerPatch(newSetSite(s.Cluster).parent))
		err := a.RefusesSet(s.set(s.Edit(config, "")), e2e.Words(config.GetName()), s.owned()).Err
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		a.MustDeleteSet(s.set(), s.owned())
		require.Equal(t, before, s.Get(config))
	})
}

func TestSetTakesMemberFromAnother(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		from, to, a := newSetSite(c), newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		kept, config, frozen := from.configMap(), how.Mark(from.configMap()), e2e.Annotated(from.configMap(), "disable-updates", "true")
		a.FinishSet(from.set(kept, config, frozen), from.owned())
		before := from.Get(config)

		result := a.RefusesSet(to.set(config, frozen), e2e.Words(config.GetName(), frozen.GetName(), from.parent.GetName(), "WithTakeOver"), to.owned())
		require.Equal(t, e2e.Words("failed", "failed"), setOutcomes(result.Members))
		a.RefusesSet(to.set(config), e2e.Words("WithTakeOver"), to.owned(), reconcile.WithTakeOver(reconcile.Set{Parent: from.parent, Name: "other"}))
		require.True(t, a.MustDeleteSet(to.set()).Done)
		require.Equal(t, before, from.Get(config))

		a.FinishSet(to.set(config, frozen), to.owned(), reconcile.WithTakeOver(from.set()))
		a.RefusesSet(from.set(kept, config), e2e.Words(config.GetName(), to.parent.GetName()), from.owned())
		require.Equal(t, e2e.Words("unchanged released", "unchanged released"), setOutcomes(a.FinishSet(from.set(kept), from.owned()).Removed))
		require.Equal(t, before.GetUID(), to.survivor(config).GetUID())
		for _, u := range []*unstructured.Unstructured{config, frozen} {
			to.Wants(u, "metadata: {ownerReferences: [{name: "+to.parent.GetName()+"}]}")
		}

		a.Requests()
		a.FinishSet(to.set(config, frozen), to.owned())
		require.Empty(t, a.Writes())
		a.MustDeleteSet(to.set())
		to.requireAbsent(config, frozen)
	})
}

func TestSetTakesOverForOneMemberOnly(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		taken, left := s.configMap(), s.configMap()
		from := reconcile.Set{Name: "from", Namespace: s.Namespace}
		a.FinishSet(setWith(from, taken, left))
		set := s.set(left)
		set.Add(taken, reconcile.WithTakeOver(from))
		result := a.RefusesSet(set, e2e.Words(left.GetName()))
		require.Equal(t, e2e.Words("failed", "updated ready"), setOutcomes(result.Members))

		require.True(t, a.MustDeleteSet(from).Done)
		s.requireMarked(taken)
		s.requireAbsent(left)
	})
}

func TestSetGetsMemberThatAnotherDroppedFirst(t *testing.T) {
	onSetSites(t, func(t *testing.T, from *setSite, a *e2e.Applier) {
		to, kept, config, claim := newSetSite(from.Cluster), from.configMap(), from.configMap(), from.claim()
		a.FinishSet(from.set(kept, config, claim), from.owned())
		uid := from.Get(claim).GetUID()
		a.FinishSet(from.set(kept), from.owned())
		require.Equal(t, e2e.Words("created ready", "updated ready"), setOutcomes(a.FinishSet(to.set(config, claim), to.owned()).Members))
		a.MustDeleteSet(from.set())
		to.requireMarked(config, claim)
		require.Equal(t, uid, to.Get(claim).GetUID())
	})
}

func TestSetsOfOneParentStayApart(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		first, second := s.configMap(), s.configMap()
		named := func(name string) reconcile.Set {
			return reconcile.Set{Parent: s.parent, Name: name, Finalizer: setFinalizer}
		}
		a.FinishSet(setWith(named("first"), first), s.owned())
		a.FinishSet(setWith(named("second"), second), s.owned())
		s.deleteParent(metav1.DeletePropagationBackground)
		require.Equal(t, e2e.Words(setFinalizer+"-first", setFinalizer+"-second"), s.parent.GetFinalizers())

		a.FinishSet(named("first"), s.owned())
		s.requireAbsent(first)
		s.requireMarked(second)
		require.Equal(t, e2e.Words(setFinalizer+"-second"), s.Get(s.parent).GetFinalizers())
		a.FinishSet(named("second"), s.owned())
		s.requireAbsent(second, s.parent)
	})
}

func TestSetAdoptsEarlierManagersSet(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s := newSetSite(c)
		kept, old, web := how.Mark(s.configMap()), s.configMap(), how.Mark(s.Manifest("Deployment", ""))
		earlier := setWith(reconcile.Set{Parent: s.parent, Finalizer: "earlier.example/cleanup"}, e2e.With(kept, "x", "data", "dropped"), old, web)
		c.Applier(how.Options(reconcile.Options{FieldManager: "earlier"})).MustApplySet(earlier, s.owned())
		a, adopt := c.Applier(how.Options(reconcile.Options{})), reconcile.WithAdopt("earlier")
		a.RefusesSet(s.heldSet(kept), e2e.Words("another set"), s.owned())

		a.MustApplySet(s.heldSet(kept, web), s.owned(), adopt)
		s.inventory()
		s.requireListed(kept, old, web)
		s.Wants(kept, "data: {key: value, dropped: null}")
		require.Equal(t, e2e.Words(setFinalizer), s.Get(s.parent).GetFinalizers())

		// The former member still has the earlier set's marker.
		s.rollOut(web)
		a.FinishSet(s.heldSet(kept, web), s.owned())
		s.requireAbsent(old)
		a.Requests()
		a.FinishSet(s.heldSet(kept, web), s.owned(), adopt)
		require.Empty(t, a.Writes())
	})
}

func TestSetTearsDownEarlierManagersSet(t *testing.T) {
	for _, afterRollback := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
			config, adopt := s.configMap(), reconcile.WithAdopt("earlier")
			if afterRollback {
				a.FinishSet(s.heldSet(s.configMap()), adopt)
			}
			earlier := setWith(reconcile.Set{Parent: s.parent, Finalizer: "earlier.example/cleanup"}, config)
			s.Applier(reconcile.Options{FieldManager: "earlier"}).FinishSet(earlier)
			s.deleteParent(metav1.DeletePropagationBackground)
			a.FinishSet(s.heldSet(config), adopt)
			s.requireAbsent(config, s.parent)
			require.Empty(t, s.inventories())
		})
	}
}

// One controller often manages both a custom resource and that resource's own members.
func TestSetWhoseParentIsAMember(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		outer, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		middle, config := how.Mark(c.Manifest("Scaler", "spec: {budget: 1}")), outer.configMap()
		a.FinishSet(outer.heldSet(middle), outer.owned())
		inner := &setSite{Cluster: c, parent: c.Get(middle)}
		a.FinishSet(inner.heldSet(config), inner.owned())

		require.Equal(t, e2e.Words("unchanged ready"), setOutcomes(a.FinishSet(outer.heldSet(middle), outer.owned()).Members))
		a.FinishSet(outer.heldSet(e2e.With(middle, int64(2), "spec", "budget")), outer.owned())
		require.Equal(t, e2e.Words(setFinalizer), c.Get(middle).GetFinalizers())

		require.False(t, a.MustDeleteSet(outer.heldSet()).Done)
		inner.parent = c.Get(middle)
		a.FinishSet(inner.heldSet(config), inner.owned())
		require.True(t, a.MustDeleteSet(outer.heldSet()).Done)
		outer.requireAbsent(middle, config)
	})
}

func TestSetMarkerIsBeyondOverridesAndIgnoredPaths(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{AllowOverrides: true}))
		ignored, forged := how.Mark(s.configMap()), how.Mark(e2e.With(s.configMap(), "1/forged", "metadata", "annotations", setMarker))
		overridden := e2e.Annotated(how.Mark(s.configMap()), "overrides", `[{"path": "self.metadata.annotations[\"kconverge/set\"]", "value": null}]`)
		s.Create(e2e.With(ignored, nil, "metadata", "annotations"), "user")
		set := s.set(forged, overridden)
		set.Add(ignored, reconcile.WithIgnore("metadata.annotations"), reconcile.WithAdopt())
		for range 2 {
			a.FinishSet(set)
			for _, u := range []*unstructured.Unstructured{ignored, forged, overridden} {
				_, isMember := reconcile.ParentOf(s.Get(u))
				require.True(t, isMember, u.GetAnnotations())
				s.Patch(u, "user", "metadata: {annotations: {"+setMarker+": null}}")
			}
		}
	})
}

func TestSetLeavesObjectOfItsOwnersNamesakeInAnotherNamespace(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, there := s.Applier(reconcile.Options{}), s.elsewhere()
	namesake := s.Create(there.Edit(s.parent, ""), "user")
	config := there.configMap()
	s.Create(config, "other")
	before := s.Patch(config, "other", e2e.ControllerPatch(namesake))

	_, err := a.ApplySet(t.Context(), s.heldSet(config), s.owned())
	assert.ErrorIs(t, err, reconcile.ErrNotControlled)
	a.MustDeleteSet(s.heldSet(), s.owned())
	require.Equal(t, before, s.survivor(config))
}

func TestSetChangesItsOwnerOnlyIfItIsTold(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		for _, set := range []reconcile.Set{s.set(), {Name: "children", Namespace: s.Namespace}} {
			former, next, config := newSetSite(s.Cluster), newSetSite(s.Cluster), s.configMap()
			a.FinishSet(setWith(set, config), former.owned())
			require.ErrorIs(t, a.RefusesSet(setWith(set, config), e2e.Words(former.parent.GetName()), next.owned()).Err, reconcile.ErrNotControlled)
			a.FinishSet(setWith(set, config), next.owned(), reconcile.WithTakeOver(former.set()))
			s.Wants(config, "metadata: {ownerReferences: [{name: "+next.parent.GetName()+"}]}")
		}
	})
}

func TestSetWithoutParentIsNotSharedByTwoOwners(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		set, other, config := reconcile.Set{Name: "children", Namespace: s.Namespace}, newSetSite(s.Cluster), s.configMap()
		a.FinishSet(setWith(set, config), s.owned())
		a.Requests()
		a.RefusesSet(setWith(set, s.configMap()), e2e.Words(s.parent.GetName(), "Set.Parent"), other.owned())
		_, err := a.DeleteSet(t.Context(), set, other.owned())
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		require.Empty(t, a.Writes())
	})
}

func TestSetKeepsFinalizerOfAnotherSetsTerminatingMember(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, other, config := s.Applier(reconcile.Options{}), newSetSite(s.Cluster), s.configMap()
	a.FinishSet(other.set(e2e.With(config, []any{"example.com/backup"}, "metadata", "finalizers")), other.owned())
	s.Delete(config)
	_, _ = a.ApplySet(t.Context(), s.set(config), s.owned())
	require.NotNil(t, s.Get(config), "its finalizer was removed")
}

func TestSetIsNotDoneBeforeItHasTakenOverAPausedMember(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, config := s.Applier(reconcile.Options{}), s.configMap()
	from := reconcile.Set{Parent: s.parent, Name: "from"}
	a.FinishSet(setWith(from, config))
	result := a.MustApplySet(s.set(e2e.Annotated(config, "disable-reconciliation", "true")), reconcile.WithTakeOver(from))
	require.False(t, result.Done)
	require.Contains(t, result.Message, "still a member of another set")
	a.FinishSet(s.set(config), reconcile.WithTakeOver(from))
}

func TestSetChangesItsOwnerFromItsParent(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, next := newSetSite(c), newSetSite(c)
		a, config := c.Applier(how.Options(reconcile.Options{})), how.Mark(s.configMap())
		a.FinishSet(s.set(config), s.owned())
		a.FinishSet(s.set(config))
		a.FinishSet(s.set(config), next.owned())
		s.Wants(config, "metadata: {ownerReferences: [{name: "+next.parent.GetName()+"}]}")
	})
}

func TestSetLeavesTheKeptValuesOfAMemberThatAnotherSetRecreates(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		keep, other := reconcile.WithSetIfAbsent("data.password"), s.configMap()
		secret := e2e.Annotated(s.Manifest("Secret", "{type: example.com/one, data: {password: Zmlyc3Q=}}"), "recreate", "true")
		from, to := s.set(other), s.set()
		to.Name = "next"
		first := s.set(other)
		first.Add(secret, keep)
		a.FinishSet(first)
		s.hold(secret)
		to.Add(e2e.With(e2e.With(secret, "example.com/two", "type"), "c2Vjb25k", "data", "password"), keep, reconcile.WithTakeOver(from))
		a.MustApplySet(to)
		s.requireDeleted(secret)
		s.letGo(secret)
		a.FinishSet(from)
		a.FinishSet(to)
		s.Wants(secret, "data: {password: Zmlyc3Q=}")
	})
}

package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetRebuildsMissingInventory(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, unlisted := s.configMap(), s.configMap()
		a.finishSet(s.set(kept, unlisted))
		s.delete(s.inventory())
		require.Empty(t, a.finishSet(s.set(kept)).Removed)
		s.requireListed(kept)

		s.delete(s.inventory())
		require.True(t, a.deleteSet(s.set(kept)).Done)
		s.requireMarked(kept, unlisted)
		require.Empty(t, s.inventories())
	})
}

func TestSetGoesOnWithTerminatingInventory(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, next := s.configMap(), s.configMap()
		a.finishSet(s.heldSet(old))
		s.delete(s.inventory())
		a.finishSet(s.heldSet(next))
		s.requireAbsent(old)

		renamed := setWith(reconcile.Set{Parent: s.parent, Finalizer: "other.example/cleanup"}, next)
		a.finishSet(renamed)
		s.requireListed(next)
		require.True(t, a.deleteSet(renamed).Done)
		s.requireAbsent(next)
		require.Empty(t, s.inventories())
		require.Empty(t, s.get(s.parent).GetFinalizers())
	})
}

func TestSetStopsAtUnreadableInventory(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := s.configMap()
		a.finishSet(reconcile.Set{Parent: s.parent, Name: "other"})
		ofOtherSet := jsonval.String(s.inventory().Object, "data", "inventory")
		a.deleteSet(reconcile.Set{Parent: s.parent, Name: "other"})
		a.finishSet(s.heldSet(config))
		stored := s.inventory()
		sound := jsonval.String(stored.Object, "data", "inventory")

		for text, cause := range map[string]string{"null": "damaged", sound[:len(sound)/2]: "damaged", "2" + sound[1:]: "later release", ofOtherSet: "another set's"} {
			s.patch(stored, "user", "data: {inventory: "+text+"}")
			a.requests()
			err := a.refusesSet(s.heldSet(s.configMap()), words(stored.GetName(), cause, "restore it")).err
			require.False(t, reconcile.IsTerminal(err))
			result, err := a.DeleteSet(t.Context(), s.heldSet())
			require.ErrorContains(t, err, cause)
			require.False(t, result.Done)
			require.Empty(t, a.writes())
		}

		s.patch(stored, "user", "data: {inventory: "+sound+"}")
		require.True(t, a.deleteSet(s.heldSet()).Done)
		s.requireAbsent(config)
	})
}

func TestSetKeepsInventorysMetadata(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := s.configMap()
		set := setWith(reconcile.Set{Parent: s.parent, Finalizer: setFinalizer, Labels: map[string]string{"app": "shop", "old": ""}}, config)
		a.finishSet(set, s.owned())
		s.wants(s.inventory(), "metadata: {labels: {app: shop, old: ''}, finalizers: ["+setFinalizer+"], ownerReferences: [{controller: true}]}")
		s.patch(s.inventory(), "user", "metadata: {labels: {users: own, app: drifted}}")
		s.patch(s.parent, "user", "[{op: add, path: /metadata/finalizers/-, value: other.example/hold}]")

		set.Labels, set.Finalizer = map[string]string{"app": "shop"}, "renamed.example/cleanup"
		a.finishSet(set, s.owned())
		s.wants(s.inventory(), "metadata: {labels: {app: shop, old: null, users: own}, finalizers: [renamed.example/cleanup]}")
		require.Equal(t, words("other.example/hold", "renamed.example/cleanup"), s.get(s.parent).GetFinalizers())

		// The inventory never has a finalizer that the parent lacks.
		a.answerWith(http.StatusForbidden, http.MethodPut, "kconverge-")
		a.refusesSet(s.set(config), words("inventory"))
		require.Empty(t, s.inventory().GetFinalizers())
		a.around = nil
		a.finishSet(s.set(config))
		s.wants(s.inventory(), "metadata: {labels: {app: null, users: own}, finalizers: null, ownerReferences: null}")
		require.Equal(t, words("other.example/hold"), s.get(s.parent).GetFinalizers())
		a.requests()
		a.finishSet(s.set(config))
		require.Empty(t, a.writes())
	})
}

// A later release can add what this one may ignore, and still be rolled back.
func TestSetKeepsOtherKeysOfItsInventory(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		a.finishSet(s.set(s.configMap()))
		s.patch(s.inventory(), "later", "data: {later: value}")
		a.finishSet(s.set(s.configMap()))
		s.wants(s.inventory(), "data: {later: value}")
	})
}

func TestSetKeepsParentUntilInventoryIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		a.finishSet(s.heldSet(s.configMap()))
		s.patch(s.inventory(), "holder", "[{op: add, path: /metadata/finalizers/-, value: other.example/hold}]")
		s.deleteParent(metav1.DeletePropagationBackground)
		result := a.applySet(s.heldSet())
		require.False(t, result.Done)
		require.Contains(t, result.Message, "other.example/hold")
		require.NotNil(t, s.get(s.parent))

		s.letGo(s.inventory())
		a.finishSet(s.heldSet())
		s.requireAbsent(s.parent)
	})
}

func TestSetIgnoresPassOfEarlierGeneration(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, old, next := s.configMap(), s.configMap(), s.configMap()
		outdated := s.set(kept, old)
		a.finishSet(outdated)
		cache := s.cacheOf()
		s.editParent()
		a.finishSet(s.set(kept, next))

		for _, opts := range []reconcile.Options{{}, cache.options()} {
			stale := s.applier(opts)
			stale.applySet(setWith(outdated, s.configMap()))
			stale.applySet(setWith(reconcile.Set{Parent: outdated.Parent}, kept))
			require.False(t, stale.deleteSet(outdated).Done)
			require.Empty(t, stale.writes())
		}

		// Wanting a member again writes nothing, so only the parent shows that this pass is outdated.
		s.editParent()
		dropping := s.set(kept)
		s.editParent()
		a.finishSet(s.set(kept, next))
		require.False(t, a.applySet(dropping).Done)
		require.False(t, a.deleteSet(dropping).Done)
		s.requireMarked(next)
	})
}

func TestSetConfirmsCachedInventoryBeforeItCreates(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := s.configMap()
		a.finishSet(s.heldSet(config))
		s.parent = s.get(s.parent)
		s.delete(config)
		cache := s.cacheOf()
		a.deleteSet(s.heldSet())

		s.applier(cache.options()).finishSet(s.heldSet(config))
		s.requireListed(config)
		require.Equal(t, words(setFinalizer), s.get(s.parent).GetFinalizers())
	})
}

func TestSetDoesNothingForParentThatIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		s.delete(s.parent)
		for range 2 {
			result := a.applySet(s.heldSet(s.configMap()), s.owned())
			require.False(t, result.Done)
			require.Contains(t, result.Message, "no longer exists")
			require.Empty(t, a.writes())
			if s.get(s.parent) == nil {
				s.create(s.edit(s.parent, ""), "user")
			}
		}
	})
}

func TestSetOfParentRecreatedWithTheSameName(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, old := s.configMap(), s.configMap()
		s.editParent()
		predecessor := s.set(kept, old)
		a.finishSet(predecessor)
		uid := s.get(kept).GetUID()
		s.delete(s.parent)
		s.parent = s.create(s.edit(s.parent, ""), "user")

		require.False(t, a.deleteSet(predecessor).Done)
		a.finishSet(s.set(kept))
		s.requireAbsent(old)
		a.requests()
		require.False(t, a.applySet(predecessor).Done)
		require.False(t, a.deleteSet(predecessor).Done)
		require.Empty(t, a.writes())
		require.Equal(t, uid, s.survivor(kept).GetUID())

		// DeleteSet still serves a parent that is gone.
		s.delete(s.parent)
		require.True(t, a.deleteSet(s.set()).Done)
		s.requireAbsent(kept)
	})
}

func TestSetSurvivesRestoreWithNewUIDs(t *testing.T) {
	for _, keepsReferences := range []bool{true, false} {
		// This server has no garbage collector, which would delete what refers to the old uid.
		s := newSetSite(onReal(t))
		a, kept, old := s.applier(reconcile.Options{}), s.configMap(), s.configMap()
		s.editParent()
		a.finishSet(s.heldSet(kept, old), s.owned())
		for _, saved := range append(s.inventories(), s.get(s.parent), s.get(kept), s.get(old)) {
			s.letGo(saved)
			s.delete(saved)
			saved.SetUID("")
			saved.SetResourceVersion("")
			saved.SetManagedFields(nil)
			if !keepsReferences {
				saved.SetOwnerReferences(nil)
			}
			s.create(saved, "restore")
		}

		s.parent = s.get(s.parent)
		require.Equal(t, words("deleted gone"), setOutcomes(a.finishSet(s.heldSet(kept), s.owned()).Removed))
		toParent := "metadata: {ownerReferences: [{uid: " + string(s.parent.GetUID()) + "}]}"
		s.wants(kept, toParent)
		s.wants(s.inventory(), toParent)
		s.deleteParent(metav1.DeletePropagationBackground)
		a.finishSet(s.heldSet(kept), s.owned())
		s.requireAbsent(kept, s.parent)
	}
}

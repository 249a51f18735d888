package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetRebuildsMissingInventory(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, unlisted := s.configMap(), s.configMap()
		a.FinishSet(s.set(kept, unlisted))
		s.Delete(s.inventory())
		require.Empty(t, a.FinishSet(s.set(kept)).Removed)
		s.requireListed(kept)

		s.Delete(s.inventory())
		require.True(t, a.MustDeleteSet(s.set(kept)).Done)
		s.requireMarked(kept, unlisted)
		require.Empty(t, s.inventories())
	})
}

func TestSetGoesOnWithTerminatingInventory(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, next := s.configMap(), s.configMap()
		a.FinishSet(s.heldSet(old))
		s.Delete(s.inventory())
		a.FinishSet(s.heldSet(next))
		s.requireAbsent(old)

		renamed := setWith(reconcile.Set{Parent: s.parent, Finalizer: "other.example/cleanup"}, next)
		a.FinishSet(renamed)
		s.requireListed(next)
		require.True(t, a.MustDeleteSet(renamed).Done)
		s.requireAbsent(next)
		require.Empty(t, s.inventories())
		require.Empty(t, s.Get(s.parent).GetFinalizers())
	})
}

func TestSetStopsAtUnreadableInventory(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := s.configMap()
		a.FinishSet(reconcile.Set{Parent: s.parent, Name: "other"})
		ofOtherSet := jsonval.String(s.inventory().Object, "data", "inventory")
		a.MustDeleteSet(reconcile.Set{Parent: s.parent, Name: "other"})
		a.FinishSet(s.heldSet(config))
		stored := s.inventory()
		sound := jsonval.String(stored.Object, "data", "inventory")

		for text, cause := range map[string]string{"null": "damaged", sound[:len(sound)/2]: "damaged", "2" + sound[1:]: "later release", ofOtherSet: "another set's"} {
			s.Patch(stored, "user", "data: {inventory: "+text+"}")
			a.Requests()
			err := a.RefusesSet(s.heldSet(s.configMap()), e2e.Words(stored.GetName(), cause, "restore it")).Err
			require.False(t, reconcile.IsTerminal(err))
			result, err := a.DeleteSet(t.Context(), s.heldSet())
			require.ErrorContains(t, err, cause)
			require.False(t, result.Done)
			require.Empty(t, a.Writes())
		}

		s.Patch(stored, "user", "data: {inventory: "+sound+"}")
		require.True(t, a.MustDeleteSet(s.heldSet()).Done)
		s.requireAbsent(config)
	})
}

func TestSetKeepsInventorysMetadata(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := s.configMap()
		set := setWith(reconcile.Set{Parent: s.parent, Finalizer: setFinalizer, Labels: map[string]string{"app": "shop", "old": ""}}, config)
		a.FinishSet(set, s.owned())
		s.Wants(s.inventory(), "metadata: {labels: {app: shop, old: ''}, finalizers: ["+setFinalizer+"], ownerReferences: [{controller: true}]}")
		s.Patch(s.inventory(), "user", "metadata: {labels: {users: own, app: drifted}}")
		s.Patch(s.parent, "user", "[{op: add, path: /metadata/finalizers/-, value: other.example/hold}]")

		set.Labels, set.Finalizer = map[string]string{"app": "shop"}, "renamed.example/cleanup"
		a.FinishSet(set, s.owned())
		s.Wants(s.inventory(), "metadata: {labels: {app: shop, old: null, users: own}, finalizers: [renamed.example/cleanup]}")
		require.Equal(t, e2e.Words("other.example/hold", "renamed.example/cleanup"), s.Get(s.parent).GetFinalizers())

		// The inventory never has a finalizer that the parent lacks.
		a.AnswerWith(http.StatusForbidden, http.MethodPut, "kconverge-")
		a.RefusesSet(s.set(config), e2e.Words("inventory"))
		require.Empty(t, s.inventory().GetFinalizers())
		a.Around = nil
		a.FinishSet(s.set(config))
		s.Wants(s.inventory(), "metadata: {labels: {app: null, users: own}, finalizers: null, ownerReferences: null}")
		require.Equal(t, e2e.Words("other.example/hold"), s.Get(s.parent).GetFinalizers())
		a.Requests()
		a.FinishSet(s.set(config))
		require.Empty(t, a.Writes())
	})
}

// A later release can add what this one may ignore, and still be rolled back.
func TestSetKeepsOtherKeysOfItsInventory(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		a.FinishSet(s.set(s.configMap()))
		s.Patch(s.inventory(), "later", "data: {later: value}")
		a.FinishSet(s.set(s.configMap()))
		s.Wants(s.inventory(), "data: {later: value}")
	})
}

func TestSetKeepsParentUntilInventoryIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		a.FinishSet(s.heldSet(s.configMap()))
		s.Patch(s.inventory(), "holder", "[{op: add, path: /metadata/finalizers/-, value: other.example/hold}]")
		s.deleteParent(metav1.DeletePropagationBackground)
		result := a.MustApplySet(s.heldSet())
		require.False(t, result.Done)
		require.Contains(t, result.Message, "other.example/hold")
		require.NotNil(t, s.Get(s.parent))

		s.letGo(s.inventory())
		a.FinishSet(s.heldSet())
		s.requireAbsent(s.parent)
	})
}

func TestSetIgnoresPassOfEarlierGeneration(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, old, next := s.configMap(), s.configMap(), s.configMap()
		outdated := s.set(kept, old)
		a.FinishSet(outdated)
		cache := s.cacheOf()
		s.editParent()
		a.FinishSet(s.set(kept, next))

		for _, opts := range []reconcile.Options{{}, cache.options()} {
			stale := s.Applier(opts)
			stale.MustApplySet(setWith(outdated, s.configMap()))
			stale.MustApplySet(setWith(reconcile.Set{Parent: outdated.Parent}, kept))
			require.False(t, stale.MustDeleteSet(outdated).Done)
			require.Empty(t, stale.Writes())
		}

		// Wanting a member again writes nothing, so only the parent shows that this pass is outdated.
		s.editParent()
		dropping := s.set(kept)
		s.editParent()
		a.FinishSet(s.set(kept, next))
		require.False(t, a.MustApplySet(dropping).Done)
		require.False(t, a.MustDeleteSet(dropping).Done)
		s.requireMarked(next)
	})
}

func TestSetConfirmsCachedInventoryBeforeItCreates(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := s.configMap()
		a.FinishSet(s.heldSet(config))
		s.parent = s.Get(s.parent)
		s.Delete(config)
		cache := s.cacheOf()
		a.MustDeleteSet(s.heldSet())

		s.Applier(cache.options()).FinishSet(s.heldSet(config))
		s.requireListed(config)
		require.Equal(t, e2e.Words(setFinalizer), s.Get(s.parent).GetFinalizers())
	})
}

func TestSetDoesNothingForParentThatIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		s.Delete(s.parent)
		for range 2 {
			result := a.MustApplySet(s.heldSet(s.configMap()), s.owned())
			require.False(t, result.Done)
			require.Contains(t, result.Message, "no longer exists")
			require.Empty(t, a.Writes())
			if s.Get(s.parent) == nil {
				s.Create(s.Edit(s.parent, ""), "user")
			}
		}
	})
}

func TestSetOfParentRecreatedWithTheSameName(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, old := s.configMap(), s.configMap()
		s.editParent()
		predecessor := s.set(kept, old)
		a.FinishSet(predecessor)
		uid := s.Get(kept).GetUID()
		s.Delete(s.parent)
		s.parent = s.Create(s.Edit(s.parent, ""), "user")

		require.False(t, a.MustDeleteSet(predecessor).Done)
		a.FinishSet(s.set(kept))
		s.requireAbsent(old)
		a.Requests()
		require.False(t, a.MustApplySet(predecessor).Done)
		require.False(t, a.MustDeleteSet(predecessor).Done)
		require.Empty(t, a.Writes())
		require.Equal(t, uid, s.survivor(kept).GetUID())

		// DeleteSet still serves a parent that is gone.
		s.Delete(s.parent)
		require.True(t, a.MustDeleteSet(s.set()).Done)
		s.requireAbsent(kept)
	})
}

func TestSetSurvivesRestoreWithNewUIDs(t *testing.T) {
	for _, keepsReferences := range []bool{true, false} {
		// This server has no garbage collector, which would delete what refers to the old uid.
		s := newSetSite(e2e.OnReal(t))
		a, kept, old := s.Applier(reconcile.Options{}), s.configMap(), s.configMap()
		s.editParent()
		a.FinishSet(s.heldSet(kept, old), s.owned())
		for _, saved := range append(s.inventories(), s.Get(s.parent), s.Get(kept), s.Get(old)) {
			s.letGo(saved)
			s.Delete(saved)
			saved.SetUID("")
			saved.SetResourceVersion("")
			saved.SetManagedFields(nil)
			if !keepsReferences {
				saved.SetOwnerReferences(nil)
			}
			s.Create(saved, "restore")
		}

		s.parent = s.Get(s.parent)
		require.Equal(t, e2e.Words("deleted gone"), setOutcomes(a.FinishSet(s.heldSet(kept), s.owned()).Removed))
		toParent := "metadata: {ownerReferences: [{uid: " + string(s.parent.GetUID()) + "}]}"
		s.Wants(kept, toParent)
		s.Wants(s.inventory(), toParent)
		s.deleteParent(metav1.DeletePropagationBackground)
		a.FinishSet(s.heldSet(kept), s.owned())
		s.requireAbsent(kept, s.parent)
	}
}

package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// elsewhere returns the site with a new namespace, which is not the parent's.
func (s *setSite) elsewhere() *setSite { return s.in(s.create(s.namespace(), "user")) }

// setHere returns the parent's set, with a finalizer, in the site's namespace.
func (s *setSite) setHere(members ...*unstructured.Unstructured) reconcile.Set {
	return setWith(reconcile.Set{Parent: s.parent, Finalizer: setFinalizer, Namespace: s.ns}, members...)
}

// moving lets the parent's set move to another namespace.
func (s *setSite) moving() reconcile.Option { return reconcile.WithTakeOver(s.set()) }

func TestSetFollowsItsNamespace(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		from, to := s.elsewhere(), s.elsewhere()
		old, next := from.configMap(), to.configMap()
		a.finishSet(from.setHere(old))
		s.editParent()
		to.parent = s.parent
		require.Len(t, a.applySet(to.setHere(next), s.moving(), reconcile.WithDryRun()).Removed, 1)
		a.finishSet(to.setHere(next), s.moving())
		s.requireAbsent(old)
		to.requireListed(next)
		require.Empty(t, from.inventories())

		a.requests()
		a.finishSet(to.setHere(next), s.moving())
		require.False(t, a.applySet(from.setHere(old), s.moving()).Done)
		require.False(t, a.deleteSet(from.setHere(), s.moving()).Done)
		require.Empty(t, a.writes())
	})
}

func TestSetFinishesInterruptedMove(t *testing.T) {
	for _, tearsDown := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
			to, old := s.elsewhere(), s.configMap()
			next := to.configMap()
			a.finishSet(s.setHere(old))
			a.answerWith(http.StatusInternalServerError, http.MethodPatch, "kconverge-")
			a.refusesSet(to.setHere(next), words("inventory"), s.moving())
			a.around = nil
			if tearsDown {
				require.True(t, a.deleteSet(to.setHere()).Done)
				require.Empty(t, to.inventories())
			} else {
				a.finishSet(to.setHere(next), s.moving())
			}
			s.requireAbsent(old)
			require.Empty(t, s.inventories())
		})
	}
}

func TestSetTearsDownInItsFormerNamespace(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		from := s.elsewhere()
		old := from.configMap()
		a.finishSet(from.setHere(old))
		s.deleteParent(metav1.DeletePropagationBackground)
		a.finishSet(s.setHere())
		s.requireAbsent(old, s.parent)
		require.Empty(t, from.inventories())
	})
}

func TestSetFindsInventoryBesideItsParentWithoutList(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		to, old := s.elsewhere(), s.configMap()
		a.finishSet(s.setHere(old))
		a.answerWith(http.StatusForbidden, http.MethodGet, "/v1/configmaps")
		a.finishSet(to.setHere(to.configMap()), s.moving())
		s.requireAbsent(old)
	})
}

func TestSetTakesOnlyEntriesFromAnotherNamespace(t *testing.T) {
	for _, tearsDown := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
			decode := func(stored *unstructured.Unstructured) *inventory.Inventory {
				inv, err := inventory.Decode(jsonval.String(stored.Object, "data", inventory.DataKey))
				require.NoError(t, err)
				return inv
			}
			from, other := s.elsewhere(), s.elsewhere()
			strangers := other.configMap()
			a.finishSet(setWith(reconcile.Set{Name: "other", Namespace: other.ns}, strangers))
			a.finishSet(from.setHere())
			edited, ofOther := decode(from.inventory()), decode(other.inventory())
			edited.Adopted, edited.Entries = map[inventory.ID]bool{ofOther.ID: true}, ofOther.Entries
			text, err := edited.Encode()
			require.NoError(t, err)
			s.patch(from.inventory(), "user", "data: {inventory: '"+text+"'}")

			if tearsDown {
				s.deleteParent(metav1.DeletePropagationBackground)
			}
			require.Equal(t, words("unchanged released"), setOutcomes(a.finishSet(s.setHere(s.configMap()), s.moving()).Removed))
			s.requireMarked(strangers)
		})
	}
}

// A reconciler that applies one set for each of its parent's namespaces, and forgets Set.Name, must not
// have each call taken for a move.
func TestSetsInTwoNamespacesDoNotPruneEachOther(t *testing.T) {
	s := newSetSite(onReal(t))
	a, east, west := s.applier(reconcile.Options{}), s.elsewhere(), s.elsewhere()
	inEast, inWest := east.configMap(), west.configMap()
	for range 2 {
		a.requests()
		a.finishSet(east.setHere(inEast))
		a.refusesSet(west.setHere(inWest), words(east.ns, west.ns, "Set.Name", "WithTakeOver"))
		_, err := a.DeleteSet(t.Context(), west.setHere())
		require.ErrorContains(t, err, "Set.Name")
		s.requireMarked(inEast)
		s.editParent()
		east.parent, west.parent = s.parent, s.parent
	}
	require.Empty(t, a.writes())
	require.Empty(t, west.inventories())
}

func TestSetLeavesNoInventoryAfterMoveThatIsTakenBack(t *testing.T) {
	s := newSetSite(onReal(t))
	a, to, config := s.applier(reconcile.Options{}), s.elsewhere(), s.configMap()
	a.finishSet(s.setHere(config))
	s.editParent()
	to.parent = s.parent
	a.answerWith(http.StatusInternalServerError, http.MethodPatch, "kconverge-")
	a.refusesSet(to.setHere(to.configMap()), words("inventory"), s.moving())
	a.around = nil

	s.editParent()
	a.finishSet(s.setHere(config), s.moving())
	s.deleteParent(metav1.DeletePropagationBackground)
	a.finishSet(s.setHere(config), s.moving())
	require.Empty(t, memberNames(to.inventories()))
}

func TestSetThatWasRefusedDeletesNoDataOfItsNamesakeInAnotherNamespace(t *testing.T) {
	s := newSetSite(onReal(t))
	a, east, west := s.applier(reconcile.Options{}), s.elsewhere(), s.elsewhere()
	database, scratch := east.claim(), west.claim()
	a.finishSet(east.setHere(database))
	a.refusesSet(allowingDelete(west.setHere(scratch), scratch), words("Set.Name"))

	s.deleteParent(metav1.DeletePropagationBackground)
	west.parent = s.parent
	a.applySet(allowingDelete(west.setHere(scratch), scratch))
	s.survivor(database)
}

func TestDeleteSetInTheFormerNamespaceSparesAMovedSet(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		secret, other := s.secret(), s.create(s.namespace(), "admin")
		old, moved := s.set(secret), s.set(secret)
		moved.Namespace = other.GetName()
		a.finishSet(old)
		a.retryDeleteSet(old)
		a.finishSet(moved)
		uid := s.survivor(secret).GetUID()
		a.retryDeleteSet(old)
		require.Equal(t, uid, s.survivor(secret).GetUID())
	})
}

func TestSetRefusesToChangeItsManagerAndItsNamespaceAtOnce(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		former, other := s.secret(), s.create(s.namespace(), "admin")
		s.applier(reconcile.Options{FieldManager: "earlier"}).finishSet(s.heldSet(former))
		s.parent = s.get(s.parent)
		moved := s.heldSet(s.configMap())
		moved.Namespace = other.GetName()
		a.refusesSet(moved, words("under an earlier field manager"), reconcile.WithAdopt("earlier"), reconcile.WithTakeOver(moved))
		s.survivor(former)
	})
}

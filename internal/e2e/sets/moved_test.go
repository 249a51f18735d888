package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// elsewhere returns the site with a new namespace, which is not the parent's.
func (s *setSite) elsewhere() *setSite { return s.in(s.Create(s.namespace(), "user")) }

// setHere returns the parent's set, with a finalizer, in the site's namespace.
func (s *setSite) setHere(members ...*unstructured.Unstructured) reconcile.Set {
	return setWith(reconcile.Set{Parent: s.parent, Finalizer: setFinalizer, Namespace: s.Namespace}, members...)
}

// moving lets the parent's set move to another namespace.
func (s *setSite) moving() reconcile.Option { return reconcile.WithTakeOver(s.set()) }

func TestSetFollowsItsNamespace(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		from, to := s.elsewhere(), s.elsewhere()
		old, next := from.configMap(), to.configMap()
		a.FinishSet(from.setHere(old))
		s.editParent()
		to.parent = s.parent
		require.Len(t, a.MustApplySet(to.setHere(next), s.moving(), reconcile.WithDryRun()).Removed, 1)
		a.FinishSet(to.setHere(next), s.moving())
		s.requireAbsent(old)
		to.requireListed(next)
		require.Empty(t, from.inventories())

		a.Requests()
		a.FinishSet(to.setHere(next), s.moving())
		require.False(t, a.MustApplySet(from.setHere(old), s.moving()).Done)
		require.False(t, a.MustDeleteSet(from.setHere(), s.moving()).Done)
		require.Empty(t, a.Writes())
	})
}

func TestSetFinishesInterruptedMove(t *testing.T) {
	for _, tearsDown := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
			to, old := s.elsewhere(), s.configMap()
			next := to.configMap()
			a.FinishSet(s.setHere(old))
			a.AnswerWith(http.StatusInternalServerError, http.MethodPatch, "kconverge-")
			a.RefusesSet(to.setHere(next), e2e.Words("inventory"), s.moving())
			a.Around = nil
			if tearsDown {
				require.True(t, a.MustDeleteSet(to.setHere()).Done)
				require.Empty(t, to.inventories())
			} else {
				a.FinishSet(to.setHere(next), s.moving())
			}
			s.requireAbsent(old)
			require.Empty(t, s.inventories())
		})
	}
}

func TestSetTearsDownInItsFormerNamespace(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		from := s.elsewhere()
		old := from.configMap()
		a.FinishSet(from.setHere(old))
		s.deleteParent(metav1.DeletePropagationBackground)
		a.FinishSet(s.setHere())
		s.requireAbsent(old, s.parent)
		require.Empty(t, from.inventories())
	})
}

func TestSetFindsInventoryBesideItsParentWithoutList(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		to, old := s.elsewhere(), s.configMap()
		a.FinishSet(s.setHere(old))
		a.AnswerWith(http.StatusForbidden, http.MethodGet, "/v1/configmaps")
		a.FinishSet(to.setHere(to.configMap()), s.moving())
		s.requireAbsent(old)
	})
}

func TestSetTakesOnlyEntriesFromAnotherNamespace(t *testing.T) {
	for _, tearsDown := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
			decode := func(stored *unstructured.Unstructured) *inventory.Inventory {
				inv, err := inventory.Decode(jsonval.String(stored.Object, "data", inventory.DataKey))
				require.NoError(t, err)
				return inv
			}
			from, other := s.elsewhere(), s.elsewhere()
			strangers := other.configMap()
			a.FinishSet(setWith(reconcile.Set{Name: "other", Namespace: other.Namespace}, strangers))
			a.FinishSet(from.setHere())
			edited, ofOther := decode(from.inventory()), decode(other.inventory())
			edited.Adopted, edited.Entries = map[inventory.ID]bool{ofOther.ID: true}, ofOther.Entries
			text, err := edited.Encode()
			require.NoError(t, err)
			s.Patch(from.inventory(), "user", "data: {inventory: '"+text+"'}")

			if tearsDown {
				s.deleteParent(metav1.DeletePropagationBackground)
			}
			require.Equal(t, e2e.Words("unchanged released"), setOutcomes(a.FinishSet(s.setHere(s.configMap()), s.moving()).Removed))
			s.requireMarked(strangers)
		})
	}
}

// A reconciler that applies one set for each of its parent's namespaces, and forgets Set.Name, must not
// have each call taken for a move.
func TestSetsInTwoNamespacesDoNotPruneEachOther(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, east, west := s.Applier(reconcile.Options{}), s.elsewhere(), s.elsewhere()
	inEast, inWest := east.configMap(), west.configMap()
	for range 2 {
		a.Requests()
		a.FinishSet(east.setHere(inEast))
		a.RefusesSet(west.setHere(inWest), e2e.Words(east.Namespace, west.Namespace, "Set.Name", "WithTakeOver"))
		_, err := a.DeleteSet(t.Context(), west.setHere())
		require.ErrorContains(t, err, "Set.Name")
		s.requireMarked(inEast)
		s.editParent()
		east.parent, west.parent = s.parent, s.parent
	}
	require.Empty(t, a.Writes())
	require.Empty(t, west.inventories())
}

func TestSetLeavesNoInventoryAfterMoveThatIsTakenBack(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, to, config := s.Applier(reconcile.Options{}), s.elsewhere(), s.configMap()
	a.FinishSet(s.setHere(config))
	s.editParent()
	to.parent = s.parent
	a.AnswerWith(http.StatusInternalServerError, http.MethodPatch, "kconverge-")
	a.RefusesSet(to.setHere(to.configMap()), e2e.Words("inventory"), s.moving())
	a.Around = nil

	s.editParent()
	a.FinishSet(s.setHere(config), s.moving())
	s.deleteParent(metav1.DeletePropagationBackground)
	a.FinishSet(s.setHere(config), s.moving())
	require.Empty(t, memberNames(to.inventories()))
}

func TestSetThatWasRefusedDeletesNoDataOfItsNamesakeInAnotherNamespace(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, east, west := s.Applier(reconcile.Options{}), s.elsewhere(), s.elsewhere()
	database, scratch := east.claim(), west.claim()
	a.FinishSet(east.setHere(database))
	a.RefusesSet(allowingDelete(west.setHere(scratch), scratch), e2e.Words("Set.Name"))

	s.deleteParent(metav1.DeletePropagationBackground)
	west.parent = s.parent
	a.MustApplySet(allowingDelete(west.setHere(scratch), scratch))
	s.survivor(database)
}

func TestDeleteSetInTheFormerNamespaceSparesAMovedSet(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		secret, other := s.secret(), s.Create(s.namespace(), "admin")
		old, moved := s.set(secret), s.set(secret)
		moved.Namespace = other.GetName()
		a.FinishSet(old)
		a.RetryDeleteSet(old)
		a.FinishSet(moved)
		uid := s.survivor(secret).GetUID()
		a.RetryDeleteSet(old)
		require.Equal(t, uid, s.survivor(secret).GetUID())
	})
}

func TestSetRefusesToChangeItsManagerAndItsNamespaceAtOnce(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		former, other := s.secret(), s.Create(s.namespace(), "admin")
		s.Applier(reconcile.Options{FieldManager: "earlier"}).FinishSet(s.heldSet(former))
		s.parent = s.Get(s.parent)
		moved := s.heldSet(s.configMap())
		moved.Namespace = other.GetName()
		a.RefusesSet(moved, e2e.Words("under an earlier field manager"), reconcile.WithAdopt("earlier"), reconcile.WithTakeOver(moved))
		s.survivor(former)
	})
}

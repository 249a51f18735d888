package sets

import (
	"net/http"
	"testing"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetKeepsNamespaceThatHoldsWhatItsFormerSetReleased(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, namespace := s.Applier(reconcile.Options{}), s.namespace()
	claim := movedTo(namespace, s.claim())
	from := reconcile.Set{Parent: s.parent, Name: "from"}
	a.FinishSet(allowingDelete(setWith(from, namespace, claim), namespace))
	a.FinishSet(allowingDelete(setWith(from, namespace), namespace))
	s.requireReleased(claim)

	a.FinishSet(allowingDelete(s.set(namespace), namespace), reconcile.WithTakeOver(from))
	a.MustDeleteSet(from)
	a.MustDeleteSet(allowingDelete(s.set(), namespace))
	s.survivor(namespace)
}

func TestSetKeepsNamespaceOfReleasedClaimAfterItsInventoryIsRebuilt(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, namespace := s.Applier(reconcile.Options{}), s.namespace()
	claim := movedTo(namespace, s.claim())
	a.FinishSet(allowingDelete(s.set(namespace, claim), namespace))
	set := allowingDelete(s.set(namespace), namespace)
	a.FinishSet(set)
	s.requireReleased(claim)

	s.Delete(s.inventory())
	a.FinishSet(set)
	a.MustDeleteSet(set)
	s.survivor(namespace)
}

func TestSetReleasesNamespaceThatIsInUse(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		ofMember, ofClaim, ofEarlierClaim, emptied := s.namespace(), s.namespace(), s.namespace(), s.namespace()
		ofParent, ofInventory := s.Named(s.Namespace, "Namespace", nil), s.namespace()
		empty := allowingDelete(reconcile.Set{Parent: s.parent, Namespace: ofInventory.GetName()}, emptied)
		remaining := setWith(empty, movedTo(ofMember, s.configMap()))
		all := setWith(remaining, ofMember, ofClaim, ofEarlierClaim, emptied, ofParent, ofInventory,
			movedTo(ofClaim, s.claim()), movedTo(emptied, s.configMap()))
		a.FinishSet(setWith(all, movedTo(ofEarlierClaim, s.claim())))
		a.FinishSet(all)

		s.Applier(reconcile.Options{}).MustApplySet(remaining)
		s.requireReleased(ofMember, ofClaim, ofEarlierClaim, ofParent, ofInventory)
		s.requireDeleted(emptied)
	})
}

func TestSetDeletesNamespaceWithClaimsOnlyIfThoseMayGoToo(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		// A claim elsewhere does not count.
		s.Create(s.claim(), "user")
		empty, spared, doomed := s.namespace(), s.namespace(), s.namespace()
		a.FinishSet(s.set(empty, spared, doomed))
		s.Create(movedTo(spared, s.claim()), "user")
		s.Create(movedTo(doomed, s.claim()), "user")

		a.AnswerWith(http.StatusServiceUnavailable, http.MethodGet, "/persistentvolumeclaims")
		a.RefusesSet(allowingDelete(s.set(doomed), doomed), e2e.Words("holds no PersistentVolumeClaim"))
		s.requireMarked(empty, spared)
		a.Around = nil

		a.MustApplySet(allowingDelete(s.set(doomed), doomed))
		s.requireDeleted(empty)
		s.requireReleased(spared)
		a.MustDeleteSet(allowingDelete(s.set(), doomed, s.claim()))
		s.requireDeleted(doomed)
	})
}

func TestSetKeepsNamespaceWhoseClaimsItMayListOnlyThere(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, namespace := s.Applier(reconcile.Options{}), s.namespace()
	set := allowingDelete(s.set(namespace), namespace)
	a.FinishSet(set)
	s.Create(movedTo(namespace, s.claim()), "user")

	a.AnswerWith(http.StatusForbidden, http.MethodGet, "/v1/persistentvolumeclaims")
	a.MustDeleteSet(set)
	s.survivor(namespace)
}

func TestSetDeletesNamespaceWhoseOnlyClaimGoesWithAMember(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, namespace := s.Applier(reconcile.Options{}), s.namespace()
	database := movedTo(namespace, s.statefulSetWithClaims())
	set := allowingDelete(s.set(namespace, database), namespace, database)
	a.FinishSet(set)
	claim := s.Create(movedTo(namespace, s.claim()), "controller")
	s.Patch(claim, "controller", e2e.ControllerPatch(s.Get(database)))

	a.MustDeleteSet(set)
	s.requireAbsent(database)
	// The garbage collector comes a moment later.
	s.Delete(claim)
	a.MustDeleteSet(set)
	s.requireDeleted(namespace)
}

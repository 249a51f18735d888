package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/kconverge/kconverge/reconcile"
)

func TestSetKeepsNamespaceThatHoldsWhatItsFormerSetReleased(t *testing.T) {
	s := newSetSite(onReal(t))
	a, namespace := s.applier(reconcile.Options{}), s.namespace()
	claim := movedTo(namespace, s.claim())
	from := reconcile.Set{Parent: s.parent, Name: "from"}
	a.finishSet(allowingDelete(setWith(from, namespace, claim), namespace))
	a.finishSet(allowingDelete(setWith(from, namespace), namespace))
	s.requireReleased(claim)

	a.finishSet(allowingDelete(s.set(namespace), namespace), reconcile.WithTakeOver(from))
	a.deleteSet(from)
	a.deleteSet(allowingDelete(s.set(), namespace))
	s.survivor(namespace)
}

func TestSetKeepsNamespaceOfReleasedClaimAfterItsInventoryIsRebuilt(t *testing.T) {
	s := newSetSite(onReal(t))
	a, namespace := s.applier(reconcile.Options{}), s.namespace()
	claim := movedTo(namespace, s.claim())
	a.finishSet(allowingDelete(s.set(namespace, claim), namespace))
	set := allowingDelete(s.set(namespace), namespace)
	a.finishSet(set)
	s.requireReleased(claim)

	s.delete(s.inventory())
	a.finishSet(set)
	a.deleteSet(set)
	s.survivor(namespace)
}

func TestSetReleasesNamespaceThatIsInUse(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		ofMember, ofClaim, ofEarlierClaim, emptied := s.namespace(), s.namespace(), s.namespace(), s.namespace()
		ofParent, ofInventory := s.named(s.ns, "Namespace", nil), s.namespace()
		empty := allowingDelete(reconcile.Set{Parent: s.parent, Namespace: ofInventory.GetName()}, emptied)
		remaining := setWith(empty, movedTo(ofMember, s.configMap()))
		all := setWith(remaining, ofMember, ofClaim, ofEarlierClaim, emptied, ofParent, ofInventory,
			movedTo(ofClaim, s.claim()), movedTo(emptied, s.configMap()))
		a.finishSet(setWith(all, movedTo(ofEarlierClaim, s.claim())))
		a.finishSet(all)

		s.applier(reconcile.Options{}).applySet(remaining)
		s.requireReleased(ofMember, ofClaim, ofEarlierClaim, ofParent, ofInventory)
		s.requireDeleted(emptied)
	})
}

func TestSetDeletesNamespaceWithClaimsOnlyIfThoseMayGoToo(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		// A claim elsewhere does not count.
		s.create(s.claim(), "user")
		empty, spared, doomed := s.namespace(), s.namespace(), s.namespace()
		a.finishSet(s.set(empty, spared, doomed))
		s.create(movedTo(spared, s.claim()), "user")
		s.create(movedTo(doomed, s.claim()), "user")

		a.answerWith(http.StatusServiceUnavailable, http.MethodGet, "/persistentvolumeclaims")
		a.refusesSet(allowingDelete(s.set(doomed), doomed), words("holds no PersistentVolumeClaim"))
		s.requireMarked(empty, spared)
		a.around = nil

		a.applySet(allowingDelete(s.set(doomed), doomed))
		s.requireDeleted(empty)
		s.requireReleased(spared)
		a.deleteSet(allowingDelete(s.set(), doomed, s.claim()))
		s.requireDeleted(doomed)
	})
}

func TestSetKeepsNamespaceWhoseClaimsItMayListOnlyThere(t *testing.T) {
	s := newSetSite(onReal(t))
	a, namespace := s.applier(reconcile.Options{}), s.namespace()
	set := allowingDelete(s.set(namespace), namespace)
	a.finishSet(set)
	s.create(movedTo(namespace, s.claim()), "user")

	a.answerWith(http.StatusForbidden, http.MethodGet, "/v1/persistentvolumeclaims")
	a.deleteSet(set)
	s.survivor(namespace)
}

func TestSetDeletesNamespaceWhoseOnlyClaimGoesWithAMember(t *testing.T) {
	s := newSetSite(onReal(t))
	a, namespace := s.applier(reconcile.Options{}), s.namespace()
	database := movedTo(namespace, s.statefulSetWithClaims())
	set := allowingDelete(s.set(namespace, database), namespace, database)
	a.finishSet(set)
	claim := s.create(movedTo(namespace, s.claim()), "controller")
	s.patch(claim, "controller", controllerPatch(s.get(database)))

	a.deleteSet(set)
	s.requireAbsent(database)
	// The garbage collector comes a moment later.
	s.delete(claim)
	a.deleteSet(set)
	s.requireDeleted(namespace)
}

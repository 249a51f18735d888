package reconcile_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that an object survives its set.

// controllerPatch makes an object the only owner, and the controller, of another.
func controllerPatch(owner *unstructured.Unstructured) string {
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]}",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func TestSetLeavesWhatIsNotItsOwn(t *testing.T) {
	marking := func(marker string) string { return "metadata: {annotations: {" + setMarker + ": " + marker + "}}" }
	changes := map[string]struct {
		patch func(s *setSite, sibling *unstructured.Unstructured) string
		why   string
	}{
		"lost marker":    {func(*setSite, *unstructured.Unstructured) string { return marking("null") }, "marker"},
		"damaged marker": {func(*setSite, *unstructured.Unstructured) string { return marking("1/x") }, "marker"},
		"copied marker": {func(s *setSite, sibling *unstructured.Unstructured) string {
			return marking(s.get(sibling).GetAnnotations()[setMarker])
		}, "marker"},
		"another controller": {func(s *setSite, _ *unstructured.Unstructured) string {
			return controllerPatch(newSetSite(s.cluster).parent)
		}, "controlled by Scaler"},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
				kept, old, cache := s.configMap(), s.configMap(), s.cacheOf()
				a := s.applier(cache.options())
				a.finishSet(s.set(kept, old))
				cache.catchUp()
				changed := s.patch(old, "other", change.patch(s, kept))

				result := a.finishSet(s.set(kept))
				require.Equal(t, words("unchanged released"), setOutcomes(result.Removed))
				require.Contains(t, result.Removed[0].Message, change.why)
				require.Equal(t, changed, s.get(old))
				s.requireListed(kept)
			})
		})
	}
}

func TestSetRefusesMarkerOfLaterRelease(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, config := s.configMap(), s.configMap()
		a.finishSet(s.set(kept, config))
		changed := s.patch(config, "later", "metadata: {annotations: {"+setMarker+": 2/unknown}}")
		a.refusesSet(s.set(kept, config), words(config.GetName(), "upgrade"))
		a.refusesSet(s.set(kept), words(config.GetName(), "upgrade"))
		require.Equal(t, changed, s.get(config))
	})
}

func TestSetIgnoresCopiesOfAMember(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := s.configMap()
		a.finishSet(s.set(config))
		otherName, otherKind := s.configMap(), s.named(config.GetName(), "Secret", nil)
		for _, u := range []*unstructured.Unstructured{otherName, otherKind} {
			u.SetAnnotations(s.get(config).GetAnnotations())
			_, isMember := reconcile.ParentOf(s.create(u, "copier"))
			require.False(t, isMember)
		}
		require.True(t, a.deleteSet(s.set()).Done)
		s.requireAbsent(config)
		s.survivor(otherName)

		// Nor does the copy keep an object from joining another set.
		a.finishSet(newSetSite(s.cluster).set(otherKind), reconcile.WithAdopt())
	})
}

func TestSetDeletesOnlyTheObjectThatItRead(t *testing.T) {
	changes := map[string]func(s *setSite, old *unstructured.Unstructured){
		"replaced": func(s *setSite, old *unstructured.Unstructured) { s.delete(old); s.create(old, "user") },
		"unmarked": func(s *setSite, old *unstructured.Unstructured) {
			s.patch(old, "user", "metadata: {annotations: null}")
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				kept, old := s.configMap(), s.configMap()
				a.finishSet(s.set(kept, old))
				a.interleave(http.MethodDelete, old.GetName(), func() { change(s, old) }, nil)
				require.Equal(t, words("unchanged released"), setOutcomes(a.finishSet(s.set(kept)).Removed))
				s.requireReleased(old)
			})
		})
	}
}

// Two replicas of a controller overlap while the lease changes hands.
func TestSetLeavesMemberThatALaterPassHasCreatedAgain(t *testing.T) {
	// The later pass comes just after the delete, or just after a read that has found the member gone.
	for _, method := range []string{http.MethodDelete, http.MethodGet} {
		onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
			kept, config := s.configMap(), s.configMap()
			a.finishSet(s.set(kept, config))
			if method == http.MethodGet {
				s.delete(config)
			}
			a.interleave(method, config.GetName(), nil, func() {
				s.editParent()
				s.applier(reconcile.Options{}).finishSet(s.set(kept, config))
			})
			a.applySet(s.set(kept))
			s.requireMarked(config)
			s.requireListed(kept, config)
		})
	}
}

func TestSetReleasesAllWhileItsParentHasTheOrphanFinalizer(t *testing.T) {
	// Without a garbage collector, that finalizer stays until the test removes it.
	s := newSetSite(onReal(t))
	a, first, second := s.applier(reconcile.Options{}), s.manifest("Scaler", ""), s.manifest("Secret", "")
	a.finishSet(s.heldSet(first, second))
	s.deleteParent(metav1.DeletePropagationOrphan)
	a.answerWith(http.StatusServiceUnavailable, http.MethodGet, "/secrets/")
	a.refusesSet(s.heldSet(), words(second.GetName()))

	a.around = nil
	s.parent = s.patch(s.parent, "collector", "metadata: {finalizers: ["+setFinalizer+"]}")
	a.finishSet(s.heldSet())
	s.requireReleased(first, second)
}

func TestSetReleasesWhatHoldsData(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		kept := s.configMap()
		precious := []*unstructured.Unstructured{
			s.claim(), s.manifest("PersistentVolume", ""), s.namespace(), s.newCRD("").Unstructured, s.statefulSetWithClaims(),
			annotated(s.configMap(), "deletion-strategy", "orphan"),
		}
		set := s.set(kept)
		for _, u := range precious {
			set.Add(how.mark(u))
		}
		a.settleSet(set, s.owned())
		for _, u := range precious {
			require.Empty(t, s.get(u).GetOwnerReferences(), u.GetKind())
		}

		result := a.finishSet(s.set(kept), s.owned())
		require.Len(t, result.Removed, len(precious))
		for _, removed := range result.Removed {
			require.Equal(t, reconcile.StateReleased, removed.State)
			require.Regexp(t, "AllowDelete|orphan", removed.Message)
		}
		s.requireReleased(precious...)
		s.requireListed(kept)
	})
}

func TestSetDeletesDataOnlyOfAllowedKinds(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		claim, database, volume := s.claim(), s.statefulSetWithClaims(), s.manifest("PersistentVolume", "")
		orphan := annotated(s.claim(), "deletion-strategy", "orphan")
		set := allowingDelete(s.heldSet(claim, database, volume, orphan), claim, database)
		a.finishSet(set, s.owned())
		require.Empty(t, s.get(claim).GetOwnerReferences())
		require.Empty(t, s.get(database).GetOwnerReferences())

		a.deleteSet(set, s.owned())
		s.requireDeleted(claim, database)
		s.requireReleased(volume, orphan)
	})
}

func TestSetJudgesStatefulSetAsItIsOnTheServer(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		plain, edited := alwaysReady(s.manifest("StatefulSet", "")), alwaysReady(s.manifest("StatefulSet", ""))
		a.finishSet(s.set(plain, edited), s.owned())
		s.patch(edited, "user", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}")
		a.finishSet(s.set(plain, edited), s.owned())
		require.Len(t, s.get(plain).GetOwnerReferences(), 1)
		require.Empty(t, s.get(edited).GetOwnerReferences())

		a.deleteSet(s.set(), s.owned())
		s.requireAbsent(plain)
		s.requireReleased(edited)
	})
}

func TestSetRemovesEarlierControllersReferenceFromData(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		claim, frozen, inManifest := s.claim(), s.claim(), s.claim()
		for _, u := range []*unstructured.Unstructured{claim, frozen} {
			s.create(u, "earlier")
			s.patch(u, "earlier", controllerPatch(s.parent))
		}
		inManifest.SetOwnerReferences(s.get(claim).GetOwnerReferences())
		set := s.set(how.mark(claim), annotated(frozen, "disable-updates", "true"), how.mark(inManifest))
		a.finishSet(set, s.owned())
		for _, u := range []*unstructured.Unstructured{claim, frozen, inManifest} {
			require.Empty(t, s.get(u).GetOwnerReferences())
			s.requireMarked(u)
		}
		a.requests()
		a.finishSet(set, s.owned())
		require.Empty(t, a.writes())
	})
}

func TestSetObeysDirectivesThatAMemberLastHad(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
		a := s.applier(reconcile.Options{AllowOverrides: true})
		kept, orphan, paused, byOverride, resumed := s.configMap(), s.configMap(), s.configMap(), s.configMap(), s.configMap()
		a.finishSet(s.set(kept, orphan, paused, byOverride, annotated(resumed, "deletion-strategy", "orphan")), s.owned())
		untouched := s.get(paused)
		set := s.set(kept, annotated(orphan, "deletion-strategy", "orphan"), annotated(paused, "disable-reconciliation", "true"), resumed,
			annotated(byOverride, "overrides", `[{"path": "self.metadata.annotations[\"eno.azure.io/deletion-strategy\"]", "value": "orphan"}]`))
		a.finishSet(set, s.owned())
		a.requests()
		a.finishSet(set, s.owned())
		require.Empty(t, a.writes())

		s.applier(reconcile.Options{}).finishSet(s.set(kept), s.owned())
		s.requireReleased(orphan, byOverride)
		require.Equal(t, untouched, s.get(paused))
		s.requireAbsent(resumed)
		s.requireListed(kept)
	})
}

func TestSetReleasesAllIfTheParentAsksFor(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		kept, old := s.configMap(), s.configMap()
		a.finishSet(s.heldSet(kept, old), s.owned())
		// The parent that is passed does not show it yet.
		s.patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan}}")
		a.finishSet(s.heldSet(kept), s.owned())
		a.deleteSet(s.heldSet(), s.owned())
		s.requireReleased(kept, old)
	})
}

func TestSetDeletesMemberThatHidesItsParentsOrphan(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		s.parent = s.patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan}}")
		blank := func() *unstructured.Unstructured { return annotated(s.configMap(), "deletion-strategy", "") }
		plain, pruned, last := s.configMap(), blank(), blank()
		a.finishSet(s.heldSet(plain, pruned, last), s.owned())

		a.finishSet(s.heldSet(last), s.owned())
		s.requireReleased(plain)
		s.requireAbsent(pruned)

		// The call's own directive is not lent, so nothing hides it.
		a.deleteSet(s.heldSet(), s.owned(), reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphan"}))
		s.requireReleased(last)
	})
}

func TestSetReleasesCRDThatIsInUse(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		ofStranger, ofMember, ofOrphan, unused := s.newCRD(""), s.newCRD(""), s.newCRD(""), s.newCRD("")
		member, orphan := ofMember.instance(), annotated(ofOrphan.instance(), "deletion-strategy", "orphan")
		remaining := allowingDelete(s.set(member), unused.Unstructured)
		a.settleSet(setWith(remaining, ofStranger.Unstructured, ofMember.Unstructured, ofOrphan.Unstructured, unused.Unstructured, orphan, unused.instance()))
		stranger := s.create(with(ofStranger.instance(), "default", "metadata", "namespace"), "user")

		// Without the list of its objects, nothing shows that it is unused.
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if setTargetOf(r) == "widgets" {
				return setRefusal(http.StatusForbidden), nil
			}
			return server.RoundTrip(r)
		}
		a.refusesSet(remaining, words(unused.GetName(), "list"))
		s.requireMarked(unused.Unstructured)

		a.around = nil
		a.settleSet(remaining)
		s.requireReleased(ofStranger.Unstructured, ofMember.Unstructured, ofOrphan.Unstructured, stranger, orphan)
		s.requireMarked(member)
		s.requireAbsent(unused.Unstructured)
	})
}

func TestSetReleasesCRDThatAListShowsNoObjectsOf(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		needed, unserved := s.newCRD(""), s.newCRD("")
		a.settleSet(s.set(needed.Unstructured, unserved.Unstructured))
		s.patch(unserved.Unstructured, "admin", "[{op: replace, path: /spec/versions/0/served, value: false}, {op: replace, path: /spec/versions/1/served, value: false}]")

		// The new member does not exist yet when its CRD is pruned.
		a.settleSet(pruning(reconcile.PruneFirst, allowingDelete(s.set(needed.installed().instance()), needed.Unstructured)))
		s.requireReleased(needed.Unstructured, unserved.Unstructured)
	})
}

func TestSetKeepsClusterScopedMemberWhoseVersionIsNotServed(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		role := s.manifest("ClusterRole", "")
		a.finishSet(s.set(role))
		a.refusesSet(pruning(reconcile.PruneFirst, s.set(with(role, "rbac.authorization.k8s.io/v1beta1", "apiVersion"))), words("v1beta1"))
		s.requireMarked(role)
	})
}

func TestSetOfPausedParent(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old := s.configMap()
		a.finishSet(s.heldSet(old))
		unaware := s.get(s.parent)
		s.parent = s.patch(s.parent, "user", `metadata: {annotations: {eno.azure.io/disable-reconciliation: "true"}}`)
		requirePaused := func(result reconcile.SetResult) {
			t.Helper()
			require.False(t, result.Done)
			require.Equal(t, "Paused", result.Condition("Ready").Reason)
			require.Empty(t, a.writes())
		}
		a.requests()
		requirePaused(a.applySet(s.heldSet(s.configMap())))
		requirePaused(a.deleteSet(s.heldSet()))
		requirePaused(a.applySet(reconcile.Set{Parent: unaware, Finalizer: setFinalizer, AllowEmpty: true}))
		requirePaused(a.deleteSet(reconcile.Set{Parent: unaware, Finalizer: setFinalizer}))
		s.deleteParent(metav1.DeletePropagationBackground)
		requirePaused(a.applySet(s.heldSet(old)))
		s.requireMarked(old)

		s.parent = s.patch(s.parent, "user", "metadata: {annotations: null}")
		a.finishSet(s.heldSet(old))
		s.requireAbsent(old, s.parent)
	})
}

func TestSetRemovesReferenceThatIsAddedToDataLater(t *testing.T) {
	for _, metadataOnly := range []bool{false, true} {
		for _, policy := range []reconcile.ConflictPolicy{{}, {Default: reconcile.Yield}, {Default: reconcile.Fail}} {
			onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
				claim := s.claim()
				cache := s.cacheOf(claim)
				cache.metadataOnly = metadataOnly
				opts := cache.options()
				opts.Conflicts = policy
				a := s.applier(opts)
				a.finishSet(s.set(claim), s.owned())
				s.patch(claim, "other", controllerPatch(s.parent))
				s.patch(claim, "other", "metadata: {annotations: {"+setMarker+": copied}}")
				cache.catchUp()
				a.finishSet(s.set(claim), s.owned())
				require.Empty(t, s.get(claim).GetOwnerReferences())
				_, isMember := reconcile.ParentOf(s.get(claim))
				require.True(t, isMember)
			})
		}
	}
}

// The garbage collector orphans a parent's dependents one by one, and may come to the inventory last.
func TestSetDoesNotOwnAgainWhatIsBeingOrphaned(t *testing.T) {
	s := newSetSite(onReal(t))
	a, config := s.applier(reconcile.Options{}), s.configMap()
	unaware, owner := s.set(config), s.owned()
	a.finishSet(unaware, owner)
	s.deleteParent(metav1.DeletePropagationOrphan)
	s.patch(config, "collector", "metadata: {ownerReferences: null}")
	require.False(t, a.applySet(unaware, owner).Done)
	require.Empty(t, s.get(config).GetOwnerReferences())
}

func TestSetReleasesItsOwnOwner(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		anchor, secret := s.configMap(), s.secret()
		a.finishSet(s.set(anchor))
		owner := reconcile.WithOwner(s.get(anchor))
		a.finishSet(s.heldSet(anchor, secret), owner)
		s.editParent()
		a.applySet(s.heldSet(secret), owner)
		s.survivor(anchor)
	})
}

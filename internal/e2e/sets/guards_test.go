package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that an object survives its set.

func TestSetLeavesWhatIsNotItsOwn(t *testing.T) {
	marking := func(marker string) string { return "metadata: {annotations: {" + setMarker + ": " + marker + "}}" }
	changes := map[string]struct {
		patch func(s *setSite, sibling *unstructured.Unstructured) string
		why   string
	}{
		"lost marker":    {func(*setSite, *unstructured.Unstructured) string { return marking("null") }, "marker"},
		"damaged marker": {func(*setSite, *unstructured.Unstructured) string { return marking("1/x") }, "marker"},
		"copied marker": {func(s *setSite, sibling *unstructured.Unstructured) string {
			return marking(s.Get(sibling).GetAnnotations()[setMarker])
		}, "marker"},
		"another controller": {func(s *setSite, _ *unstructured.Unstructured) string {
			return e2e.ControllerPatch(newSetSite(s.Cluster).parent)
		}, "controlled by Scaler"},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
				kept, old, cache := s.configMap(), s.configMap(), s.cacheOf()
				a := s.Applier(cache.options())
				a.FinishSet(s.set(kept, old))
				cache.catchUp()
				changed := s.Patch(old, "other", change.patch(s, kept))

				result := a.FinishSet(s.set(kept))
				require.Equal(t, e2e.Words("unchanged released"), setOutcomes(result.Removed))
				require.Contains(t, result.Removed[0].Message, change.why)
				require.Equal(t, changed, s.Get(old))
				s.requireListed(kept)
			})
		})
	}
}

func TestSetRefusesMarkerOfLaterRelease(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, config := s.configMap(), s.configMap()
		a.FinishSet(s.set(kept, config))
		changed := s.Patch(config, "later", "metadata: {annotations: {"+setMarker+": 2/unknown}}")
		a.RefusesSet(s.set(kept, config), e2e.Words(config.GetName(), "upgrade"))
		a.RefusesSet(s.set(kept), e2e.Words(config.GetName(), "upgrade"))
		require.Equal(t, changed, s.Get(config))
	})
}

func TestSetIgnoresCopiesOfAMember(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := s.configMap()
		a.FinishSet(s.set(config))
		otherName, otherKind := s.configMap(), s.Named(config.GetName(), "Secret", nil)
		for _, u := range []*unstructured.Unstructured{otherName, otherKind} {
			u.SetAnnotations(s.Get(config).GetAnnotations())
			_, isMember := reconcile.ParentOf(s.Create(u, "copier"))
			require.False(t, isMember)
		}
		require.True(t, a.MustDeleteSet(s.set()).Done)
		s.requireAbsent(config)
		s.survivor(otherName)

		// Nor does the copy keep an object from joining another set.
		a.FinishSet(newSetSite(s.Cluster).set(otherKind), reconcile.WithAdopt())
	})
}

func TestSetDeletesOnlyTheObjectThatItRead(t *testing.T) {
	changes := map[string]func(s *setSite, old *unstructured.Unstructured){
		"replaced": func(s *setSite, old *unstructured.Unstructured) { s.Delete(old); s.Create(old, "user") },
		"unmarked": func(s *setSite, old *unstructured.Unstructured) {
			s.Patch(old, "user", "metadata: {annotations: null}")
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				kept, old := s.configMap(), s.configMap()
				a.FinishSet(s.set(kept, old))
				a.Interleave(http.MethodDelete, old.GetName(), func() { change(s, old) }, nil)
				require.Equal(t, e2e.Words("unchanged released"), setOutcomes(a.FinishSet(s.set(kept)).Removed))
				s.requireReleased(old)
			})
		})
	}
}

// Two replicas of a controller overlap while the lease changes hands.
func TestSetLeavesMemberThatALaterPassHasCreatedAgain(t *testing.T) {
	// The later pass comes just after the delete, or just after a read that has found the member gone.
	for _, method := range []string{http.MethodDelete, http.MethodGet} {
		onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
			kept, config := s.configMap(), s.configMap()
			a.FinishSet(s.set(kept, config))
			if method == http.MethodGet {
				s.Delete(config)
			}
			a.Interleave(method, config.GetName(), nil, func() {
				s.editParent()
				s.Applier(reconcile.Options{}).FinishSet(s.set(kept, config))
			})
			a.MustApplySet(s.set(kept))
			s.requireMarked(config)
			s.requireListed(kept, config)
		})
	}
}

func TestSetReleasesAllWhileItsParentHasTheOrphanFinalizer(t *testing.T) {
	// Without a garbage collector, that finalizer stays until the test removes it.
	s := newSetSite(e2e.OnReal(t))
	a, first, second := s.Applier(reconcile.Options{}), s.Manifest("Scaler", ""), s.Manifest("Secret", "")
	a.FinishSet(s.heldSet(first, second))
	s.deleteParent(metav1.DeletePropagationOrphan)
	a.AnswerWith(http.StatusServiceUnavailable, http.MethodGet, "/secrets/")
	a.RefusesSet(s.heldSet(), e2e.Words(second.GetName()))

	a.Around = nil
	s.parent = s.Patch(s.parent, "collector", "metadata: {finalizers: ["+setFinalizer+"]}")
	a.FinishSet(s.heldSet())
	s.requireReleased(first, second)
}

func TestSetReleasesWhatHoldsData(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		kept := s.configMap()
		precious := []*unstructured.Unstructured{
			s.claim(), s.Manifest("PersistentVolume", ""), s.namespace(), s.newCRD("").Unstructured, s.statefulSetWithClaims(),
			e2e.Annotated(s.configMap(), "deletion-strategy", "orphan"),
		}
		set := s.set(kept)
		for _, u := range precious {
			set.Add(how.Mark(u))
		}
		a.SettleSet(set, s.owned())
		for _, u := range precious {
			require.Empty(t, s.Get(u).GetOwnerReferences(), u.GetKind())
		}

		result := a.FinishSet(s.set(kept), s.owned())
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
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		claim, database, volume := s.claim(), s.statefulSetWithClaims(), s.Manifest("PersistentVolume", "")
		orphan := e2e.Annotated(s.claim(), "deletion-strategy", "orphan")
		set := allowingDelete(s.heldSet(claim, database, volume, orphan), claim, database)
		a.FinishSet(set, s.owned())
		require.Empty(t, s.Get(claim).GetOwnerReferences())
		require.Empty(t, s.Get(database).GetOwnerReferences())

		a.MustDeleteSet(set, s.owned())
		s.requireDeleted(claim, database)
		s.requireReleased(volume, orphan)
	})
}

func TestSetJudgesStatefulSetAsItIsOnTheServer(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		plain, edited := alwaysReady(s.Manifest("StatefulSet", "")), alwaysReady(s.Manifest("StatefulSet", ""))
		a.FinishSet(s.set(plain, edited), s.owned())
		s.Patch(edited, "user", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}")
		a.FinishSet(s.set(plain, edited), s.owned())
		require.Len(t, s.Get(plain).GetOwnerReferences(), 1)
		require.Empty(t, s.Get(edited).GetOwnerReferences())

		a.MustDeleteSet(s.set(), s.owned())
		s.requireAbsent(plain)
		s.requireReleased(edited)
	})
}

func TestSetRemovesEarlierControllersReferenceFromData(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		claim, frozen, inManifest := s.claim(), s.claim(), s.claim()
		for _, u := range []*unstructured.Unstructured{claim, frozen} {
			s.Create(u, "earlier")
			s.Patch(u, "earlier", e2e.ControllerPatch(s.parent))
		}
		inManifest.SetOwnerReferences(s.Get(claim).GetOwnerReferences())
		set := s.set(how.Mark(claim), e2e.Annotated(frozen, "disable-updates", "true"), how.Mark(inManifest))
		a.FinishSet(set, s.owned())
		for _, u := range []*unstructured.Unstructured{claim, frozen, inManifest} {
			require.Empty(t, s.Get(u).GetOwnerReferences())
			s.requireMarked(u)
		}
		a.Requests()
		a.FinishSet(set, s.owned())
		require.Empty(t, a.Writes())
	})
}

func TestSetObeysDirectivesThatAMemberLastHad(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		a := s.Applier(reconcile.Options{AllowOverrides: true})
		kept, orphan, paused, byOverride, resumed := s.configMap(), s.configMap(), s.configMap(), s.configMap(), s.configMap()
		a.FinishSet(s.set(kept, orphan, paused, byOverride, e2e.Annotated(resumed, "deletion-strategy", "orphan")), s.owned())
		untouched := s.Get(paused)
		set := s.set(kept, e2e.Annotated(orphan, "deletion-strategy", "orphan"), e2e.Annotated(paused, "disable-reconciliation", "true"), resumed,
			e2e.Annotated(byOverride, "overrides", `[{"path": "self.metadata.annotations[\"eno.azure.io/deletion-strategy\"]", "value": "orphan"}]`))
		a.FinishSet(set, s.owned())
		a.Requests()
		a.FinishSet(set, s.owned())
		require.Empty(t, a.Writes())

		s.Applier(reconcile.Options{}).FinishSet(s.set(kept), s.owned())
		s.requireReleased(orphan, byOverride)
		require.Equal(t, untouched, s.Get(paused))
		s.requireAbsent(resumed)
		s.requireListed(kept)
	})
}

func TestSetReleasesAllIfTheParentAsksFor(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		kept, old := s.configMap(), s.configMap()
		a.FinishSet(s.heldSet(kept, old), s.owned())
		// The parent that is passed does not show it yet.
		s.Patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan}}")
		a.FinishSet(s.heldSet(kept), s.owned())
		a.MustDeleteSet(s.heldSet(), s.owned())
		s.requireReleased(kept, old)
	})
}

func TestSetDeletesMemberThatHidesItsParentsOrphan(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		s.parent = s.Patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan}}")
		blank := func() *unstructured.Unstructured { return e2e.Annotated(s.configMap(), "deletion-strategy", "") }
		plain, pruned, last := s.configMap(), blank(), blank()
		a.FinishSet(s.heldSet(plain, pruned, last), s.owned())

		a.FinishSet(s.heldSet(last), s.owned())
		s.requireReleased(plain)
		s.requireAbsent(pruned)

		// The call's own directive is not lent, so nothing hides it.
		a.MustDeleteSet(s.heldSet(), s.owned(), reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphan"}))
		s.requireReleased(last)
	})
}

func TestSetReleasesCRDThatIsInUse(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		ofStranger, ofMember, ofOrphan, unused := s.newCRD(""), s.newCRD(""), s.newCRD(""), s.newCRD("")
		member, orphan := ofMember.instance(), e2e.Annotated(ofOrphan.instance(), "deletion-strategy", "orphan")
		remaining := allowingDelete(s.set(member), unused.Unstructured)
		a.SettleSet(setWith(remaining, ofStranger.Unstructured, ofMember.Unstructured, ofOrphan.Unstructured, unused.Unstructured, orphan, unused.instance()))
		stranger := s.Create(e2e.With(ofStranger.instance(), "default", "metadata", "namespace"), "user")

		// Without the list of its objects, nothing shows that it is unused.
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if e2e.TargetOf(r) == "widgets" {
				return e2e.PlainRefusal(http.StatusForbidden), nil
			}
			return server.RoundTrip(r)
		}
		a.RefusesSet(remaining, e2e.Words(unused.GetName(), "list"))
		s.requireMarked(unused.Unstructured)

		a.Around = nil
		a.SettleSet(remaining)
		s.requireReleased(ofStranger.Unstructured, ofMember.Unstructured, ofOrphan.Unstructured, stranger, orphan)
		s.requireMarked(member)
		s.requireAbsent(unused.Unstructured)
	})
}

func TestSetReleasesCRDThatAListShowsNoObjectsOf(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		needed, unserved := s.newCRD(""), s.newCRD("")
		a.SettleSet(s.set(needed.Unstructured, unserved.Unstructured))
		s.Patch(unserved.Unstructured, "admin", "[{op: replace, path: /spec/versions/0/served, value: false}, {op: replace, path: /spec/versions/1/served, value: false}]")

		// The new member does not exist yet when its CRD is pruned.
		a.SettleSet(pruning(reconcile.PruneFirst, allowingDelete(s.set(needed.installed().instance()), needed.Unstructured)))
		s.requireReleased(needed.Unstructured, unserved.Unstructured)
	})
}

func TestSetKeepsClusterScopedMemberWhoseVersionIsNotServed(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		role := s.Manifest("ClusterRole", "")
		a.FinishSet(s.set(role))
		a.RefusesSet(pruning(reconcile.PruneFirst, s.set(e2e.With(role, "rbac.authorization.k8s.io/v1beta1", "apiVersion"))), e2e.Words("v1beta1"))
		s.requireMarked(role)
	})
}

func TestSetOfPausedParent(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old := s.configMap()
		a.FinishSet(s.heldSet(old))
		unaware := s.Get(s.parent)
		s.parent = s.Patch(s.parent, "user", `metadata: {annotations: {eno.azure.io/disable-reconciliation: "true"}}`)
		requirePaused := func(result reconcile.SetResult) {
			t.Helper()
			require.False(t, result.Done)
			require.Equal(t, "Paused", result.Condition("Ready").Reason)
			require.Empty(t, a.Writes())
		}
		a.Requests()
		requirePaused(a.MustApplySet(s.heldSet(s.configMap())))
		requirePaused(a.MustDeleteSet(s.heldSet()))
		requirePaused(a.MustApplySet(reconcile.Set{Parent: unaware, Finalizer: setFinalizer, AllowEmpty: true}))
		requirePaused(a.MustDeleteSet(reconcile.Set{Parent: unaware, Finalizer: setFinalizer}))
		s.deleteParent(metav1.DeletePropagationBackground)
		requirePaused(a.MustApplySet(s.heldSet(old)))
		s.requireMarked(old)

		s.parent = s.Patch(s.parent, "user", "metadata: {annotations: null}")
		a.FinishSet(s.heldSet(old))
		s.requireAbsent(old, s.parent)
	})
}

func TestSetRemovesReferenceThatIsAddedToDataLater(t *testing.T) {
	for _, metadataOnly := range []bool{false, true} {
		for _, policy := range []reconcile.ConflictPolicy{{}, {Default: reconcile.Yield}, {Default: reconcile.Fail}} {
			onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
				claim := s.claim()
				cache := s.cacheOf(claim)
				cache.metadataOnly = metadataOnly
				opts := cache.options()
				opts.Conflicts = policy
				a := s.Applier(opts)
				a.FinishSet(s.set(claim), s.owned())
				s.Patch(claim, "other", e2e.ControllerPatch(s.parent))
				s.Patch(claim, "other", "metadata: {annotations: {"+setMarker+": copied}}")
				cache.catchUp()
				a.FinishSet(s.set(claim), s.owned())
				require.Empty(t, s.Get(claim).GetOwnerReferences())
				_, isMember := reconcile.ParentOf(s.Get(claim))
				require.True(t, isMember)
			})
		}
	}
}

// The garbage collector orphans a parent's dependents one by one, and may come to the inventory last.
func TestSetDoesNotOwnAgainWhatIsBeingOrphaned(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, config := s.Applier(reconcile.Options{}), s.configMap()
	unaware, owner := s.set(config), s.owned()
	a.FinishSet(unaware, owner)
	s.deleteParent(metav1.DeletePropagationOrphan)
	s.Patch(config, "collector", "metadata: {ownerReferences: null}")
	require.False(t, a.MustApplySet(unaware, owner).Done)
	require.Empty(t, s.Get(config).GetOwnerReferences())
}

func TestSetReleasesItsOwnOwner(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		anchor, secret := s.configMap(), s.secret()
		a.FinishSet(s.set(anchor))
		owner := reconcile.WithOwner(s.Get(anchor))
		a.FinishSet(s.heldSet(anchor, secret), owner)
		s.editParent()
		a.MustApplySet(s.heldSet(secret), owner)
		s.survivor(anchor)
	})
}

package reconcile_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// Each test here is about what the garbage collector would delete, or would leave behind.

func TestSetDisownsPausedFormerMemberThatMustSurvive(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, orphan, claim, plain := s.configMap(), s.configMap(), s.claim(), s.configMap()
		paused := func(u *unstructured.Unstructured) *unstructured.Unstructured {
			return annotated(u, "disable-reconciliation", "true")
		}
		a.finishSet(s.set(kept, orphan, claim, plain), s.owned())
		a.finishSet(s.set(kept, paused(annotated(orphan, "deletion-strategy", "orphan")), paused(claim), paused(plain)), s.owned())
		require.Empty(t, s.get(orphan).GetOwnerReferences())
		s.patch(orphan, "earlier", controllerPatch(s.parent))
		s.patch(claim, "earlier", controllerPatch(s.parent))
		untouched := s.get(plain)

		result := a.finishSet(s.set(kept), s.owned())
		require.ElementsMatch(t, words("updated released", "updated released", "skipped released"), setOutcomes(result.Removed))
		for _, removed := range result.Removed {
			if removed.Action == reconcile.Skipped {
				require.Contains(t, removed.Message, "garbage collector will still delete it")
			}
		}
		require.Equal(t, untouched, s.get(plain))
		s.requireMarked(orphan, claim)
		require.Empty(t, s.get(orphan).GetOwnerReferences())
		require.Empty(t, s.get(claim).GetOwnerReferences())
	})
}

func TestSetDisownsOrphansWhateverTheirTurn(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		web, blocked, former := s.manifest("Deployment", ""), annotated(s.configMap(), "readiness-group", "1"), s.configMap()
		deleted := annotated(s.configMap(), "deletion-strategy", "")
		a.finishSet(s.set(alwaysReady(web), blocked, former, deleted), s.owned())
		s.parent = s.patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan}}")
		cache := s.cacheOf(web)
		a = s.applier(cache.options())
		require.False(t, a.applySet(s.set(web, blocked), s.owned()).Done)
		for _, u := range []*unstructured.Unstructured{web, blocked, former} {
			require.Empty(t, s.get(u).GetOwnerReferences())
		}
		require.Len(t, s.get(deleted).GetOwnerReferences(), 1)

		cache.catchUp()
		a.requests()
		a.applySet(s.set(web, blocked), s.owned())
		require.Empty(t, a.requests())
	})
}

func TestSetReleasesOnlyOwnerOfAMember(t *testing.T) {
	for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneFirst} {
		onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
			database, other, claim := s.manifest("Scaler", "spec: {budget: 1}"), s.configMap(), s.claim()
			a.finishSet(s.set(database, other))
			s.create(claim, "operator")
			s.patch(claim, "operator", controllerPatch(s.get(database)))
			result := a.finishSet(pruning(policy, s.set(claim)))
			require.Contains(t, result.Removed[0].Message, "owns the member PersistentVolumeClaim")
			s.requireReleased(database)
			s.requireMarked(claim)
			s.requireAbsent(other)
		})
	}
}

func TestSetKeepsFinalizerForFormerMemberWithoutOwner(t *testing.T) {
	for _, isPruned := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
			role, web := s.manifest("ClusterRole", ""), s.manifest("Deployment", "")
			a.applySet(s.heldSet(role, web), s.owned())
			a.applySet(s.set(web), s.owned())
			require.Equal(t, words(setFinalizer), s.get(s.parent).GetFinalizers())
			if isPruned {
				s.rollOut(web)
				a.finishSet(s.set(web), s.owned())
				a.finishSet(s.set(web), s.owned())
				require.Empty(t, s.get(s.parent).GetFinalizers())
			} else {
				s.deleteParent(metav1.DeletePropagationBackground)
				a.finishSet(s.set(web), s.owned())
				s.requireAbsent(s.parent)
			}
			s.requireAbsent(role)
		})
	}
}

func TestSetOwnsAStatefulSetOnceItRetainsItsClaims(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		deleting := s.statefulSetWithClaims()
		retaining := with(deleting, "Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		a.finishSet(s.set(deleting), s.owned())
		for range 3 {
			a.finishSet(s.set(retaining), s.owned())
		}
		require.Len(t, s.get(retaining).GetOwnerReferences(), 1)
	})
}

func TestSetTakesOneMissingReferenceForNoSignOfOrphaning(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		other, former, role := s.create(s.namespace(), "admin"), s.configMap(), s.manifest("ClusterRole", "")
		set := func(members ...*unstructured.Unstructured) reconcile.Set {
			set := s.heldSet(members...)
			set.Namespace = other.GetName()
			return set
		}
		a.finishSet(set(former, role))
		unready := s.manifest("Deployment", "")
		a.applySet(set(unready, role), s.owned())
		// Timestamps are in seconds, and only a member that is older than the deletion counts.
		time.Sleep(time.Second)
		s.deleteParent(metav1.DeletePropagationBackground)
		result := untilSetIsDone(t, func() reconcile.SetResult { return a.applySet(set(unready, role), s.owned()) })
		require.Nil(t, s.get(role), "%+v", result.Removed)
	})
}

func TestSetKeepsReferencesAmongReleasedMembers(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		holder, secret := s.configMap(), s.secret()
		a.finishSet(s.set(holder, secret))
		s.patch(secret, "their-controller", controllerPatch(s.get(holder)))
		a.retryDeleteSet(s.set(), reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphan"}))
		require.True(t, slices.ContainsFunc(s.survivor(secret).GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.Name == holder.GetName() }))
	})
}

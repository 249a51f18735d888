package sets

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here is about what the garbage collector would delete, or would leave behind.

func TestSetDisownsPausedFormerMemberThatMustSurvive(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, orphan, claim, plain := s.configMap(), s.configMap(), s.claim(), s.configMap()
		paused := func(u *unstructured.Unstructured) *unstructured.Unstructured {
			return e2e.Annotated(u, "disable-reconciliation", "true")
		}
		a.FinishSet(s.set(kept, orphan, claim, plain), s.owned())
		a.FinishSet(s.set(kept, paused(e2e.Annotated(orphan, "deletion-strategy", "orphan")), paused(claim), paused(plain)), s.owned())
		require.Empty(t, s.Get(orphan).GetOwnerReferences())
		s.Patch(orphan, "earlier", e2e.ControllerPatch(s.parent))
		s.Patch(claim, "earlier", e2e.ControllerPatch(s.parent))
		untouched := s.Get(plain)

		result := a.FinishSet(s.set(kept), s.owned())
		require.ElementsMatch(t, e2e.Words("updated released", "updated released", "skipped released"), setOutcomes(result.Removed))
		for _, removed := range result.Removed {
			if removed.Action == reconcile.Skipped {
				require.Contains(t, removed.Message, "garbage collector will still delete it")
			}
		}
		require.Equal(t, untouched, s.Get(plain))
		s.requireMarked(orphan, claim)
		require.Empty(t, s.Get(orphan).GetOwnerReferences())
		require.Empty(t, s.Get(claim).GetOwnerReferences())
	})
}

func TestSetDisownsOrphansWhateverTheirTurn(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		web, blocked, former := s.Manifest("Deployment", ""), e2e.Annotated(s.configMap(), "readiness-group", "1"), s.configMap()
		deleted := e2e.Annotated(s.configMap(), "deletion-strategy", "")
		a.FinishSet(s.set(alwaysReady(web), blocked, former, deleted), s.owned())
		s.parent = s.Patch(s.parent, "user", "metadata: {annotations: {eno.azure.io/deletion-strategy: orphan}}")
		cache := s.cacheOf(web)
		a = s.Applier(cache.options())
		require.False(t, a.MustApplySet(s.set(web, blocked), s.owned()).Done)
		for _, u := range []*unstructured.Unstructured{web, blocked, former} {
			require.Empty(t, s.Get(u).GetOwnerReferences())
		}
		require.Len(t, s.Get(deleted).GetOwnerReferences(), 1)

		cache.catchUp()
		a.Requests()
		a.MustApplySet(s.set(web, blocked), s.owned())
		require.Empty(t, a.Requests())
	})
}

func TestSetReleasesOnlyOwnerOfAMember(t *testing.T) {
	for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneFirst} {
		onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
			database, other, claim := s.Manifest("Scaler", "spec: {budget: 1}"), s.configMap(), s.claim()
			a.FinishSet(s.set(database, other))
			s.Create(claim, "operator")
			s.Patch(claim, "operator", e2e.ControllerPatch(s.Get(database)))
			result := a.FinishSet(pruning(policy, s.set(claim)))
			require.Contains(t, result.Removed[0].Message, "owns the member PersistentVolumeClaim")
			s.requireReleased(database)
			s.requireMarked(claim)
			s.requireAbsent(other)
		})
	}
}

func TestSetKeepsFinalizerForFormerMemberWithoutOwner(t *testing.T) {
	for _, isPruned := range []bool{false, true} {
		onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
			role, web := s.Manifest("ClusterRole", ""), s.Manifest("Deployment", "")
			a.MustApplySet(s.heldSet(role, web), s.owned())
			a.MustApplySet(s.set(web), s.owned())
			require.Equal(t, e2e.Words(setFinalizer), s.Get(s.parent).GetFinalizers())
			if isPruned {
				s.rollOut(web)
				a.FinishSet(s.set(web), s.owned())
				a.FinishSet(s.set(web), s.owned())
				require.Empty(t, s.Get(s.parent).GetFinalizers())
			} else {
				s.deleteParent(metav1.DeletePropagationBackground)
				a.FinishSet(s.set(web), s.owned())
				s.requireAbsent(s.parent)
			}
			s.requireAbsent(role)
		})
	}
}

func TestSetOwnsAStatefulSetOnceItRetainsItsClaims(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		deleting := s.statefulSetWithClaims()
		retaining := e2e.With(deleting, "Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
		a.FinishSet(s.set(deleting), s.owned())
		for range 3 {
			a.FinishSet(s.set(retaining), s.owned())
		}
		require.Len(t, s.Get(retaining).GetOwnerReferences(), 1)
	})
}

func TestSetTakesOneMissingReferenceForNoSignOfOrphaning(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		other, former, role := s.Create(s.namespace(), "admin"), s.configMap(), s.Manifest("ClusterRole", "")
		set := func(members ...*unstructured.Unstructured) reconcile.Set {
			set := s.heldSet(members...)
			set.Namespace = other.GetName()
			return set
		}
		a.FinishSet(set(former, role))
		unready := s.Manifest("Deployment", "")
		a.MustApplySet(set(unready, role), s.owned())
		// Timestamps are in seconds, and only a member that is older than the deletion counts.
		time.Sleep(time.Second)
		s.deleteParent(metav1.DeletePropagationBackground)
		result := e2e.UntilSetIsDone(t, func() reconcile.SetResult { return a.MustApplySet(set(unready, role), s.owned()) })
		require.Nil(t, s.Get(role), "%+v", result.Removed)
	})
}

func TestSetKeepsReferencesAmongReleasedMembers(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		holder, secret := s.configMap(), s.secret()
		a.FinishSet(s.set(holder, secret))
		s.Patch(secret, "their-controller", e2e.ControllerPatch(s.Get(holder)))
		a.RetryDeleteSet(s.set(), reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphan"}))
		require.True(t, slices.ContainsFunc(s.survivor(secret).GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.Name == holder.GetName() }))
	})
}

package sets

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// TestSetBesideTheCollector runs the stories that need the garbage collector, or would disturb the other tests.
func TestSetBesideTheCollector(t *testing.T) {
	server := e2e.ServerWithCollector(t)
	server.RunControllers(t, "ttl-after-finished")
	run := func(name string, test func(*testing.T, *setSite, *e2e.Applier)) {
		t.Run(name, func(t *testing.T) {
			c := e2e.Connect(t, server.Config())
			test(t, newSetSite(c), c.Applier(reconcile.Options{}))
		})
	}
	run("orphan deletion between any two requests", setIsOrphanedDuringAPass)
	run("deletion with a finalizer and no owner", setWithoutOwnerFollowsPropagation)
	run("a released member of a deleted one", setReleasesFromDeletedMember)
	run("a pod is slow to stop", setWaitsForPodsToStop)
	run("a Job with a TTL", setRunsJobWithTTLOnce)
	run("a Namespace that is never deleted", setReleasesImmortalNamespace)
	run("an aggregated API", setDeletesAggregatedObjectFirst)
}

// awaitCollector returns once the garbage collector has seen every earlier write of this object's kind.
// It would delete a dependent that it learns of only after the owner has orphaned the others.
func (s *setSite) awaitCollector(sample *unstructured.Unstructured) {
	s.T.Helper()
	nobody := s.Manifest("Scaler", "")
	nobody.SetUID("00000000-0000-0000-0000-000000000000")
	s.awaitAbsent(s.Patch(s.Create(sample, "user"), "user", e2e.ControllerPatch(nobody)))
}

// orphanMembers is kubectl delete --cascade=orphan. It returns once the collector has done its part.
func (s *setSite) orphanMembers() {
	s.T.Helper()
	s.awaitCollector(s.configMap())
	orphan := metav1.DeletePropagationOrphan
	require.NoError(s.T, s.Endpoint(s.parent).Delete(s.T.Context(), s.parent.GetName(), metav1.DeleteOptions{PropagationPolicy: &orphan}))
	require.Eventually(s.T, func() bool {
		live := s.Get(s.parent)
		return live == nil || !slices.Contains(live.GetFinalizers(), metav1.FinalizerOrphanDependents)
	}, e2e.Patience, e2e.Tick)
}

func setIsOrphanedDuringAPass(t *testing.T, site *setSite, _ *e2e.Applier) {
	held := reconcile.Set{Finalizer: setFinalizer}
	for name, sets := range map[string]struct{ first, second reconcile.Set }{
		"PruneFirst":      {second: reconcile.Set{Prune: reconcile.PruneFirst}},
		"a finalizer":     {first: held, second: pruning(reconcile.PruneFirst, held)},
		"a new finalizer": {second: held},
	} {
		t.Run(name, func(t *testing.T) {
			for at, isReached := 1, true; isReached; at++ {
				s := newSetSite(e2e.Connect(t, site.Config))
				a, same, changed := s.Applier(reconcile.Options{}), s.configMap(), s.configMap()
				late := e2e.Annotated(s.configMap(), "readiness-group", "1")
				sets.first.Parent = s.parent
				sets.second.Parent = s.parent
				a.FinishSet(setWith(sets.first, same, changed, late, s.configMap()), s.owned())

				isReached = false
				a.BeforeEachRequest(func(n int) bool {
					if n == at {
						isReached = true
						s.orphanMembers()
					}
					return true
				})
				wanted := []*unstructured.Unstructured{same, e2e.With(changed, "other", "data", "key"), late}
				_, _ = a.ApplySet(t.Context(), setWith(sets.second, wanted...), s.owned())
				a.Around = nil
				if !isReached {
					break
				}
				if live := s.Get(s.parent); live != nil {
					sets.second.Parent = live
					a.SettleSet(setWith(sets.second, wanted...), reconcile.WithOwner(live))
				}
				s.requireAbsent(s.parent)
				for _, u := range wanted {
					require.Empty(t, s.survivor(u).GetOwnerReferences(), "orphaned before request %d", at)
				}
			}
		})
	}
}

func setWithoutOwnerFollowsPropagation(t *testing.T, site *setSite, _ *e2e.Applier) {
	for _, propagation := range []metav1.DeletionPropagation{
		metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground,
	} {
		for _, name := range e2e.Words("", "named") {
			t.Run(string(propagation)+" "+name, func(t *testing.T) {
				s := newSetSite(e2e.Connect(t, site.Config))
				a, members := s.Applier(reconcile.Options{}), []*unstructured.Unstructured{s.configMap(), s.Manifest("ClusterRole", "")}
				set := setWith(reconcile.Set{Parent: s.parent, Name: name, Finalizer: setFinalizer}, members...)
				a.FinishSet(set)
				require.Empty(t, s.Get(members[0]).GetOwnerReferences())
				if propagation == metav1.DeletePropagationOrphan {
					s.orphanMembers()
				} else {
					s.deleteParent(propagation)
				}

				set.Parent = s.Get(s.parent)
				s.Applier(reconcile.Options{}).SettleSet(set)
				s.awaitAbsent(s.parent)
				require.Empty(t, s.inventories())
				if propagation == metav1.DeletePropagationOrphan {
					s.requireReleased(members...)
				} else {
					s.requireAbsent(members...)
				}
			})
		}
	}
}

func setReleasesFromDeletedMember(t *testing.T, site *setSite, _ *e2e.Applier) {
	for name, group := range map[string]string{"the owner goes first": "-1000", "the owner goes last": "1000"} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.Connect(t, site.Config))
			a, kept, database := s.Applier(reconcile.Options{}), s.configMap(), e2e.Annotated(s.Manifest("Scaler", ""), "deletion-group", group)
			claim, orphan := s.claim(), e2e.Annotated(s.configMap(), "deletion-strategy", "orphan")
			a.FinishSet(s.set(kept, database, claim, orphan), s.owned())
			// The database's operator adds references that do not make it the controller.
			reference := "metadata: {ownerReferences: [{apiVersion: scenarios.example/v1, kind: Scaler, name: " +
				database.GetName() + ", uid: " + string(s.Get(database).GetUID()) + "}]}"
			s.Patch(claim, "operator", reference)
			s.Patch(orphan, "operator", reference)
			dependent := s.Patch(s.Create(s.configMap(), "operator"), "operator", reference)

			a.SettleSet(s.set(kept), s.owned())
			s.awaitAbsent(database, dependent)
			s.requireReleased(claim, orphan)
		})
	}
}

func setReleasesImmortalNamespace(t *testing.T, site *setSite, _ *e2e.Applier) {
	for _, name := range e2e.Words("default", "kube-public", "kube-system") {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.Connect(t, site.Config))
			a, kept, immortal, mortal := s.Applier(reconcile.Options{}), s.configMap(), s.Named(name, "Namespace", nil), s.namespace()
			remaining := allowingDelete(s.set(kept), immortal)
			a.FinishSet(setWith(remaining, immortal, mortal), reconcile.WithAdopt())
			require.Equal(t, reconcile.StateReleased, resultFor(t, a.MustApplySet(remaining).Removed, immortal).State)
			s.requireReleased(immortal)
			s.requireDeleted(mortal)
			require.NotContains(t, s.listed(), name)
		})
	}
}

// The collector takes a reference off an object that has another, living owner.
func TestSetWithAnOwnerBesideItsParentIsNotTakenForOrphaned(t *testing.T) {
	server := e2e.ServerWithCollector(t)
	for _, how := range e2e.Words("parent in the foreground", "owner in the background") {
		t.Run(how, func(t *testing.T) {
			s := newSetSite(e2e.Connect(t, server.Config()))
			a, owner, role := s.Applier(reconcile.Options{}), s.Create(s.configMap(), "user"), s.Manifest("ClusterRole", "")
			a.FinishSet(s.heldSet(role), reconcile.WithOwner(owner))
			s.awaitCollector(s.configMap())
			s.awaitCollector(s.Manifest("Scaler", ""))
			if how == "owner in the background" {
				s.Delete(owner)
				s.deleteParent(metav1.DeletePropagationBackground)
			} else {
				s.deleteParent(metav1.DeletePropagationForeground)
			}
			s.awaitCollector(s.configMap())
			result := e2e.UntilSetIsDone(t, func() reconcile.SetResult { return a.MustApplySet(s.heldSet(role), reconcile.WithOwner(owner)) })
			require.Nil(t, s.Get(role), "%+v", result.Removed)
		})
	}
}

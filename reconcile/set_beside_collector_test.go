package reconcile_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// TestSetBesideTheCollector runs the stories that need controllers, or would disturb a shared server.
func TestSetBesideTheCollector(t *testing.T) {
	server := testenv.Start(t)
	connect(t, server.Config())
	server.RunControllers(t, "garbagecollector", "ttl-after-finished")
	run := func(name string, test func(*testing.T, *setSite, *applier)) {
		t.Run(name, func(t *testing.T) {
			c := connect(t, server.Config())
			test(t, newSetSite(c), c.applier(reconcile.Options{}))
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
	s.t.Helper()
	nobody := s.manifest("Scaler", "")
	nobody.SetUID("00000000-0000-0000-0000-000000000000")
	s.awaitAbsent(s.patch(s.create(sample, "user"), "user", controllerPatch(nobody)))
}

// orphanMembers is kubectl delete --cascade=orphan. It returns once the collector has done its part.
func (s *setSite) orphanMembers() {
	s.t.Helper()
	s.awaitCollector(s.configMap())
	orphan := metav1.DeletePropagationOrphan
	require.NoError(s.t, s.endpoint(s.parent).Delete(s.t.Context(), s.parent.GetName(), metav1.DeleteOptions{PropagationPolicy: &orphan}))
	require.Eventually(s.t, func() bool {
		live := s.get(s.parent)
		return live == nil || !slices.Contains(live.GetFinalizers(), metav1.FinalizerOrphanDependents)
	}, patience, tick)
}

func setIsOrphanedDuringAPass(t *testing.T, site *setSite, _ *applier) {
	held := reconcile.Set{Finalizer: setFinalizer}
	for name, sets := range map[string]struct{ first, second reconcile.Set }{
		"PruneFirst":      {second: reconcile.Set{Prune: reconcile.PruneFirst}},
		"a finalizer":     {first: held, second: pruning(reconcile.PruneFirst, held)},
		"a new finalizer": {second: held},
	} {
		t.Run(name, func(t *testing.T) {
			for at, isReached := 1, true; isReached; at++ {
				s := newSetSite(connect(t, site.cfg))
				a, same, changed := s.applier(reconcile.Options{}), s.configMap(), s.configMap()
				late := annotated(s.configMap(), "readiness-group", "1")
				sets.first.Parent = s.parent
				sets.second.Parent = s.parent
				a.finishSet(setWith(sets.first, same, changed, late, s.configMap()), s.owned())

				isReached = false
				a.beforeEachRequest(func(n int) bool {
					if n == at {
						isReached = true
						s.orphanMembers()
					}
					return true
				})
				wanted := []*unstructured.Unstructured{same, with(changed, "other", "data", "key"), late}
				_, _ = a.ApplySet(t.Context(), setWith(sets.second, wanted...), s.owned())
				a.around = nil
				if !isReached {
					break
				}
				if live := s.get(s.parent); live != nil {
					sets.second.Parent = live
					a.settleSet(setWith(sets.second, wanted...), reconcile.WithOwner(live))
				}
				s.requireAbsent(s.parent)
				for _, u := range wanted {
					require.Empty(t, s.survivor(u).GetOwnerReferences(), "orphaned before request %d", at)
				}
			}
		})
	}
}

func setWithoutOwnerFollowsPropagation(t *testing.T, site *setSite, _ *applier) {
	for _, propagation := range []metav1.DeletionPropagation{
		metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground,
	} {
		for _, name := range words("", "named") {
			t.Run(string(propagation)+" "+name, func(t *testing.T) {
				s := newSetSite(connect(t, site.cfg))
				a, members := s.applier(reconcile.Options{}), []*unstructured.Unstructured{s.configMap(), s.manifest("ClusterRole", "")}
				set := setWith(reconcile.Set{Parent: s.parent, Name: name, Finalizer: setFinalizer}, members...)
				a.finishSet(set)
				require.Empty(t, s.get(members[0]).GetOwnerReferences())
				if propagation == metav1.DeletePropagationOrphan {
					s.orphanMembers()
				} else {
					s.deleteParent(propagation)
				}

				set.Parent = s.get(s.parent)
				s.applier(reconcile.Options{}).settleSet(set)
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

func setReleasesFromDeletedMember(t *testing.T, site *setSite, _ *applier) {
	for name, group := range map[string]string{"the owner goes first": "-1000", "the owner goes last": "1000"} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(connect(t, site.cfg))
			a, kept, database := s.applier(reconcile.Options{}), s.configMap(), annotated(s.manifest("Scaler", ""), "deletion-group", group)
			claim, orphan := s.claim(), annotated(s.configMap(), "deletion-strategy", "orphan")
			a.finishSet(s.set(kept, database, claim, orphan), s.owned())
			// The database's operator adds references that do not make it the controller.
			reference := "metadata: {ownerReferences: [{apiVersion: scenarios.example/v1, kind: Scaler, name: " +
				database.GetName() + ", uid: " + string(s.get(database).GetUID()) + "}]}"
			s.patch(claim, "operator", reference)
			s.patch(orphan, "operator", reference)
			dependent := s.patch(s.create(s.configMap(), "operator"), "operator", reference)

			a.settleSet(s.set(kept), s.owned())
			s.awaitAbsent(database, dependent)
			s.requireReleased(claim, orphan)
		})
	}
}

func setReleasesImmortalNamespace(t *testing.T, site *setSite, _ *applier) {
	for _, name := range words("default", "kube-public", "kube-system") {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(connect(t, site.cfg))
			a, kept, immortal, mortal := s.applier(reconcile.Options{}), s.configMap(), s.named(name, "Namespace", nil), s.namespace()
			remaining := allowingDelete(s.set(kept), immortal)
			a.finishSet(setWith(remaining, immortal, mortal), reconcile.WithAdopt())
			require.Equal(t, reconcile.StateReleased, resultFor(t, a.applySet(remaining).Removed, immortal).State)
			s.requireReleased(immortal)
			s.requireDeleted(mortal)
			require.NotContains(t, s.listed(), name)
		})
	}
}

// The collector takes a reference off an object that has another, living owner.
func TestSetWithAnOwnerBesideItsParentIsNotTakenForOrphaned(t *testing.T) {
	server := testenv.Start(t)
	connect(t, server.Config())
	server.RunControllers(t, "garbagecollector")
	for _, how := range words("parent in the foreground", "owner in the background") {
		t.Run(how, func(t *testing.T) {
			s := newSetSite(connect(t, server.Config()))
			a, owner, role := s.applier(reconcile.Options{}), s.create(s.configMap(), "user"), s.manifest("ClusterRole", "")
			a.finishSet(s.heldSet(role), reconcile.WithOwner(owner))
			s.awaitCollector(s.configMap())
			s.awaitCollector(s.manifest("Scaler", ""))
			if how == "owner in the background" {
				s.delete(owner)
				s.deleteParent(metav1.DeletePropagationBackground)
			} else {
				s.deleteParent(metav1.DeletePropagationForeground)
			}
			s.awaitCollector(s.configMap())
			result := untilSetIsDone(t, func() reconcile.SetResult { return a.applySet(s.heldSet(role), reconcile.WithOwner(owner)) })
			require.Nil(t, s.get(role), "%+v", result.Removed)
		})
	}
}

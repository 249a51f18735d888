package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that nothing is left behind when a set's namespace, owner or finalizer changes.

func TestSetWithoutFinalizerMovesOnlyIfItIsTold(t *testing.T) {
	for _, parentKind := range words("ClusterRole", "Scaler") {
		t.Run("of a "+parentKind, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				parent, from, to := s.create(s.manifest(parentKind, ""), "user"), s.elsewhere(), s.elsewhere()
				old, next := from.configMap(), to.configMap()
				a.finishSet(setWith(reconcile.Set{Parent: parent, Namespace: from.ns}, old))

				a = s.applier(reconcile.Options{})
				moved := setWith(reconcile.Set{Parent: parent, Namespace: to.ns}, next)
				a.refusesSet(moved, words(from.ns, "WithTakeOver"))
				s.requireMarked(old)
				s.requireAbsent(next)

				a.finishSet(moved, reconcile.WithTakeOver(moved))
				s.requireAbsent(old)
				require.Empty(t, from.inventories())

				// A set of another name is no move.
				a.finishSet(setWith(reconcile.Set{Parent: parent, Name: "second", Namespace: from.ns}, old))
				s.requireMarked(old, next)
			})
		})
	}
}

func TestSetFollowsItsOwnersAPIVersion(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		crd := s.newCRD("").installed()
		s.parent = s.create(crd.instance(), "user")
		plain, frozen := s.configMap(), annotated(s.configMap(), "disable-updates", "true")
		a.finishSet(s.set(plain, frozen), s.owned())

		v2 := crd.group() + "/v2"
		s.parent = s.get(with(s.parent, v2, "apiVersion"))
		cache := s.cacheOf()
		a = s.applier(cache.options())
		a.finishSet(s.set(plain, frozen), s.owned())
		for _, u := range []*unstructured.Unstructured{plain, frozen, s.inventory()} {
			s.wants(u, "metadata: {ownerReferences: [{apiVersion: "+v2+"}]}")
		}
		s.requireRest(a, cache, s.set(plain, frozen), s.owned())
	})
}

func TestSetLeavesNoReferenceToItsFormerOwner(t *testing.T) {
	for name, story := range map[string]struct{ wasParent, hasOwner bool }{
		"its parent, and then none": {wasParent: true}, "its parent, and then another": {wasParent: true, hasOwner: true},
		"another, and then none": {}, "another, and then a third": {hasOwner: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
				formerOwner, next := newSetSite(s.cluster), newSetSite(s.cluster)
				if story.wasParent {
					formerOwner = s
				}
				plain, frozen, former := s.configMap(), annotated(s.configMap(), "disable-updates", "true"), s.secret()
				web := s.manifest("Deployment", "")
				a.applySet(s.set(plain, frozen, web, former), formerOwner.owned())

				var owner, takeOver reconcile.Option
				references := "null"
				if story.hasOwner {
					owner = next.owned()
					takeOver = reconcile.WithTakeOver(formerOwner.set())
					references = "[{name: " + next.parent.GetName() + "}]"
				}
				a = s.applier(reconcile.Options{})
				a.applySet(s.set(plain, frozen, web), owner, takeOver)
				for _, u := range []*unstructured.Unstructured{plain, frozen, s.inventory()} {
					s.wants(u, "metadata: {ownerReferences: "+references+"}")
				}

				// The former member's turn comes in a later process, which is no longer told of the change.
				s.requireMarked(former)
				s.rollOut(web)
				s.applier(reconcile.Options{}).finishSet(s.set(plain, frozen, web), owner)
				s.requireAbsent(former)
			})
		})
	}
}

func TestSetTakesOverAFinalizerWithoutASlash(t *testing.T) {
	const bare = "cleanup.sets.example"
	for name, story := range map[string]struct{ isThere, isDeletedFirst bool }{
		"a new one": {}, "an existing one": {isThere: true}, "that of a parent which is already being deleted": {isThere: true, isDeletedFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				if s.hold(s.parent); story.isThere {
					s.patch(s.parent, "operator", "metadata: {finalizers: [other.example/hold, "+bare+"]}")
				}
				s.parent = s.get(s.parent)
				role := s.manifest("ClusterRole", "")
				set := setWith(reconcile.Set{Parent: s.parent, Finalizer: bare}, role)
				if !story.isDeletedFirst {
					a.finishSet(set, s.owned())
					require.ElementsMatch(t, words("other.example/hold", bare), s.get(s.parent).GetFinalizers())
					require.NotEmpty(t, s.inventory().GetFinalizers())
				}

				s.deleteParent(metav1.DeletePropagationBackground)
				set.Parent = s.parent
				a.finishSet(set, s.owned())
				s.requireAbsent(role)
				require.Empty(t, s.inventories())
				require.Equal(t, words("other.example/hold"), s.get(s.parent).GetFinalizers())
			})
		})
	}
}

// A built-in kind takes only finalizers with a slash.
func TestSetWritesNoMemberUnderAFinalizerThatTheServerRefuses(t *testing.T) {
	s := newSetSite(onReal(t))
	a, parent, secret := s.applier(reconcile.Options{}), s.create(s.configMap(), "user"), s.secret()
	a.refusesSet(setWith(reconcile.Set{Parent: parent, Finalizer: "cleanup.sets.example"}, secret), words("cleanup.sets.example"))
	s.requireAbsent(secret)
}

// The process dies at each request of a call with one finalizer in turn, and the next one has another.
func TestSetChangesItsFinalizerAfterAFailedCall(t *testing.T) {
	const renamed = "renamed.example/cleanup"
	for name, story := range map[string]struct {
		firstManager, finalizer string
		isDeletedFirst          bool
	}{
		"to another":                 {finalizer: renamed},
		"to none":                    {},
		"in a teardown":              {finalizer: renamed, isDeletedFirst: true},
		"to another with WithAdopt":  {firstManager: "earlier", finalizer: renamed},
		"to none with WithAdopt":     {firstManager: "earlier"},
		"to the same with WithAdopt": {firstManager: "earlier", finalizer: setFinalizer},
		"in a teardown, WithAdopt":   {firstManager: "earlier", finalizer: renamed, isDeletedFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, c *cluster) {
				var adopt reconcile.Option
				if story.firstManager != "" {
					adopt = reconcile.WithAdopt(story.firstManager)
				}
				for at, hasFailed := 1, true; hasFailed; at++ {
					s, config := newSetSite(c), c.manifest("ConfigMap", "data: {key: value}")
					first := c.applier(reconcile.Options{FieldManager: story.firstManager})
					first.beforeEachRequest(func(n int) bool { return n < at })
					_, err := first.ApplySet(t.Context(), s.heldSet(config))
					hasFailed = err != nil

					a, set := c.applier(reconcile.Options{}), setWith(reconcile.Set{Parent: s.get(s.parent), Finalizer: story.finalizer}, config)
					if !story.isDeletedFirst {
						a.finishSet(set, adopt)
						wanted := words(story.finalizer)
						if story.finalizer == "" {
							wanted = nil
						}
						require.ElementsMatch(t, wanted, s.get(s.parent).GetFinalizers(), "it failed at request %d", at)
						require.ElementsMatch(t, wanted, s.inventory().GetFinalizers(), "it failed at request %d", at)
					}
					s.delete(s.parent)
					if live := s.get(s.parent); live != nil {
						set.Parent = live
					}
					require.True(t, a.deleteSet(set, adopt).Done)
					require.Nil(t, s.get(s.parent), "it failed at request %d", at)
					s.requireAbsent(config)
					require.Empty(t, s.inventories(), "it failed at request %d", at)
				}
			})
		})
	}
}

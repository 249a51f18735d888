package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that nothing is left behind when a set's namespace, owner or finalizer changes.

func TestSetWithoutFinalizerMovesOnlyIfItIsTold(t *testing.T) {
	for _, parentKind := range e2e.Words("ClusterRole", "Scaler") {
		t.Run("of a "+parentKind, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				parent, from, to := s.Create(s.Manifest(parentKind, ""), "user"), s.elsewhere(), s.elsewhere()
				old, next := from.configMap(), to.configMap()
				a.FinishSet(setWith(reconcile.Set{Parent: parent, Namespace: from.Namespace}, old))

				a = s.Applier(reconcile.Options{})
				moved := setWith(reconcile.Set{Parent: parent, Namespace: to.Namespace}, next)
				a.RefusesSet(moved, e2e.Words(from.Namespace, "WithTakeOver"))
				s.requireMarked(old)
				s.requireAbsent(next)

				a.FinishSet(moved, reconcile.WithTakeOver(moved))
				s.requireAbsent(old)
				require.Empty(t, from.inventories())

				// A set of another name is no move.
				a.FinishSet(setWith(reconcile.Set{Parent: parent, Name: "second", Namespace: from.Namespace}, old))
				s.requireMarked(old, next)
			})
		})
	}
}

func TestSetFollowsItsOwnersAPIVersion(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD("").installed()
		s.parent = s.Create(crd.instance(), "user")
		plain, frozen := s.configMap(), e2e.Annotated(s.configMap(), "disable-updates", "true")
		a.FinishSet(s.set(plain, frozen), s.owned())

		v2 := crd.group() + "/v2"
		s.parent = s.Get(e2e.With(s.parent, v2, "apiVersion"))
		cache := s.cacheOf()
		a = s.Applier(cache.options())
		a.FinishSet(s.set(plain, frozen), s.owned())
		for _, u := range []*unstructured.Unstructured{plain, frozen, s.inventory()} {
			s.Wants(u, "metadata: {ownerReferences: [{apiVersion: "+v2+"}]}")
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
			onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
				formerOwner, next := newSetSite(s.Cluster), newSetSite(s.Cluster)
				if story.wasParent {
					formerOwner = s
				}
				plain, frozen, former := s.configMap(), e2e.Annotated(s.configMap(), "disable-updates", "true"), s.secret()
				web := s.Manifest("Deployment", "")
				a.MustApplySet(s.set(plain, frozen, web, former), formerOwner.owned())

				var owner, takeOver reconcile.Option
				references := "null"
				if story.hasOwner {
					owner = next.owned()
					takeOver = reconcile.WithTakeOver(formerOwner.set())
					references = "[{name: " + next.parent.GetName() + "}]"
				}
				a = s.Applier(reconcile.Options{})
				a.MustApplySet(s.set(plain, frozen, web), owner, takeOver)
				for _, u := range []*unstructured.Unstructured{plain, frozen, s.inventory()} {
					s.Wants(u, "metadata: {ownerReferences: "+references+"}")
				}

				// The former member's turn comes in a later process, which is no longer told of the change.
				s.requireMarked(former)
				s.rollOut(web)
				s.Applier(reconcile.Options{}).FinishSet(s.set(plain, frozen, web), owner)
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
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				if s.hold(s.parent); story.isThere {
					s.Patch(s.parent, "operator", "metadata: {finalizers: [other.example/hold, "+bare+"]}")
				}
				s.parent = s.Get(s.parent)
				role := s.Manifest("ClusterRole", "")
				set := setWith(reconcile.Set{Parent: s.parent, Finalizer: bare}, role)
				if !story.isDeletedFirst {
					a.FinishSet(set, s.owned())
					require.ElementsMatch(t, e2e.Words("other.example/hold", bare), s.Get(s.parent).GetFinalizers())
					require.NotEmpty(t, s.inventory().GetFinalizers())
				}

				s.deleteParent(metav1.DeletePropagationBackground)
				set.Parent = s.parent
				a.FinishSet(set, s.owned())
				s.requireAbsent(role)
				require.Empty(t, s.inventories())
				require.Equal(t, e2e.Words("other.example/hold"), s.Get(s.parent).GetFinalizers())
			})
		})
	}
}

// A built-in kind takes only finalizers with a slash.
func TestSetWritesNoMemberUnderAFinalizerThatTheServerRefuses(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, parent, secret := s.Applier(reconcile.Options{}), s.Create(s.configMap(), "user"), s.secret()
	a.RefusesSet(setWith(reconcile.Set{Parent: parent, Finalizer: "cleanup.sets.example"}, secret), e2e.Words("cleanup.sets.example"))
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
			e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
				var adopt reconcile.Option
				if story.firstManager != "" {
					adopt = reconcile.WithAdopt(story.firstManager)
				}
				for at, hasFailed := 1, true; hasFailed; at++ {
					s, config := newSetSite(c), c.Manifest("ConfigMap", "data: {key: value}")
					first := c.Applier(reconcile.Options{FieldManager: story.firstManager})
					first.BeforeEachRequest(func(n int) bool { return n < at })
					_, err := first.ApplySet(t.Context(), s.heldSet(config))
					hasFailed = err != nil

					a, set := c.Applier(reconcile.Options{}), setWith(reconcile.Set{Parent: s.Get(s.parent), Finalizer: story.finalizer}, config)
					if !story.isDeletedFirst {
						a.FinishSet(set, adopt)
						wanted := e2e.Words(story.finalizer)
						if story.finalizer == "" {
							wanted = nil
						}
						require.ElementsMatch(t, wanted, s.Get(s.parent).GetFinalizers(), "it failed at request %d", at)
						require.ElementsMatch(t, wanted, s.inventory().GetFinalizers(), "it failed at request %d", at)
					}
					s.Delete(s.parent)
					if live := s.Get(s.parent); live != nil {
						set.Parent = live
					}
					require.True(t, a.MustDeleteSet(set, adopt).Done)
					require.Nil(t, s.Get(s.parent), "it failed at request %d", at)
					s.requireAbsent(config)
					require.Empty(t, s.inventories(), "it failed at request %d", at)
				}
			})
		})
	}
}

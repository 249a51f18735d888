package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a set's finalizer does not stay for ever. The real server has no namespace
// controller, so the tests delete what a terminating Namespace holds.

func TestSetReleasesItsTerminatingNamespace(t *testing.T) {
	s := newSetSite(onReal(t))
	a, home := s.applier(reconcile.Options{}), s.named(s.ns, "Namespace", nil)
	a.finishSet(allowingDelete(s.heldSet(home, s.configMap()), home))
	s.delete(home)
	s.delete(s.inventory())
	s.deleteParent(metav1.DeletePropagationBackground)
	a.finishSet(allowingDelete(s.heldSet(), home))
	s.requireAbsent(s.parent)
	require.Empty(t, s.inventories())
}

func TestSetReleasesItsParentsTerminatingCRD(t *testing.T) {
	outer := newSetSite(onReal(t))
	a, crd := outer.applier(reconcile.Options{}), outer.newCRD("").installed()
	s := &setSite{cluster: outer.cluster, parent: outer.create(crd.instance(), "user")}
	a.settleSet(allowingDelete(s.heldSet(crd.Unstructured), crd.Unstructured))
	s.delete(crd.Unstructured)
	require.Eventually(t, func() bool { return s.get(s.parent).GetDeletionTimestamp() != nil }, patience, tick)
	s.parent = s.get(s.parent)
	a.finishSet(allowingDelete(s.heldSet(), crd.Unstructured))
	require.Empty(t, s.inventories())
}

// in returns the site with another namespace.
func (s *setSite) in(namespace *unstructured.Unstructured) *setSite {
	c := *s.cluster
	c.ns = namespace.GetName()
	return &setSite{cluster: &c, parent: s.parent}
}

func TestSetSaysThatItsInventoryHoldsANamespace(t *testing.T) {
	s := newSetSite(onReal(t))
	a, home := s.applier(reconcile.Options{}), s.namespace()
	set := setWith(reconcile.Set{Parent: s.parent, Namespace: home.GetName(), Finalizer: setFinalizer}, home, movedTo(home, s.configMap()))
	a.finishSet(set)
	stored := s.in(home).inventory()
	s.delete(home)
	s.delete(stored)
	message := a.applySet(set).Message
	require.Contains(t, message, stored.GetName())
	require.Contains(t, message, "call DeleteSet or delete the parent")

	require.True(t, a.deleteSet(set).Done)
	s.requireAbsent(stored)
}

func TestSetRemovesRenamedFinalizerAfterFailedTeardown(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		a.finishSet(s.heldSet(s.configMap()))
		s.deleteParent(metav1.DeletePropagationBackground)
		renamed := reconcile.Set{Parent: s.parent, Finalizer: "renamed.example/cleanup"}
		a.answerWith(http.StatusInternalServerError, http.MethodPatch, "scalers")
		a.refusesSet(renamed, words("finalizer"))
		a.around = nil
		a.finishSet(renamed)
		s.requireAbsent(s.parent)
		require.Empty(t, s.inventories())
	})
}

func TestSetAdoptsAgainAfterRollback(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
		kept, extra, adopt, cache := s.configMap(), s.configMap(), reconcile.WithAdopt("earlier"), s.cacheOf()
		a, old := s.applier(cache.options()), s.applier(reconcile.Options{FieldManager: "earlier"})
		earlier := reconcile.Set{Parent: s.parent, Finalizer: "earlier.example/cleanup"}
		old.finishSet(setWith(earlier, kept))
		a.finishSet(s.heldSet(kept), adopt)
		old.refusesSet(setWith(earlier, kept, extra), words("another set"))
		s.requireMarked(extra)

		cache.catchUp()
		a.finishSet(s.heldSet(kept), adopt)
		s.requireAbsent(extra)
		s.inventory()
		require.Equal(t, words(setFinalizer), s.get(s.parent).GetFinalizers())

		cache.catchUp()
		restarted := s.applier(cache.options())
		restarted.finishSet(s.heldSet(kept), adopt)
		require.Empty(t, restarted.requests())
	})
}

func TestSetListsNothingThatItCouldNotReadAgain(t *testing.T) {
	for name, text := range map[string]string{
		"TokenReview": "{apiVersion: authentication.k8s.io/v1, kind: TokenReview, metadata: {name: x}, spec: {token: x}}",
		"Binding":     "{apiVersion: v1, kind: Binding, metadata: {name: x}, target: {name: node}}",
		"name":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a%b'}}",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(onReal(t))
			a := s.applier(reconcile.Options{})
			refused := a.refusesSet(s.heldSet(s.configMap(), &unstructured.Unstructured{Object: parse(t, text)}), words(name))
			require.True(t, reconcile.IsTerminal(refused.err))
			require.Empty(t, a.writes())
		})
	}
}

func TestSetListsNothingInANamespaceThatItMayNotRead(t *testing.T) {
	s := newSetSite(onReal(t))
	restricted := *s.cluster
	restricted.cfg = testenv.Restricted(t, s.cfg, s.ns, rbacv1.PolicyRule{
		APIGroups: words("", "scenarios.example"), Resources: words("configmaps", "scalers"), Verbs: words("get", "create", "update", "patch", "delete"),
	})
	a, config := restricted.applier(reconcile.Options{}), s.configMap()
	mistyped := with(s.configMap(), "no-such-namespace", "metadata", "namespace")
	blocked := with(s.manifest("Scaler", ""), "no-such-namespace", "metadata", "namespace")
	for range 2 {
		a.requests()
		a.refusesSet(s.heldSet(config, mistyped, blocked), words(mistyped.GetName(), "forbidden"))
		s.requireListed(config)
	}
	require.Empty(t, a.writes())

	s.editParent()
	_, err := a.ApplySet(t.Context(), s.heldSet(config))
	assert.NoError(t, err)
	s.deleteParent(metav1.DeletePropagationBackground)
	a.finishSet(s.heldSet(config))
	s.requireAbsent(config, s.parent)
}

func TestSetLetsOwnerGoThatIsDeletedInTheForeground(t *testing.T) {
	server := testenv.Start(t)
	connect(t, server.Config())
	server.RunControllers(t, "garbagecollector")
	for name, finalizer := range map[string]string{"without a finalizer": "", "with a finalizer": setFinalizer} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(connect(t, server.Config()))
			a, owner, config, slow := s.applier(reconcile.Options{}), newSetSite(s.cluster), s.configMap(), s.configMap()
			set := setWith(reconcile.Set{Parent: s.parent, Finalizer: finalizer}, config, slow)
			a.finishSet(set, owner.owned())
			s.hold(slow)
			owner.deleteParent(metav1.DeletePropagationForeground)
			s.awaitAbsent(config)

			a.applySet(set, owner.owned())
			assert.True(t, s.get(config) == nil, "a member was created for an owner that is being deleted")
			s.letGo(slow)
			s.awaitAbsent(owner.parent)
		})
	}
}

func TestSetTearsDownWhateverItsLabels(t *testing.T) {
	s := newSetSite(onReal(t))
	a, config := s.applier(reconcile.Options{}), s.configMap()
	a.finishSet(s.heldSet(config))
	s.deleteParent(metav1.DeletePropagationBackground)
	set := s.heldSet(config)
	set.Labels = map[string]string{"version": "1.2.3+build"}
	a.finishSet(set)
	s.requireAbsent(config, s.parent)
}

// A role often allows ConfigMaps in all namespaces, and Secrets only in some.
func TestSetTearsDownAfterAMistypedNamespaceInWhichItMayReadOneKind(t *testing.T) {
	for _, kinds := range [][]string{{"ConfigMap", "Secret"}, {"Secret", "ConfigMap"}} {
		t.Run(kinds[0]+" first", func(t *testing.T) {
			s := newSetSite(onReal(t))
			a, set := s.applier(reconcile.Options{}), s.heldSet()
			a.answerWith(http.StatusForbidden, http.MethodGet, "/no-such-namespace/secrets/")
			for _, kind := range kinds {
				set.Add(with(s.manifest(kind, ""), "no-such-namespace", "metadata", "namespace"))
			}
			for range 2 {
				a.refusesSet(set, words("Secret no-such-namespace/"))
			}

			s.deleteParent(metav1.DeletePropagationBackground)
			a.finishSet(s.heldSet())
		})
	}
}

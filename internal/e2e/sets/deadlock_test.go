package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a set's finalizer does not stay for ever. The real server has no namespace
// controller, so the tests delete what a terminating Namespace holds.

func TestSetReleasesItsTerminatingNamespace(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, home := s.Applier(reconcile.Options{}), s.Named(s.Namespace, "Namespace", nil)
	a.FinishSet(allowingDelete(s.heldSet(home, s.configMap()), home))
	s.Delete(home)
	s.Delete(s.inventory())
	s.deleteParent(metav1.DeletePropagationBackground)
	a.FinishSet(allowingDelete(s.heldSet(), home))
	s.requireAbsent(s.parent)
	require.Empty(t, s.inventories())
}

func TestSetReleasesItsParentsTerminatingCRD(t *testing.T) {
	outer := newSetSite(e2e.OnReal(t))
	a, crd := outer.Applier(reconcile.Options{}), outer.newCRD("").installed()
	s := &setSite{Cluster: outer.Cluster, parent: outer.Create(crd.instance(), "user")}
	a.SettleSet(allowingDelete(s.heldSet(crd.Unstructured), crd.Unstructured))
	s.Delete(crd.Unstructured)
	require.Eventually(t, func() bool { return s.Get(s.parent).GetDeletionTimestamp() != nil }, e2e.Patience, e2e.Tick)
	s.parent = s.Get(s.parent)
	a.FinishSet(allowingDelete(s.heldSet(), crd.Unstructured))
	require.Empty(t, s.inventories())
}

// in returns the site with another namespace.
func (s *setSite) in(namespace *unstructured.Unstructured) *setSite {
	c := *s.Cluster
	c.Namespace = namespace.GetName()
	return &setSite{Cluster: &c, parent: s.parent}
}

func TestSetSaysThatItsInventoryHoldsANamespace(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, home := s.Applier(reconcile.Options{}), s.namespace()
	set := setWith(reconcile.Set{Parent: s.parent, Namespace: home.GetName(), Finalizer: setFinalizer}, home, movedTo(home, s.configMap()))
	a.FinishSet(set)
	stored := s.in(home).inventory()
	s.Delete(home)
	s.Delete(stored)
	message := a.MustApplySet(set).Message
	require.Contains(t, message, stored.GetName())
	require.Contains(t, message, "call DeleteSet or delete the parent")

	require.True(t, a.MustDeleteSet(set).Done)
	s.requireAbsent(stored)
}

func TestSetRemovesRenamedFinalizerAfterFailedTeardown(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		a.FinishSet(s.heldSet(s.configMap()))
		s.deleteParent(metav1.DeletePropagationBackground)
		renamed := reconcile.Set{Parent: s.parent, Finalizer: "renamed.example/cleanup"}
		a.AnswerWith(http.StatusInternalServerError, http.MethodPatch, "scalers")
		a.RefusesSet(renamed, e2e.Words("finalizer"))
		a.Around = nil
		a.FinishSet(renamed)
		s.requireAbsent(s.parent)
		require.Empty(t, s.inventories())
	})
}

func TestSetAdoptsAgainAfterRollback(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		kept, extra, adopt, cache := s.configMap(), s.configMap(), reconcile.WithAdopt("earlier"), s.cacheOf()
		a, old := s.Applier(cache.options()), s.Applier(reconcile.Options{FieldManager: "earlier"})
		earlier := reconcile.Set{Parent: s.parent, Finalizer: "earlier.example/cleanup"}
		old.FinishSet(setWith(earlier, kept))
		a.FinishSet(s.heldSet(kept), adopt)
		old.RefusesSet(setWith(earlier, kept, extra), e2e.Words("another set"))
		s.requireMarked(extra)

		cache.catchUp()
		a.FinishSet(s.heldSet(kept), adopt)
		s.requireAbsent(extra)
		s.inventory()
		require.Equal(t, e2e.Words(setFinalizer), s.Get(s.parent).GetFinalizers())

		cache.catchUp()
		restarted := s.Applier(cache.options())
		restarted.FinishSet(s.heldSet(kept), adopt)
		require.Empty(t, restarted.Requests())
	})
}

func TestSetListsNothingThatItCouldNotReadAgain(t *testing.T) {
	for name, text := range map[string]string{
		"TokenReview": "{apiVersion: authentication.k8s.io/v1, kind: TokenReview, metadata: {name: x}, spec: {token: x}}",
		"Binding":     "{apiVersion: v1, kind: Binding, metadata: {name: x}, target: {name: node}}",
		"name":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a%b'}}",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.OnReal(t))
			a := s.Applier(reconcile.Options{})
			refused := a.RefusesSet(s.heldSet(s.configMap(), &unstructured.Unstructured{Object: e2e.Parse(t, text)}), e2e.Words(name))
			require.True(t, reconcile.IsTerminal(refused.Err))
			require.Empty(t, a.Writes())
		})
	}
}

func TestSetListsNothingInANamespaceThatItMayNotRead(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	restricted := *s.Cluster
	restricted.Config = testenv.Restricted(t, s.Config, s.Namespace, rbacv1.PolicyRule{
		APIGroups: e2e.Words("", "scenarios.example"), Resources: e2e.Words("configmaps", "scalers"), Verbs: e2e.Words("get", "create", "update", "patch", "delete"),
	})
	a, config := restricted.Applier(reconcile.Options{}), s.configMap()
	mistyped := e2e.With(s.configMap(), "no-such-namespace", "metadata", "namespace")
	blocked := e2e.With(s.Manifest("Scaler", ""), "no-such-namespace", "metadata", "namespace")
	for range 2 {
		a.Requests()
		a.RefusesSet(s.heldSet(config, mistyped, blocked), e2e.Words(mistyped.GetName(), "forbidden"))
		s.requireListed(config)
	}
	require.Empty(t, a.Writes())

	s.editParent()
	_, err := a.ApplySet(t.Context(), s.heldSet(config))
	assert.NoError(t, err)
	s.deleteParent(metav1.DeletePropagationBackground)
	a.FinishSet(s.heldSet(config))
	s.requireAbsent(config, s.parent)
}

func TestSetLetsOwnerGoThatIsDeletedInTheForeground(t *testing.T) {
	server := e2e.ServerWithCollector(t)
	for name, finalizer := range map[string]string{"without a finalizer": "", "with a finalizer": setFinalizer} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.Connect(t, server.Config()))
			a, owner, config, slow := s.Applier(reconcile.Options{}), newSetSite(s.Cluster), s.configMap(), s.configMap()
			set := setWith(reconcile.Set{Parent: s.parent, Finalizer: finalizer}, config, slow)
			a.FinishSet(set, owner.owned())
			s.hold(slow)
			owner.deleteParent(metav1.DeletePropagationForeground)
			s.awaitAbsent(config)

			a.MustApplySet(set, owner.owned())
			assert.True(t, s.Get(config) == nil, "a member was created for an owner that is being deleted")
			s.letGo(slow)
			s.awaitAbsent(owner.parent)
		})
	}
}

func TestSetTearsDownWhateverItsLabels(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, config := s.Applier(reconcile.Options{}), s.configMap()
	a.FinishSet(s.heldSet(config))
	s.deleteParent(metav1.DeletePropagationBackground)
	set := s.heldSet(config)
	set.Labels = map[string]string{"version": "1.2.3+build"}
	a.FinishSet(set)
	s.requireAbsent(config, s.parent)
}

// A role often allows ConfigMaps in all namespaces, and Secrets only in some.
func TestSetTearsDownAfterAMistypedNamespaceInWhichItMayReadOneKind(t *testing.T) {
	for _, kinds := range [][]string{{"ConfigMap", "Secret"}, {"Secret", "ConfigMap"}} {
		t.Run(kinds[0]+" first", func(t *testing.T) {
			s := newSetSite(e2e.OnReal(t))
			a, set := s.Applier(reconcile.Options{}), s.heldSet()
			a.AnswerWith(http.StatusForbidden, http.MethodGet, "/no-such-namespace/secrets/")
			for _, kind := range kinds {
				set.Add(e2e.With(s.Manifest(kind, ""), "no-such-namespace", "metadata", "namespace"))
			}
			for range 2 {
				a.RefusesSet(set, e2e.Words("Secret no-such-namespace/"))
			}

			s.deleteParent(metav1.DeletePropagationBackground)
			a.FinishSet(s.heldSet())
		})
	}
}

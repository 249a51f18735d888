package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetLifeCycle(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s := newSetSite(c)
		config, extra := how.Mark(s.configMap()), how.Mark(s.Manifest("Secret", "stringData: {key: value}"))
		web, role := how.Mark(s.Manifest("Deployment", "")), how.Mark(s.Manifest("ClusterRole", ""))
		cache := s.cacheOf(extra, web, role)
		a := s.Applier(how.Options(cache.options()))

		result := a.MustApplySet(s.heldSet(web, config, extra, role), s.owned())
		require.Equal(t, e2e.Words("created waiting", "created ready", "created ready", "created ready"), setOutcomes(result.Members))
		require.False(t, result.Done)
		require.Positive(t, result.RequeueAfter)
		require.Contains(t, result.Message, web.GetName())
		s.requireListed(web, config, extra, role)
		s.requireMarked(web, config, extra, role)
		require.Equal(t, s.parent.GetUID(), metav1.GetControllerOf(s.Get(web)).UID)
		require.Empty(t, s.Get(role).GetOwnerReferences())
		s.parent = s.Get(s.parent)
		require.Equal(t, e2e.Words(setFinalizer), s.parent.GetFinalizers())

		s.rollOut(web)
		cache.catchUp()
		a.Requests()
		for range 2 {
			result = a.FinishSet(s.heldSet(web, config, extra, role), s.owned())
			require.Equal(t, e2e.Words("unchanged ready", "unchanged ready", "unchanged ready", "unchanged ready"), setOutcomes(result.Members))
			require.Zero(t, result.RequeueAfter)
			require.Empty(t, a.Requests())
		}

		s.editParent()
		result = a.FinishSet(s.heldSet(web, config, role), s.owned())
		require.Equal(t, e2e.Words("deleted gone"), setOutcomes(result.Removed))
		s.requireAbsent(extra)
		s.requireListed(web, config, role)

		// Without a garbage collector, a workload that has pods would be waited for until they must have stopped.
		s.Patch(web, "controller", "status: {replicas: 0, updatedReplicas: 0, readyReplicas: 0, availableReplicas: 0}", "status")
		s.deleteParent(metav1.DeletePropagationBackground)
		result = a.FinishSet(s.heldSet(web, config, role), s.owned())
		require.Equal(t, e2e.Words("deleted gone", "deleted gone", "deleted gone"), setOutcomes(result.Removed))
		s.requireAbsent(web, config, role, s.parent)
		require.Empty(t, s.inventories())
	})
}

func TestSetWithoutParent(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		s, a := newSetSite(c), c.Applier(reconcile.Options{})
		config, empty := s.configMap(), reconcile.Set{Name: "My Add-on", Namespace: s.Namespace}
		a.FinishSet(setWith(empty, e2e.With(config, "", "metadata", "namespace")))
		s.requireMarked(config)
		a.Requests()
		a.FinishSet(setWith(empty, config))
		require.Empty(t, a.Writes())

		require.True(t, a.MustDeleteSet(empty).Done)
		s.requireAbsent(config)
		require.Empty(t, s.inventories())
		a.Requests()
		require.True(t, a.MustDeleteSet(empty).Done)
		require.Empty(t, a.Writes())
	})
}

func TestDeleteSetAgainKeepsWhatTheFirstKept(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		secret := s.secret()
		a.FinishSet(s.set(secret))
		paused := s.set()
		paused.Add(secret, reconcile.WithDirectives(map[string]string{"disable-reconciliation": "true"}))
		a.MustApplySet(paused)
		a.RetryDeleteSet(s.set(secret))
		s.survivor(secret)
		a.RetryDeleteSet(s.set(secret))
		s.survivor(secret)
	})
}

func TestAMembersPasswordOutlivesARestart(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		secret, keep := s.Manifest("Secret", `{}`), reconcile.WithSetIfAbsent("data.password")
		release := func(user, password string) reconcile.Set {
			return s.set(e2e.Recreatable(s.Edit(secret, `{immutable: true, stringData: {user: `+user+`, password: `+password+`}}`)))
		}
		a.FinishSet(release("ann", "the-first"), s.owned(), keep)
		s.hold(secret)
		require.False(t, a.MustApplySet(release("bob", "second"), s.owned(), keep).Done)
		s.letGo(secret)
		s.Applier(reconcile.Options{}).FinishSet(release("bob", "third"), s.owned(), keep)
		s.Wants(secret, `data: {password: `+e2e.Encode("the-first")+`}`)
		s.requireMarked(secret)
		s.RequireNoTrace(secret)
	})
}

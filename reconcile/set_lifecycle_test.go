package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/reconcile"
)

func TestSetLifeCycle(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s := newSetSite(c)
		config, extra := how.mark(s.configMap()), how.mark(s.manifest("Secret", "stringData: {key: value}"))
		web, role := how.mark(s.manifest("Deployment", "")), how.mark(s.manifest("ClusterRole", ""))
		cache := s.cacheOf(extra, web, role)
		a := s.applier(how.options(cache.options()))

		result := a.applySet(s.heldSet(web, config, extra, role), s.owned())
		require.Equal(t, words("created waiting", "created ready", "created ready", "created ready"), setOutcomes(result.Members))
		require.False(t, result.Done)
		require.Positive(t, result.RequeueAfter)
		require.Contains(t, result.Message, web.GetName())
		s.requireListed(web, config, extra, role)
		s.requireMarked(web, config, extra, role)
		require.Equal(t, s.parent.GetUID(), metav1.GetControllerOf(s.get(web)).UID)
		require.Empty(t, s.get(role).GetOwnerReferences())
		s.parent = s.get(s.parent)
		require.Equal(t, words(setFinalizer), s.parent.GetFinalizers())

		s.rollOut(web)
		cache.catchUp()
		a.requests()
		for range 2 {
			result = a.finishSet(s.heldSet(web, config, extra, role), s.owned())
			require.Equal(t, words("unchanged ready", "unchanged ready", "unchanged ready", "unchanged ready"), setOutcomes(result.Members))
			require.Zero(t, result.RequeueAfter)
			require.Empty(t, a.requests())
		}

		s.editParent()
		result = a.finishSet(s.heldSet(web, config, role), s.owned())
		require.Equal(t, words("deleted gone"), setOutcomes(result.Removed))
		s.requireAbsent(extra)
		s.requireListed(web, config, role)

		// Without a garbage collector, a workload that has pods would be waited for until they must have stopped.
		s.patch(web, "controller", "status: {replicas: 0, updatedReplicas: 0, readyReplicas: 0, availableReplicas: 0}", "status")
		s.deleteParent(metav1.DeletePropagationBackground)
		result = a.finishSet(s.heldSet(web, config, role), s.owned())
		require.Equal(t, words("deleted gone", "deleted gone", "deleted gone"), setOutcomes(result.Removed))
		s.requireAbsent(web, config, role, s.parent)
		require.Empty(t, s.inventories())
	})
}

func TestSetWithoutParent(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		s, a := newSetSite(c), c.applier(reconcile.Options{})
		config, empty := s.configMap(), reconcile.Set{Name: "My Add-on", Namespace: s.ns}
		a.finishSet(setWith(empty, with(config, "", "metadata", "namespace")))
		s.requireMarked(config)
		a.requests()
		a.finishSet(setWith(empty, config))
		require.Empty(t, a.writes())

		require.True(t, a.deleteSet(empty).Done)
		s.requireAbsent(config)
		require.Empty(t, s.inventories())
		a.requests()
		require.True(t, a.deleteSet(empty).Done)
		require.Empty(t, a.writes())
	})
}

func TestDeleteSetAgainKeepsWhatTheFirstKept(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		secret := s.secret()
		a.finishSet(s.set(secret))
		paused := s.set()
		paused.Add(secret, reconcile.WithDirectives(map[string]string{"disable-reconciliation": "true"}))
		a.applySet(paused)
		a.retryDeleteSet(s.set(secret))
		s.survivor(secret)
		a.retryDeleteSet(s.set(secret))
		s.survivor(secret)
	})
}

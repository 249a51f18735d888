package reconcile_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// restingSet is a set that is ready, with one member for each way in which readiness is judged.
type restingSet struct {
	*setSite
	members []*unstructured.Unstructured
	cache   *setCache
}

func newRestingSet(c *cluster, how strategy) restingSet {
	s := newSetSite(c)
	web := s.manifest("Deployment", "")
	members := []*unstructured.Unstructured{
		s.configMap(), web, s.manifest("Secret", "stringData: {key: value}"), s.manifest("ClusterRole", ""), s.claim(),
		s.manifest("Scaler", "spec: {budget: 1}"), annotated(s.configMap(), "readiness", "has(self.data.key)"),
		annotated(s.configMap(), "disable-updates", "true"),
	}
	c.applier(how.options(reconcile.Options{})).applySet(s.heldSet(members...), s.owned())
	s.rollOut(web)
	s.parent = s.get(s.parent)
	return restingSet{s, members, s.cacheOf(members...)}
}

// requestsOf returns those of one call, which must find the set ready.
func (s restingSet) requestsOf(a *applier, set reconcile.Set) []string {
	s.t.Helper()
	a.requests()
	a.finishSet(set, s.owned())
	return a.requests()
}

func TestSetAtRestMakesNoRequest(t *testing.T) {
	for _, how := range []strategy{"ssa", "merge"} {
		onBoth(t, func(t *testing.T, c *cluster) {
			s := newRestingSet(c, how)
			restarted := s.applier(how.options(s.cache.options()))
			require.Empty(t, s.requestsOf(restarted, s.heldSet(s.members...)))
			s.editParent()
			require.Empty(t, s.requestsOf(restarted, s.heldSet(s.members...)))

			s.members[0] = with(s.members[0], "other", "data", "key")
			write := map[strategy]string{"ssa": "APPLY", "merge": "PATCH"}[how]
			require.Equal(t, words(write), s.requestsOf(restarted, s.heldSet(s.members...)))
			s.cache.catchUp()
			require.Empty(t, s.requestsOf(restarted, s.heldSet(s.members...)))
		})
	}
}

func TestSetAtRestOnMetadataCache(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		s := newRestingSet(c, "ssa")
		s.cache.metadataOnly = true
		a := s.applier(s.cache.options())
		require.NotContains(t, s.requestsOf(a, s.heldSet(s.members...)), "APPLY")
		require.Empty(t, s.requestsOf(a, s.heldSet(s.members...)))

		withFormerMember := pruning(reconcile.PruneNever, s.heldSet(s.members[1:]...))
		require.Equal(t, words("GET"), s.requestsOf(a, withFormerMember))
		require.Empty(t, s.requestsOf(a, withFormerMember))

		s.patch(s.members[0], "user", "data: {key: drifted}")
		s.patch(s.members[1], "controller", "status: {availableReplicas: 0, readyReplicas: 0}", "status")
		s.cache.catchUp()
		require.Equal(t, words("updated ready", "unchanged waiting"), setOutcomes(a.applySet(s.heldSet(s.members...), s.owned()).Members[:2]))
	})
}

func TestSetRequestsToAddAndPrune(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		s := newRestingSet(c, "ssa")
		a := s.applier(s.cache.options())
		require.Equal(t, words("GET", "PUT", "APPLY"), s.requestsOf(a, s.heldSet(append(s.members, s.configMap())...)))
		s.cache.catchUp()
		// The three members whose readiness depends on their content, the parent, the inventory, and the
		// former member before and after its deletion.
		require.Equal(t, words("GET", "GET", "GET", "GET", "GET", "GET", "DELETE", "GET", "PUT"), s.requestsOf(a, s.heldSet(s.members...)))
	})
}

func TestSetThatIsSwitchedOffMakesNoRequest(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
		cache := s.cacheOf()
		a, config := s.applier(cache.options()), s.configMap()
		require.True(t, a.deleteSet(s.heldSet()).Done)
		a.requests()
		require.True(t, a.deleteSet(s.heldSet()).Done)
		require.Empty(t, a.requests())

		// Neither the cache nor the parent that is passed shows any of this.
		a.finishSet(s.heldSet(config))
		require.True(t, a.deleteSet(s.heldSet()).Done)
		s.requireAbsent(config)
		require.Empty(t, s.get(s.parent).GetFinalizers())
	})
}

func TestSetLetsParentsStatusFollowItsFinalizer(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		a.finishSet(s.heldSet(s.configMap()))
		result, err := a.ApplyStatus(t.Context(), with(s.parent, "ready", "status", "id"))
		require.NoError(t, err)
		require.Equal(t, reconcile.Updated, result.Action)
	})
}

func TestSetRepeatsNoRequestOfARecreateThatWaitsForItsGuards(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		const immutable = "{immutable: true, data: {key: old}}"
		single := annotated(s.manifest("ConfigMap", immutable), "recreate", "true")
		member := annotated(s.manifest("ConfigMap", immutable), "recreate", "true")
		a.must(reconcile.Created, single)
		a.finishSet(s.set(member))
		withoutReads := func() []string {
			return slices.DeleteFunc(a.requests(), func(verb string) bool { return verb == "GET" })
		}

		a.requests()
		a.must(reconcile.Recreated, with(single, "new", "data", "key"))
		ofSingle := withoutReads()
		a.applySet(s.set(with(member, "new", "data", "key")))
		require.Equal(t, ofSingle, withoutReads())
	})
}

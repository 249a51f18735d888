package sets

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// restingSet is a set that is ready, with one member for each way in which readiness is judged.
type restingSet struct {
	*setSite
	members []*unstructured.Unstructured
	cache   *setCache
}

func newRestingSet(c *e2e.Cluster, how e2e.Strategy) restingSet {
	s := newSetSite(c)
	web := s.Manifest("Deployment", "")
	members := []*unstructured.Unstructured{
		s.configMap(), web, s.Manifest("Secret", "stringData: {key: value}"), s.Manifest("ClusterRole", ""), s.claim(),
		s.Manifest("Scaler", "spec: {budget: 1}"), e2e.Annotated(s.configMap(), "readiness", "has(self.data.key)"),
		e2e.Annotated(s.configMap(), "disable-updates", "true"),
	}
	c.Applier(how.Options(reconcile.Options{})).MustApplySet(s.heldSet(members...), s.owned())
	s.rollOut(web)
	s.parent = s.Get(s.parent)
	return restingSet{s, members, s.cacheOf(members...)}
}

// requestsOf returns those of one call, which must find the set ready.
func (s restingSet) requestsOf(a *e2e.Applier, set reconcile.Set) []string {
	s.T.Helper()
	a.Requests()
	a.FinishSet(set, s.owned())
	return a.Requests()
}

func TestSetAtRestMakesNoRequest(t *testing.T) {
	for _, how := range []e2e.Strategy{"ssa", "merge"} {
		e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
			s := newRestingSet(c, how)
			restarted := s.Applier(how.Options(s.cache.options()))
			require.Empty(t, s.requestsOf(restarted, s.heldSet(s.members...)))
			s.editParent()
			require.Empty(t, s.requestsOf(restarted, s.heldSet(s.members...)))

			s.members[0] = e2e.With(s.members[0], "other", "data", "key")
			write := map[e2e.Strategy]string{"ssa": "APPLY", "merge": "PATCH"}[how]
			require.Equal(t, e2e.Words(write), s.requestsOf(restarted, s.heldSet(s.members...)))
			s.cache.catchUp()
			require.Empty(t, s.requestsOf(restarted, s.heldSet(s.members...)))
		})
	}
}

func TestSetAtRestOnMetadataCache(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		s := newRestingSet(c, "ssa")
		s.cache.metadataOnly = true
		a := s.Applier(s.cache.options())
		require.NotContains(t, s.requestsOf(a, s.heldSet(s.members...)), "APPLY")
		require.Empty(t, s.requestsOf(a, s.heldSet(s.members...)))

		withFormerMember := pruning(reconcile.PruneNever, s.heldSet(s.members[1:]...))
		require.Equal(t, e2e.Words("GET"), s.requestsOf(a, withFormerMember))
		require.Empty(t, s.requestsOf(a, withFormerMember))

		s.Patch(s.members[0], "user", "data: {key: drifted}")
		s.Patch(s.members[1], "controller", "status: {availableReplicas: 0, readyReplicas: 0}", "status")
		s.cache.catchUp()
		require.Equal(t, e2e.Words("updated ready", "unchanged waiting"), setOutcomes(a.MustApplySet(s.heldSet(s.members...), s.owned()).Members[:2]))
	})
}

func TestSetRequestsToAddAndPrune(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		s := newRestingSet(c, "ssa")
		a := s.Applier(s.cache.options())
		require.Equal(t, e2e.Words("GET", "PUT", "APPLY"), s.requestsOf(a, s.heldSet(append(s.members, s.configMap())...)))
		s.cache.catchUp()
		// The three members whose readiness depends on their content, the parent, the inventory, and the
		// former member before and after its deletion.
		require.Equal(t, e2e.Words("GET", "GET", "GET", "GET", "GET", "GET", "DELETE", "GET", "PUT"), s.requestsOf(a, s.heldSet(s.members...)))
	})
}

func TestSetThatIsSwitchedOffMakesNoRequest(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		cache := s.cacheOf()
		a, config := s.Applier(cache.options()), s.configMap()
		require.True(t, a.MustDeleteSet(s.heldSet()).Done)
		a.Requests()
		require.True(t, a.MustDeleteSet(s.heldSet()).Done)
		require.Empty(t, a.Requests())

		// Neither the cache nor the parent that is passed shows any of this.
		a.FinishSet(s.heldSet(config))
		require.True(t, a.MustDeleteSet(s.heldSet()).Done)
		s.requireAbsent(config)
		require.Empty(t, s.Get(s.parent).GetFinalizers())
	})
}

func TestSetLetsParentsStatusFollowItsFinalizer(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		a.FinishSet(s.heldSet(s.configMap()))
		result, err := a.ApplyStatus(t.Context(), e2e.With(s.parent, "ready", "status", "id"))
		require.NoError(t, err)
		require.Equal(t, reconcile.Updated, result.Action)
	})
}

func TestSetRepeatsNoRequestOfARecreateThatWaitsForItsGuards(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		const immutable = "{immutable: true, data: {key: old}}"
		single := e2e.Annotated(s.Manifest("ConfigMap", immutable), "recreate", "true")
		member := e2e.Annotated(s.Manifest("ConfigMap", immutable), "recreate", "true")
		a.Must(reconcile.Created, single)
		a.FinishSet(s.set(member))
		withoutReads := func() []string {
			return slices.DeleteFunc(a.Requests(), func(verb string) bool { return verb == "GET" })
		}

		a.Requests()
		a.Must(reconcile.Recreated, e2e.With(single, "new", "data", "key"))
		ofSingle := withoutReads()
		a.MustApplySet(s.set(e2e.With(member, "new", "data", "key")))
		require.Equal(t, ofSingle, withoutReads())
	})
}

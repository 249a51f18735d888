package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// TestSetBesideControllers has a server of its own, with the garbage collector and the namespace controller.
func TestSetBesideControllers(t *testing.T) {
	t.Parallel()
	server := testenv.Start(t)
	e2e.Connect(t, server.Config())
	server.RunControllers(t, "garbagecollector", "namespace")
	run := func(name string, test func(*testing.T, *setSite, *e2e.Applier)) {
		t.Run(name, func(t *testing.T) {
			c := e2e.Connect(t, server.Config())
			test(t, newSetSite(c), c.Applier(reconcile.Options{}))
		})
	}
	run("background deletion", setParentIsDeleted(metav1.DeletePropagationBackground))
	run("foreground deletion", setParentIsDeleted(metav1.DeletePropagationForeground))
	run("orphan deletion", setParentOrphansItsMembers)
	run("deletion without a finalizer", setParentGoesWithoutFinalizer)
	run("orphan deletion without a finalizer", setParentOrphansWithoutFinalizer)
	run("deletion of the namespace", setNamespaceIsDeleted)
	run("each request fails", setSurvivesEachFailure)
	run("stale caches and rival writers", setSurvivesRandomHistories)
	// While it lasts, no namespace can be deleted.
	run("broken APIService", setAPIServiceIsBroken)
}

func (s *setSite) awaitAbsent(objects ...*unstructured.Unstructured) {
	s.T.Helper()
	for _, u := range objects {
		require.Eventually(s.T, func() bool { return s.Get(u) == nil }, e2e.Patience, e2e.Tick, "%s %s", u.GetKind(), u.GetName())
	}
}

// dependent returns an object outside the set that the garbage collector deletes with the parent.
// Once it is gone, the collector has had its turn.
func (s *setSite) dependent() *unstructured.Unstructured {
	return s.Patch(s.Create(s.configMap(), "user"), "user", e2e.ControllerPatch(s.parent))
}

// precious returns one member of each kind that must outlive the parent.
func (s *setSite) precious() []*unstructured.Unstructured {
	return []*unstructured.Unstructured{
		s.claim(), s.namespace(), s.newCRD("").Unstructured, s.statefulSetWithClaims(), e2e.Annotated(s.configMap(), "deletion-strategy", "orphan"),
	}
}

func setParentIsDeleted(propagation metav1.DeletionPropagation) func(*testing.T, *setSite, *e2e.Applier) {
	return func(t *testing.T, s *setSite, a *e2e.Applier) {
		config, role, kept, dropped, dependent := s.configMap(), s.Manifest("ClusterRole", ""), s.precious(), s.precious(), s.dependent()
		set := setWith(s.heldSet(config, role), kept...)
		a.SettleSet(setWith(set, dropped...), s.owned())
		a.FinishSet(set, s.owned())

		s.deleteParent(propagation)
		if propagation == metav1.DeletePropagationForeground {
			s.awaitAbsent(config)
		}
		a.SettleSet(setWith(s.heldSet(config, role), kept...), s.owned())
		s.awaitAbsent(s.parent, dependent)
		s.requireAbsent(config, role)
		s.requireReleased(append(kept, dropped...)...)
		require.Empty(t, s.inventories())
	}
}

func setParentOrphansItsMembers(t *testing.T, s *setSite, a *e2e.Applier) {
	config, role := s.configMap(), s.Manifest("ClusterRole", "")
	unaware, owner := s.heldSet(config, role), s.owned()
	a.FinishSet(unaware, owner)
	s.deleteParent(metav1.DeletePropagationOrphan)
	require.Eventually(t, func() bool { return len(s.Get(s.parent).GetFinalizers()) == 1 }, e2e.Patience, e2e.Tick)

	// A pass on the cached parent must not put the owner references back.
	a.Requests()
	require.False(t, a.MustApplySet(unaware, owner).Done)
	require.Empty(t, a.Writes())

	s.parent = s.Get(s.parent)
	result := s.Applier(reconcile.Options{}).FinishSet(s.heldSet(config, role), s.owned())
	require.Equal(t, e2e.Words("updated released", "updated released"), setOutcomes(result.Removed))
	s.requireAbsent(s.parent)
	s.requireReleased(config, role)
	require.Empty(t, s.inventories())
}

func setParentGoesWithoutFinalizer(t *testing.T, s *setSite, a *e2e.Applier) {
	config, kept, dropped := s.configMap(), s.precious(), s.precious()
	set := setWith(s.set(config), kept...)
	a.SettleSet(setWith(set, dropped...), s.owned())
	a.FinishSet(set, s.owned())
	stored := s.inventory()
	s.Delete(s.parent)
	s.awaitAbsent(config, stored)

	a.Requests()
	a.MustApplySet(set, s.owned())
	require.Empty(t, a.Writes())
	s.requireMarked(kept...)
	s.requireReleased(dropped...)

	// A parent of the same name gets its data back.
	s.parent = s.Create(s.Edit(s.parent, ""), "user")
	require.Equal(t, e2e.Words("created ready", "unchanged ready"), setOutcomes(a.FinishSet(s.set(config, kept[0]), s.owned()).Members))
}

func setParentOrphansWithoutFinalizer(t *testing.T, s *setSite, a *e2e.Applier) {
	config, orphan := s.configMap(), metav1.DeletePropagationOrphan
	a.FinishSet(s.set(config), s.owned())
	cache := s.cacheOf()
	require.NoError(t, s.Endpoint(s.parent).Delete(t.Context(), s.parent.GetName(), metav1.DeleteOptions{PropagationPolicy: &orphan}))
	s.awaitAbsent(s.parent)

	// The cache shows the member without its reference, and the inventory still with it.
	held := cache.objects[config.GroupVersionKind()]
	for i := range held {
		if held[i].GetName() == config.GetName() {
			held[i] = s.Get(config)
		}
	}
	stale := s.Applier(cache.options())
	stale.MustApplySet(s.set(config), s.owned())
	require.Empty(t, stale.Writes())

	require.True(t, a.MustDeleteSet(s.set(), s.owned()).Done)
	s.requireReleased(config)
}

func setNamespaceIsDeleted(t *testing.T, s *setSite, a *e2e.Applier) {
	elsewhere := s.Create(s.namespace(), "user")
	members := []*unstructured.Unstructured{s.configMap(), s.Manifest("ClusterRole", ""), movedTo(elsewhere, s.configMap())}
	a.FinishSet(s.heldSet(members...), s.owned())
	home, stored := s.Named(s.Namespace, "Namespace", nil), s.inventory()
	s.Delete(home)
	require.Eventually(t, func() bool {
		s.parent = s.Get(s.parent)
		return s.parent.GetDeletionTimestamp() != nil && s.Get(stored).GetDeletionTimestamp() != nil
	}, e2e.Patience, e2e.Tick)

	a.SettleSet(s.heldSet(members...), s.owned())
	s.requireAbsent(append(members, s.parent, stored)...)
	s.awaitAbsent(home)
}

func setAPIServiceIsBroken(t *testing.T, s *setSite, a *e2e.Applier) {
	crd := s.newCRD("").installed()
	widget, config, unrelated := crd.instance(), s.configMap(), newSetSite(s.Cluster)
	a.FinishSet(s.heldSet(widget, config))
	widgets := s.Endpoint(widget)

	// The Service does not exist, so the server dials nothing.
	service := &unstructured.Unstructured{Object: e2e.Parse(t, "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1."+crd.group()+"}}")}
	require.Eventually(t, func() bool { return s.Get(service) != nil }, e2e.Patience, e2e.Tick)
	s.Patch(service, "admin", "{metadata: {labels: null}, spec: {service: {namespace: "+s.Namespace+", name: absent}}, status: null}")
	require.Eventually(t, func() bool {
		_, err := widgets.Get(t.Context(), widget.GetName(), metav1.GetOptions{})
		return apierrors.IsServiceUnavailable(err)
	}, e2e.Patience, e2e.Tick)

	restarted := s.Applier(reconcile.Options{})
	restarted.RefusesSet(pruning(reconcile.PruneFirst, s.heldSet(widget, config)), e2e.Words(widget.GetName()))
	s.deleteParent(metav1.DeletePropagationBackground)
	for _, process := range []*e2e.Applier{a, restarted} {
		process.RefusesSet(s.heldSet(), e2e.Words(widget.GetName()))
		s.requireListed(widget, config)
	}
	restarted.FinishSet(unrelated.heldSet(unrelated.configMap()))
	require.True(t, restarted.MustDeleteSet(unrelated.heldSet()).Done)

	s.Patch(service, "admin", "spec: {service: null}")
	require.Eventually(t, func() bool {
		result, _ := a.ApplySet(t.Context(), s.heldSet())
		return result.Done
	}, e2e.Patience, e2e.Tick)
	s.requireAbsent(widget, config, s.parent)
}

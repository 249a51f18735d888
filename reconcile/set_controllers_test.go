package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// TestSetBesideControllers runs on one server with the garbage collector and the namespace controller.
func TestSetBesideControllers(t *testing.T) {
	server := testenv.Start(t)
	connect(t, server.Config())
	server.RunControllers(t, "garbagecollector", "namespace")
	run := func(name string, test func(*testing.T, *setSite, *applier)) {
		t.Run(name, func(t *testing.T) {
			c := connect(t, server.Config())
			test(t, newSetSite(c), c.applier(reconcile.Options{}))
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
	s.t.Helper()
	for _, u := range objects {
		require.Eventually(s.t, func() bool { return s.get(u) == nil }, patience, tick, "%s %s", u.GetKind(), u.GetName())
	}
}

// dependent returns an object outside the set that the garbage collector deletes with the parent.
// Once it is gone, the collector has had its turn.
func (s *setSite) dependent() *unstructured.Unstructured {
	return s.patch(s.create(s.configMap(), "user"), "user", controllerPatch(s.parent))
}

// precious returns one member of each kind that must outlive the parent.
func (s *setSite) precious() []*unstructured.Unstructured {
	return []*unstructured.Unstructured{
		s.claim(), s.namespace(), s.newCRD("").Unstructured, s.statefulSetWithClaims(), annotated(s.configMap(), "deletion-strategy", "orphan"),
	}
}

func setParentIsDeleted(propagation metav1.DeletionPropagation) func(*testing.T, *setSite, *applier) {
	return func(t *testing.T, s *setSite, a *applier) {
		config, role, kept, dropped, dependent := s.configMap(), s.manifest("ClusterRole", ""), s.precious(), s.precious(), s.dependent()
		set := setWith(s.heldSet(config, role), kept...)
		a.settleSet(setWith(set, dropped...), s.owned())
		a.finishSet(set, s.owned())

		s.deleteParent(propagation)
		if propagation == metav1.DeletePropagationForeground {
			s.awaitAbsent(config)
		}
		a.settleSet(setWith(s.heldSet(config, role), kept...), s.owned())
		s.awaitAbsent(s.parent, dependent)
		s.requireAbsent(config, role)
		s.requireReleased(append(kept, dropped...)...)
		require.Empty(t, s.inventories())
	}
}

func setParentOrphansItsMembers(t *testing.T, s *setSite, a *applier) {
	config, role := s.configMap(), s.manifest("ClusterRole", "")
	unaware, owner := s.heldSet(config, role), s.owned()
	a.finishSet(unaware, owner)
	s.deleteParent(metav1.DeletePropagationOrphan)
	require.Eventually(t, func() bool { return len(s.get(s.parent).GetFinalizers()) == 1 }, patience, tick)

	// A pass on the cached parent must not put the owner references back.
	a.requests()
	require.False(t, a.applySet(unaware, owner).Done)
	require.Empty(t, a.writes())

	s.parent = s.get(s.parent)
	result := s.applier(reconcile.Options{}).finishSet(s.heldSet(config, role), s.owned())
	require.Equal(t, words("updated released", "updated released"), setOutcomes(result.Removed))
	s.requireAbsent(s.parent)
	s.requireReleased(config, role)
	require.Empty(t, s.inventories())
}

func setParentGoesWithoutFinalizer(t *testing.T, s *setSite, a *applier) {
	config, kept, dropped := s.configMap(), s.precious(), s.precious()
	set := setWith(s.set(config), kept...)
	a.settleSet(setWith(set, dropped...), s.owned())
	a.finishSet(set, s.owned())
	stored := s.inventory()
	s.delete(s.parent)
	s.awaitAbsent(config, stored)

	a.requests()
	a.applySet(set, s.owned())
	require.Empty(t, a.writes())
	s.requireMarked(kept...)
	s.requireReleased(dropped...)

	// A parent of the same name gets its data back.
	s.parent = s.create(s.edit(s.parent, ""), "user")
	require.Equal(t, words("created ready", "unchanged ready"), setOutcomes(a.finishSet(s.set(config, kept[0]), s.owned()).Members))
}

func setParentOrphansWithoutFinalizer(t *testing.T, s *setSite, a *applier) {
	config, orphan := s.configMap(), metav1.DeletePropagationOrphan
	a.finishSet(s.set(config), s.owned())
	cache := s.cacheOf()
	require.NoError(t, s.endpoint(s.parent).Delete(t.Context(), s.parent.GetName(), metav1.DeleteOptions{PropagationPolicy: &orphan}))
	s.awaitAbsent(s.parent)

	// The cache shows the member without its reference, and the inventory still with it.
	held := cache.objects[config.GroupVersionKind()]
	for i := range held {
		if held[i].GetName() == config.GetName() {
			held[i] = s.get(config)
		}
	}
	stale := s.applier(cache.options())
	stale.applySet(s.set(config), s.owned())
	require.Empty(t, stale.writes())

	require.True(t, a.deleteSet(s.set(), s.owned()).Done)
	s.requireReleased(config)
}

func setNamespaceIsDeleted(t *testing.T, s *setSite, a *applier) {
	elsewhere := s.create(s.namespace(), "user")
	members := []*unstructured.Unstructured{s.configMap(), s.manifest("ClusterRole", ""), movedTo(elsewhere, s.configMap())}
	a.finishSet(s.heldSet(members...), s.owned())
	home, stored := s.named(s.ns, "Namespace", nil), s.inventory()
	s.delete(home)
	require.Eventually(t, func() bool {
		s.parent = s.get(s.parent)
		return s.parent.GetDeletionTimestamp() != nil && s.get(stored).GetDeletionTimestamp() != nil
	}, patience, tick)

	a.settleSet(s.heldSet(members...), s.owned())
	s.requireAbsent(append(members, s.parent, stored)...)
	s.awaitAbsent(home)
}

func setAPIServiceIsBroken(t *testing.T, s *setSite, a *applier) {
	crd := s.newCRD("").installed()
	widget, config, unrelated := crd.instance(), s.configMap(), newSetSite(s.cluster)
	a.finishSet(s.heldSet(widget, config))
	widgets := s.endpoint(widget)

	// The Service does not exist, so the server dials nothing.
	service := &unstructured.Unstructured{Object: parse(t, "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1."+crd.group()+"}}")}
	require.Eventually(t, func() bool { return s.get(service) != nil }, patience, tick)
	s.patch(service, "admin", "{metadata: {labels: null}, spec: {service: {namespace: "+s.ns+", name: absent}}, status: null}")
	require.Eventually(t, func() bool {
		_, err := widgets.Get(t.Context(), widget.GetName(), metav1.GetOptions{})
		return apierrors.IsServiceUnavailable(err)
	}, patience, tick)

	restarted := s.applier(reconcile.Options{})
	restarted.refusesSet(pruning(reconcile.PruneFirst, s.heldSet(widget, config)), words(widget.GetName()))
	s.deleteParent(metav1.DeletePropagationBackground)
	for _, process := range []*applier{a, restarted} {
		process.refusesSet(s.heldSet(), words(widget.GetName()))
		s.requireListed(widget, config)
	}
	restarted.finishSet(unrelated.heldSet(unrelated.configMap()))
	require.True(t, restarted.deleteSet(unrelated.heldSet()).Done)

	s.patch(service, "admin", "spec: {service: null}")
	require.Eventually(t, func() bool {
		result, _ := a.ApplySet(t.Context(), s.heldSet())
		return result.Done
	}, patience, tick)
	s.requireAbsent(widget, config, s.parent)
}

package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/reconcile"
)

func TestSetRecreatesOnlyForCurrentParent(t *testing.T) {
	changes := map[string]string{
		"later generation": "spec: {budget: 2}", "disable-reconciliation": "metadata: {annotations: {eno.azure.io/disable-reconciliation: 'true'}}",
	}
	for cause, change := range changes {
		t.Run(cause, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				config := annotated(s.manifest("ConfigMap", "{immutable: true, data: {key: good}}"), "recreate", "true")
				a.finishSet(s.set(config))
				before := s.get(config)
				s.patch(s.parent, "user", change)
				require.Contains(t, a.applySet(s.set(with(config, "typo", "data", "key"))).Message, cause)
				require.Equal(t, before, s.get(config))

				// To claim an object loses nothing.
				existing := s.configMap()
				s.create(existing, "user")
				a.finishSet(s.set(config, existing), reconcile.WithAdopt())
			})
		})
	}
}

func TestSetPrunesOnlyForCurrentParentWithoutGeneration(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		first, kept, added := s.create(s.configMap(), "user"), s.configMap(), s.configMap()
		var second corev1.ConfigMap
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(s.patch(first, "user", "data: {more: members}").Object, &second))
		second.TypeMeta = metav1.TypeMeta{}
		stale, current := reconcile.Set{Parent: first, Finalizer: setFinalizer}, reconcile.Set{Parent: &second, Finalizer: setFinalizer}
		a.finishSet(setWith(current, kept, added))
		require.Contains(t, a.applySet(setWith(stale, kept)).Message, "parent has changed")
		require.False(t, a.deleteSet(stale).Done)
		s.requireMarked(kept, added)

		// This one lacks only the finalizer.
		a.finishSet(setWith(current, kept))
		s.requireAbsent(added)
		require.True(t, a.deleteSet(current).Done)
	})
}

func TestSetRemembersOrphanPropagationPastStalePass(t *testing.T) {
	// This server has no garbage collector, so the test removes the orphan finalizer.
	s := newSetSite(onReal(t))
	a, config := s.applier(reconcile.Options{}), s.configMap()
	a.finishSet(s.heldSet(config))
	s.parent = s.get(s.parent)
	stale := s.heldSet(config, s.configMap())
	s.deleteParent(metav1.DeletePropagationOrphan)
	a.answerWith(http.StatusInternalServerError, http.MethodPatch, config.GetName())
	a.refusesSet(s.heldSet(), words(config.GetName()))
	a.around = nil
	s.parent = s.patch(s.parent, "collector", "metadata: {finalizers: ["+setFinalizer+"]}")

	require.Contains(t, a.applySet(stale).Message, "being deleted")
	a.finishSet(s.heldSet())
	s.requireReleased(config)
}

func TestSetPutsNoReferenceBackToOwnerThatIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		config := s.configMap()
		set := setWith(reconcile.Set{Name: "web", Namespace: s.ns}, config)
		a.finishSet(set, s.owned())
		const disowned = "metadata: {ownerReferences: null}"

		s.patch(config, "user", disowned)
		a.answerWith(http.StatusForbidden, http.MethodGet, "scalers")
		a.finishSet(set, s.owned())
		require.Len(t, s.get(config).GetOwnerReferences(), 1)
		a.around = nil

		// This is what a deletion with orphan propagation does.
		s.patch(config, "collector", disowned)
		s.patch(s.inventory(), "collector", disowned)
		s.delete(s.parent)
		a.requests()
		require.Contains(t, a.applySet(set, s.owned()).Message, "owner no longer exists")
		require.Empty(t, a.writes())
	})
}

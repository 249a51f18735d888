package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetRecreatesOnlyForCurrentParent(t *testing.T) {
	changes := map[string]string{
		"later generation": "spec: {budget: 2}", "disable-reconciliation": "metadata: {annotations: {eno.azure.io/disable-reconciliation: 'true'}}",
	}
	for cause, change := range changes {
		t.Run(cause, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				config := e2e.Annotated(s.Manifest("ConfigMap", "{immutable: true, data: {key: good}}"), "recreate", "true")
				a.FinishSet(s.set(config))
				before := s.Get(config)
				s.Patch(s.parent, "user", change)
				require.Contains(t, a.MustApplySet(s.set(e2e.With(config, "typo", "data", "key"))).Message, cause)
				require.Equal(t, before, s.Get(config))

				// To claim an object loses nothing.
				existing := s.configMap()
				s.Create(existing, "user")
				a.FinishSet(s.set(config, existing), reconcile.WithAdopt())
			})
		})
	}
}

func TestSetPrunesOnlyForCurrentParentWithoutGeneration(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		first, kept, added := s.Create(s.configMap(), "user"), s.configMap(), s.configMap()
		var second corev1.ConfigMap
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(s.Patch(first, "user", "data: {more: members}").Object, &second))
		second.TypeMeta = metav1.TypeMeta{}
		stale, current := reconcile.Set{Parent: first, Finalizer: setFinalizer}, reconcile.Set{Parent: &second, Finalizer: setFinalizer}
		a.FinishSet(setWith(current, kept, added))
		require.Contains(t, a.MustApplySet(setWith(stale, kept)).Message, "parent has changed")
		require.False(t, a.MustDeleteSet(stale).Done)
		s.requireMarked(kept, added)

		// This one lacks only the finalizer.
		a.FinishSet(setWith(current, kept))
		s.requireAbsent(added)
		require.True(t, a.MustDeleteSet(current).Done)
	})
}

func TestSetRemembersOrphanPropagationPastStalePass(t *testing.T) {
	// This server has no garbage collector, so the test removes the orphan finalizer.
	s := newSetSite(e2e.OnReal(t))
	a, config := s.Applier(reconcile.Options{}), s.configMap()
	a.FinishSet(s.heldSet(config))
	s.parent = s.Get(s.parent)
	stale := s.heldSet(config, s.configMap())
	s.deleteParent(metav1.DeletePropagationOrphan)
	a.AnswerWith(http.StatusInternalServerError, http.MethodPatch, config.GetName())
	a.RefusesSet(s.heldSet(), e2e.Words(config.GetName()))
	a.Around = nil
	s.parent = s.Patch(s.parent, "collector", "metadata: {finalizers: ["+setFinalizer+"]}")

	require.Contains(t, a.MustApplySet(stale).Message, "being deleted")
	a.FinishSet(s.heldSet())
	s.requireReleased(config)
}

func TestSetPutsNoReferenceBackToOwnerThatIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		config := s.configMap()
		set := setWith(reconcile.Set{Name: "web", Namespace: s.Namespace}, config)
		a.FinishSet(set, s.owned())
		const disowned = "metadata: {ownerReferences: null}"

		s.Patch(config, "user", disowned)
		a.AnswerWith(http.StatusForbidden, http.MethodGet, "scalers")
		a.FinishSet(set, s.owned())
		require.Len(t, s.Get(config).GetOwnerReferences(), 1)
		a.Around = nil

		// This is what a deletion with orphan propagation does.
		s.Patch(config, "collector", disowned)
		s.Patch(s.inventory(), "collector", disowned)
		s.Delete(s.parent)
		a.Requests()
		require.Contains(t, a.MustApplySet(set, s.owned()).Message, "owner no longer exists")
		require.Empty(t, a.Writes())
	})
}

func TestOurOwnStampOnTheParentDoesNotStopPruning(t *testing.T) {
	c := e2e.OnReal(t)
	a, parent := c.Applier(reconcile.Options{}), c.Create(c.Manifest("ConfigMap", `data: {a: b}`), "user")
	kept, former := c.Manifest("ConfigMap", `data: {a: b}`), c.Manifest("ConfigMap", `data: {a: b}`)
	for i, stamp := range []string{"a", "b", "c", "d"} {
		read := c.Get(parent)
		a.SetsFields(reconcile.Updated, c.PartOf(parent, `metadata: {annotations: {example.com/last-run: `+stamp+`}}`))
		set := reconcile.Set{Parent: read}
		if set.Add(kept); i == 0 {
			set.Add(former)
		}
		require.True(t, a.MustApplySet(set).Done)
	}
	assert.Nil(t, c.Get(former))
}

package sets

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestApplyFieldsAdoptsNoFinalizerOfASet(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		s, a := newSetSite(c), c.Applier(opts)
		config, held := s.configMap(), s.PartOf(s.parent, `metadata: {finalizers: [example.com/ours]}`)
		// The controller used to patch its finalizer by hand, under the name that it still has.
		adopt := reconcile.WithAdopt(e2e.Manager)
		for range 3 {
			a.Requests()
			s.parent = s.Get(s.parent)
			a.FinishSet(s.heldSet(config))
			_, err := a.ApplyFields(t.Context(), held, adopt)
			require.NoError(t, err)
		}
		assert.Empty(t, a.Writes())
		assert.Contains(t, s.Get(s.parent).GetFinalizers(), setFinalizer)
	})
}

func TestReleaseFieldsAdoptsNoFinalizerOfASet(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		s, a := newSetSite(c), c.Applier(opts)
		a.FinishSet(s.heldSet(s.Manifest("ClusterRole", "")))
		s.deleteParent(metav1.DeletePropagationBackground)
		_, err := a.ReleaseFields(t.Context(), s.parent, reconcile.WithAdopt(e2e.Manager))
		require.NoError(t, err)
		require.NotNil(t, s.Get(s.parent), "the parent went before its set was torn down")
	})
}

// A caller who is used to controllerutil.AddFinalizer appends to the list that the object has.
func TestReleaseFieldsLeavesFinalizersThatOthersHadAddedBefore(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		s, a := newSetSite(c), c.Applier(opts)
		s.hold(s.parent)
		a.FinishSet(s.heldSet(s.configMap()))
		held := s.PartOf(s.parent, "")
		held.SetFinalizers(append(s.Get(s.parent).GetFinalizers(), "example.com/ours"))
		a.SetsFields(reconcile.Updated, held)

		a.Releases(reconcile.Updated, held)
		require.ElementsMatch(t, e2e.Words("other.example/hold", setFinalizer), s.Get(s.parent).GetFinalizers())
	})
}

func TestAStatusIsWrittenAfterOurOwnFinalizers(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		s, a := &setSite{Cluster: c, parent: live}, c.Applier(opts)
		a.SetsFields(reconcile.Updated, c.PartOf(live, `metadata: {finalizers: [example.com/ours]}`))
		a.FinishSet(s.heldSet(s.configMap()))
		a.Reports(reconcile.Updated, c.WithStatus(live, `phase: Up`))
	})
}

func TestApplyStatusRestsThoughItMovesTheGeneration(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		s, a := &setSite{Cluster: c, parent: c.WithoutStatusSubresource()}, c.Applier(opts)
		config := s.configMap()
		report := func(action reconcile.Action) reconcile.Result {
			s.parent = s.Get(s.parent)
			ready := a.FinishSet(s.set(config)).Condition("Ready")
			condition := e2e.Object{"type": ready.Type, "status": string(ready.Status), "observedGeneration": ready.ObservedGeneration}
			return a.Reports(action, e2e.With(s.parent, e2e.Object{"observedGeneration": ready.ObservedGeneration, "conditions": []any{condition}}, "status"))
		}
		for range 2 {
			report(reconcile.Updated)
			require.Contains(t, strings.Join(report(reconcile.Unchanged).Warnings, "\n"), "status subresource")
			s.Patch(s.parent, "user", "spec: {edit: "+e2e.FreshName()+"}")
		}
	})
}

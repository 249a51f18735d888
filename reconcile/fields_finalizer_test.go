package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/reconcile"
)

func TestReleaseFieldsSaysThatItsFinalizerStaysOnARestoredObject(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		a, live := c.applier(opts), c.create(c.manifest("Scaler", ""), "user")
		held := c.partOf(live, `metadata: {finalizers: [example.com/ours]}`)
		a.setsFields(reconcile.Updated, held)
		saved := c.get(live)
		a.releases(reconcile.Updated, held)
		c.delete(live)
		// kubectl get -o yaml leaves out managedFields.
		saved.SetManagedFields(nil)
		saved.SetResourceVersion("")
		c.create(saved, "kubectl-create")

		_, err := a.ApplyFields(t.Context(), held)
		require.NoError(t, err)
		c.delete(live)
		result, err := a.ReleaseFields(t.Context(), c.get(live))
		require.NoError(t, err)
		require.Len(t, result.Warnings, 1)
		require.Regexp(t, `metadata.finalizers.* not removed.* by hand`, result.Warnings[0])
		c.wants(live, `metadata: {finalizers: [example.com/ours]}`)
	})
}

func TestApplyFieldsAdoptsNoFinalizerOfASet(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		s, a := newSetSite(c), c.applier(opts)
		config, held := s.configMap(), s.partOf(s.parent, `metadata: {finalizers: [example.com/ours]}`)
		// The controller used to patch its finalizer by hand, under the name that it still has.
		adopt := reconcile.WithAdopt(manager)
		for range 3 {
			a.requests()
			s.parent = s.get(s.parent)
			a.finishSet(s.heldSet(config))
			_, err := a.ApplyFields(t.Context(), held, adopt)
			require.NoError(t, err)
		}
		assert.Empty(t, a.writes())
		assert.Contains(t, s.get(s.parent).GetFinalizers(), setFinalizer)
	})
}

func TestReleaseFieldsAdoptsNoFinalizerOfASet(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		s, a := newSetSite(c), c.applier(opts)
		a.finishSet(s.heldSet(s.manifest("ClusterRole", "")))
		s.deleteParent(metav1.DeletePropagationBackground)
		_, err := a.ReleaseFields(t.Context(), s.parent, reconcile.WithAdopt(manager))
		require.NoError(t, err)
		require.NotNil(t, s.get(s.parent), "the parent went before its set was torn down")
	})
}

func TestReleaseFieldsLeavesAFinalizerThatAnotherManagerHasAppliedToo(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		a, live, other := c.applier(opts), c.create(c.manifest("Scaler", ""), "user"), reconcile.WithFieldManager("other")
		held := c.partOf(live, `metadata: {finalizers: [example.com/ours]}`)
		a.setsFields(reconcile.Updated, held, other)
		a.setsFields(reconcile.Updated, with(held, "ours", "metadata", "labels", "team"))
		a.releases(reconcile.Updated, held)
		c.wants(live, `metadata: {finalizers: [example.com/ours]}`)
		a.releases(reconcile.Updated, held, other)
		c.wants(live, `metadata: {finalizers: null}`)
	})
}

// A caller who is used to controllerutil.AddFinalizer appends to the list that the object has.
func TestReleaseFieldsLeavesFinalizersThatOthersHadAddedBefore(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		s, a := newSetSite(c), c.applier(opts)
		s.hold(s.parent)
		a.finishSet(s.heldSet(s.configMap()))
		held := s.partOf(s.parent, "")
		held.SetFinalizers(append(s.get(s.parent).GetFinalizers(), "example.com/ours"))
		a.setsFields(reconcile.Updated, held)

		a.releases(reconcile.Updated, held)
		require.ElementsMatch(t, words("other.example/hold", setFinalizer), s.get(s.parent).GetFinalizers())
	})
}

package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

func TestOurFinalizerGoesThoughOthersCameToOwnIt(t *testing.T) {
	const both = `metadata: {finalizers: [example.com/theirs, example.com/ours]}`
	test := func(t *testing.T, c *cluster, opts reconcile.Options) {
		// Each of these returns with our finalizer on the object, and another manager that owns it.
		coOwners := map[string]func(live, held *unstructured.Unstructured){
			"a restore": func(live, held *unstructured.Unstructured) {
				c.applier(opts).setsFields(reconcile.Updated, held)
				saved := c.get(live)
				c.patch(live, "user", `metadata: {finalizers: null}`)
				c.delete(live)
				// kubectl get -o yaml leaves out managedFields.
				saved.SetManagedFields(nil)
				saved.SetResourceVersion("")
				c.create(saved, "kubectl-create")
			},
			"a hand-written update": func(live, _ *unstructured.Unstructured) { c.patch(live, "manager", both) },
			"an apply": func(live, held *unstructured.Unstructured) {
				c.applier(opts).setsFields(reconcile.Updated, held)
				c.applier(opts).must(reconcile.Updated, c.partOf(live, both), reconcile.WithFieldManager("kubectl"))
			},
		}
		for name, comeToOwn := range coOwners {
			for _, isReleased := range []bool{true, false} {
				live := c.create(c.manifest("ConfigMap", `metadata: {finalizers: [example.com/theirs]}`), "other")
				held := c.partOf(live, `metadata: {finalizers: [example.com/ours]}`)
				comeToOwn(live, held)
				a := c.applier(opts)
				_, err := a.ApplyFields(t.Context(), held)
				require.NoError(t, err)
				c.delete(live)

				if isReleased {
					a.releases(reconcile.Updated, c.get(live))
					a.releases(reconcile.Unchanged, c.get(live))
				} else {
					a.setsFields(reconcile.Skipped, c.partOf(live, ""))
				}
				assert.Equal(t, words("example.com/theirs"), c.get(live).GetFinalizers(), name)
			}
		}
	}
	withAndWithoutSSA(t, test)
	t.Run("without managedFields", func(t *testing.T) {
		c := onRealWithoutSSA(t)
		a, live := c.applier(reconcile.Options{}), c.create(c.manifest("ConfigMap", both), "manager")
		a.setsFields(reconcile.Updated, c.partOf(live, `metadata: {finalizers: [example.com/ours]}`))
		a.releases(reconcile.Updated, live)
		c.wants(live, `metadata: {finalizers: [example.com/theirs]}`)
	})
}

func TestARestoredObjectGoesWithOurLastFinalizer(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		const ours = `metadata: {finalizers: [example.com/ours]}`
		opts.Conflicts.Default = reconcile.Fail
		a, live := c.applier(opts), c.create(c.manifest("Scaler", ours), "kubectl-create")
		a.setsFields(reconcile.Updated, c.partOf(live, ours))
		c.delete(live)
		a.releases(reconcile.Updated, live)
		assert.Nil(t, c.get(live))
	})
}

func TestReleaseFieldsCannotTellItsFinalizerInACopiedAndRestoredList(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		const both = `metadata: {finalizers: [example.com/theirs, example.com/ours]}`
		a, live := c.applier(opts), c.create(c.manifest("Scaler", both), "kubectl-create")
		a.setsFields(reconcile.Updated, c.partOf(live, both))
		result, err := a.ReleaseFields(t.Context(), live)
		require.NoError(t, err)
		require.Len(t, result.Warnings, 1)
		require.Regexp(t, `metadata.finalizers.* not removed.* by hand`, result.Warnings[0])
		c.wants(live, both)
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

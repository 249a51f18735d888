package fields

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestOurFinalizerGoesThoughOthersCameToOwnIt(t *testing.T) {
	const both = `metadata: {finalizers: [example.com/theirs, example.com/ours]}`
	test := func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		// Each of these returns with our finalizer on the object, and another manager that owns it.
		coOwners := map[string]func(live, held *unstructured.Unstructured){
			"a restore": func(live, held *unstructured.Unstructured) {
				c.Applier(opts).SetsFields(reconcile.Updated, held)
				saved := c.Get(live)
				c.Patch(live, "user", `metadata: {finalizers: null}`)
				c.Delete(live)
				// kubectl get -o yaml leaves out managedFields.
				saved.SetManagedFields(nil)
				saved.SetResourceVersion("")
				c.Create(saved, "kubectl-create")
			},
			"a hand-written update": func(live, _ *unstructured.Unstructured) { c.Patch(live, "manager", both) },
			"an apply": func(live, held *unstructured.Unstructured) {
				c.Applier(opts).SetsFields(reconcile.Updated, held)
				c.Applier(opts).Must(reconcile.Updated, c.PartOf(live, both), reconcile.WithFieldManager("kubectl"))
			},
		}
		for name, comeToOwn := range coOwners {
			for _, isReleased := range []bool{true, false} {
				live := c.Create(c.Manifest("ConfigMap", `metadata: {finalizers: [example.com/theirs]}`), "other")
				held := c.PartOf(live, `metadata: {finalizers: [example.com/ours]}`)
				comeToOwn(live, held)
				a := c.Applier(opts)
				_, err := a.ApplyFields(t.Context(), held)
				require.NoError(t, err)
				c.Delete(live)

				if isReleased {
					a.Releases(reconcile.Updated, c.Get(live))
					a.Releases(reconcile.Unchanged, c.Get(live))
				} else {
					a.SetsFields(reconcile.Skipped, c.PartOf(live, ""))
				}
				assert.Equal(t, e2e.Words("example.com/theirs"), c.Get(live).GetFinalizers(), name)
			}
		}
	}
	e2e.WithAndWithoutSSA(t, test)
	t.Run("without managedFields", func(t *testing.T) {
		c := e2e.OnRealWithoutSSA(t)
		a, live := c.Applier(reconcile.Options{}), c.Create(c.Manifest("ConfigMap", both), "manager")
		a.SetsFields(reconcile.Updated, c.PartOf(live, `metadata: {finalizers: [example.com/ours]}`))
		a.Releases(reconcile.Updated, live)
		c.Wants(live, `metadata: {finalizers: [example.com/theirs]}`)
	})
}

func TestARestoredObjectGoesWithOurLastFinalizer(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		const ours = `metadata: {finalizers: [example.com/ours]}`
		opts.Conflicts.Default = reconcile.Fail
		a, live := c.Applier(opts), c.Create(c.Manifest("Scaler", ours), "kubectl-create")
		a.SetsFields(reconcile.Updated, c.PartOf(live, ours))
		c.Delete(live)
		a.Releases(reconcile.Updated, live)
		assert.Nil(t, c.Get(live))
	})
}

func TestReleaseFieldsCannotTellItsFinalizerInACopiedAndRestoredList(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		const both = `metadata: {finalizers: [example.com/theirs, example.com/ours]}`
		a, live := c.Applier(opts), c.Create(c.Manifest("Scaler", both), "kubectl-create")
		a.SetsFields(reconcile.Updated, c.PartOf(live, both))
		result, err := a.ReleaseFields(t.Context(), live)
		require.NoError(t, err)
		require.Len(t, result.Warnings, 1)
		require.Regexp(t, `metadata.finalizers.* not removed.* by hand`, result.Warnings[0])
		c.Wants(live, both)
	})
}

func TestReleaseFieldsLeavesAFinalizerThatAnotherManagerHasAppliedToo(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a, live, other := c.Applier(opts), c.Create(c.Manifest("Scaler", ""), "user"), reconcile.WithFieldManager("other")
		held := c.PartOf(live, `metadata: {finalizers: [example.com/ours]}`)
		a.SetsFields(reconcile.Updated, held, other)
		a.SetsFields(reconcile.Updated, e2e.With(held, "ours", "metadata", "labels", "team"))
		a.Releases(reconcile.Updated, held)
		c.Wants(live, `metadata: {finalizers: [example.com/ours]}`)
		a.Releases(reconcile.Updated, held, other)
		c.Wants(live, `metadata: {finalizers: null}`)
	})
}

// The caller has passed the object's whole list with its own finalizer appended.
func TestACopiedFinalizerOutlastsOurs(t *testing.T) {
	const theirs = `metadata: {finalizers: [example.com/theirs]}`
	const both = `metadata: {finalizers: [example.com/theirs, example.com/ours]}`
	for _, how := range []string{"dropped twice", "dropped then released", "removed by hand"} {
		t.Run(how, func(t *testing.T) {
			e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
				a, live := c.Applier(opts), c.Create(c.Manifest("ConfigMap", theirs), "backup-controller")
				a.SetsFields(reconcile.Updated, c.PartOf(live, both))
				c.Delete(live)
				if how == "removed by hand" {
					c.Patch(live, "admin", theirs)
				} else {
					a.SetsFields(reconcile.Skipped, c.PartOf(live, ""))
				}
				c.Wants(live, theirs)

				var err error
				if how == "dropped twice" {
					_, err = a.ApplyFields(t.Context(), c.PartOf(live, ""))
				} else {
					_, err = a.ReleaseFields(t.Context(), live)
				}
				require.NoError(t, err)
				require.NotNil(t, c.Get(live), "the other controller's finalizer was removed, and the object is gone")
			})
		})
	}
}

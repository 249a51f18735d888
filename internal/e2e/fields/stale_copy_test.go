package fields

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// A stale copy never overwrites or deletes.

func TestAStaleCopyNeverRevertsOurOwnStatus(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, withSubresource *unstructured.Unstructured) {
		for _, stale := range []*unstructured.Unstructured{withSubresource, c.WithoutStatusSubresource()} {
			a := c.Applier(opts)
			stored := a.Reports(reconcile.Updated, c.WithStatus(stale, `address: first`))
			// A later write that leaves the status alone does not make the copy current again.
			a.SetsFields(reconcile.Updated, c.PartOf(stale, `metadata: {labels: {a: "1"}}`))
			for _, status := range []string{`address: second`, `phase: Up`} {
				assert.Positive(t, a.Reports(reconcile.Skipped, c.WithStatus(stale, status)).RequeueAfter)
				a.Reports(reconcile.Skipped, c.WithStatus(stale, status), reconcile.WithFieldManager("second"))
			}
			c.Wants(stale, `status: {address: first, phase: null}`)

			current := &unstructured.Unstructured{}
			require.NoError(t, stored.Into(current))
			a.Reports(reconcile.Updated, e2e.With(current, "Up", "status", "phase"), reconcile.WithFieldManager("second"))
			c.Wants(stale, `status: {address: first, phase: Up}`)
		}
	})
}

func TestANewLeaderReleasesFieldsThatItsCacheLacks(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		live := c.Create(c.Manifest("ConfigMap", `data: {theirs: "1"}`), "user")
		cache := c.Snapshot(live)
		cache.Sync()
		opts.Cache = cache.As(&corev1.ConfigMap{})
		c.Applier(opts).SetsFields(reconcile.Updated, c.PartOf(live, `data: {ours: "1"}`))

		leader := c.Applier(opts)
		leader.Releases(reconcile.Updated, live)
		c.Wants(live, `data: {theirs: "1", ours: null}`)
		cache.Sync()
		leader.Requests()
		leader.Releases(reconcile.Unchanged, live)
		assert.Empty(t, leader.Requests())
	})
}

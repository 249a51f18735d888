package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// A stale copy never overwrites or deletes.

func TestAStaleCopyNeverRevertsOurOwnStatus(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, withSubresource *unstructured.Unstructured) {
		for _, stale := range []*unstructured.Unstructured{withSubresource, c.withoutStatusSubresource()} {
			a := c.applier(opts)
			stored := a.reports(reconcile.Updated, c.withStatus(stale, `address: first`))
			// A later write that leaves the status alone does not make the copy current again.
			a.setsFields(reconcile.Updated, c.partOf(stale, `metadata: {labels: {a: "1"}}`))
			for _, status := range []string{`address: second`, `phase: Up`} {
				assert.Positive(t, a.reports(reconcile.Skipped, c.withStatus(stale, status)).RequeueAfter)
				a.reports(reconcile.Skipped, c.withStatus(stale, status), reconcile.WithFieldManager("second"))
			}
			c.wants(stale, `status: {address: first, phase: null}`)

			current := &unstructured.Unstructured{}
			require.NoError(t, stored.Into(current))
			a.reports(reconcile.Updated, with(current, "Up", "status", "phase"), reconcile.WithFieldManager("second"))
			c.wants(stale, `status: {address: first, phase: Up}`)
		}
	})
}

func TestAStatusIsWrittenAfterOurOwnFinalizers(t *testing.T) {
	forEachStatusWriter(t, func(_ *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		s, a := &setSite{cluster: c, parent: live}, c.applier(opts)
		a.setsFields(reconcile.Updated, c.partOf(live, `metadata: {finalizers: [example.com/ours]}`))
		a.finishSet(s.heldSet(s.configMap()))
		a.reports(reconcile.Updated, c.withStatus(live, `phase: Up`))
	})
}

func TestANewLeaderReleasesFieldsThatItsCacheLacks(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		live := c.create(c.manifest("ConfigMap", `data: {theirs: "1"}`), "user")
		cache := c.snapshot(live)
		cache.sync()
		opts.Cache = cache.as(&corev1.ConfigMap{})
		c.applier(opts).setsFields(reconcile.Updated, c.partOf(live, `data: {ours: "1"}`))

		leader := c.applier(opts)
		leader.releases(reconcile.Updated, live)
		c.wants(live, `data: {theirs: "1", ours: null}`)
		cache.sync()
		leader.requests()
		leader.releases(reconcile.Unchanged, live)
		assert.Empty(t, leader.requests())
	})
}

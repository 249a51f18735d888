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

func TestApplyFieldsSkipsAStaleUnstructuredCopy(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a, stale := c.Applier(opts), c.Create(c.Manifest("ConfigMap", `data: {config: old}`), "user")
		current := c.Patch(stale, "user", `data: {config: new}`)
		a.SetsFields(reconcile.Skipped, e2e.With(stale, "daily", "metadata", "labels", "backup"))
		a.SetsFields(reconcile.Updated, e2e.With(current, "daily", "metadata", "labels", "backup"))
		c.Wants(current, `{data: {config: new}, metadata: {labels: {backup: daily}}}`)
	})
}

func TestAStatusFromACopyThatIsNewerThanTheCacheIsWritten(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.Snapshot(live)
		opts.Cache = cache.As(live)
		a := c.Applier(opts)
		cache.Sync()
		a.Reports(reconcile.Updated, c.WithStatus(live, `phase: Up`))
		cache.Sync()

		// The reconciler writes through its own client, and passes what that write returned.
		returned := c.Patch(live, "manager", `status: {phase: Working}`, "status")
		a.Reports(reconcile.Updated, c.WithStatus(returned, `phase: Up`))
		c.Wants(live, `status: {phase: Up}`)
	})
}

func TestAStatusFromACopyThatIsOlderThanTheCacheCostsNoReadAtRest(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		c.Applier(opts).Reports(reconcile.Updated, c.WithStatus(live, `phase: Up`))
		read, cache := c.Get(live), c.Snapshot(live)
		c.Patch(live, "user", `metadata: {annotations: {poke: "1"}}`)
		opts.Cache = cache.As(live)
		cache.Sync()
		a := c.Applier(opts)
		a.Reports(reconcile.Unchanged, read)
		require.Empty(t, a.Requests())
	})
}

package fields

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// ApplyFields and ReleaseFields lose nothing of the object's owner.

func TestApplyFieldsRefusesSomeonesAtomicList(t *testing.T) {
	test := func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, owner string) {
		live := c.Create(c.Manifest("ServiceAccount", `imagePullSecrets: [{name: theirs}]`), "user")
		ours := c.PartOf(live, `imagePullSecrets: [{name: ours}]`)
		// With their item copied in, the loss would come with ReleaseFields.
		for _, partial := range []*unstructured.Unstructured{ours, c.PartOf(live, `imagePullSecrets: [{name: theirs}, {name: ours}]`)} {
			_, err := c.Applier(opts).ApplyFields(t.Context(), partial)
			var conflict *reconcile.ConflictError
			require.ErrorAs(t, err, &conflict)
			assert.Equal(t, []reconcile.Conflict{{Path: "imagePullSecrets", Manager: owner}}, conflict.Conflicts)
			require.ErrorContains(t, err, "ByManager")
			require.Equal(t, live, c.Get(live))
		}

		opts.Conflicts.ByManager = map[string]reconcile.OnConflict{owner: reconcile.Yield}
		c.Applier(opts).SetsFields(reconcile.Unchanged, ours)
		opts.Conflicts.ByManager[owner] = reconcile.Force
		c.Applier(opts).SetsFields(reconcile.Updated, ours)
		c.Wants(live, `imagePullSecrets: [{name: ours}]`)
	}
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) { test(t, c, opts, "user") })
	t.Run("without managedFields", func(t *testing.T) { test(t, e2e.OnRealWithoutSSA(t), reconcile.Options{}, "unknown") })
}

func TestApplyFieldsKeepsAnAtomicListOfItsOwn(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a, live := c.Applier(opts), c.Create(c.Manifest("ServiceAccount", `metadata: {labels: {a: "1"}}`), "user")
		a.SetsFields(reconcile.Updated, c.PartOf(live, `imagePullSecrets: [{name: one}]`))
		ours := c.PartOf(live, `imagePullSecrets: [{name: two}]`)
		assert.Empty(t, a.SetsFields(reconcile.Updated, ours).Warnings)

		c.Patch(live, "user", `[{op: add, path: /imagePullSecrets/-, value: {name: theirs}}]`)
		_, err := a.ApplyFields(t.Context(), ours)
		require.ErrorAs(t, err, new(*reconcile.ConflictError))
		_, err = a.ReleaseFields(t.Context(), live)
		require.NoError(t, err)
		c.Wants(live, `imagePullSecrets: [{name: two}, {name: theirs}]`)
	})
}

func TestApplyFieldsAdoptsOnlyTheFieldsThatItStates(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		const app = `name: app, image: stored, resources: {limits: {cpu: "1"}}`
		adopt := reconcile.WithAdopt("old")
		live := c.Create(c.Manifest("Deployment", `{
			metadata: {finalizers: [example.com/ours, example.com/second], labels: {stated: "1", stored: "1"}},
			pod: {containers: [{`+app+`, env: [{name: STATED, value: "1"}]}, {name: sidecar, image: "s:1"}]}}`), "old")
		partial := c.PartOf(live, `{
			metadata: {finalizers: [example.com/ours], labels: {stated: "1"}},
			spec: {template: {spec: {containers: [{name: app, env: [{name: STATED, value: "1"}]}, {name: sidecar, image: "s:1"}]}}}}`)

		assert.Empty(t, c.Applier(opts).SetsFields(reconcile.Updated, partial, adopt).Changes)
		assert.Equal(t, live.Object["spec"], c.Get(live).Object["spec"])
		c.Applier(opts).SetsFields(reconcile.Unchanged, partial, adopt)

		c.Applier(opts).Releases(reconcile.Updated, live)
		c.Wants(live, `{
			metadata: {finalizers: [example.com/second], labels: {stated: null, stored: "1"}},
			spec: {template: {spec: {containers: [{`+app+`, env: null}]}}}}`)
	})
}

func TestReleaseFieldsAdoptsOnlyFinalizers(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a, adopt := c.Applier(opts), reconcile.WithAdopt("old")
		live := c.Create(c.Manifest("ConfigMap", `{metadata: {finalizers: [example.com/one, example.com/two]}, data: {stored: "1"}}`), "old")
		c.Patch(live, "other", `[{op: add, path: /metadata/finalizers/-, value: example.com/theirs}]`)
		c.Delete(live)

		a.Releases(reconcile.Updated, c.PartOf(live, `metadata: {finalizers: [example.com/one]}`), adopt)
		c.Wants(live, `{metadata: {finalizers: [example.com/two, example.com/theirs]}, data: {stored: "1"}}`)
		a.Releases(reconcile.Updated, c.Get(live), adopt)
		c.Wants(live, `{metadata: {finalizers: [example.com/theirs]}, data: {stored: "1"}}`)
	})
}

func TestAnEmptyValueDoesNotWipeSomeonesAtomicOne(t *testing.T) {
	for name, tc := range map[string]struct{ kind, theirs, ours string }{
		"list": {"ServiceAccount", `imagePullSecrets: [{name: theirs}]`, `imagePullSecrets: []`},
		"map":  {"Service", `spec: {selector: {app: web}, ports: [{port: 80}]}`, `spec: {selector: {}}`},
	} {
		t.Run(name, func(t *testing.T) {
			e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
				a, live := c.Applier(opts), c.Create(c.Manifest(tc.kind, tc.theirs), "user")
				_, err := a.ApplyFields(t.Context(), c.PartOf(live, tc.ours))
				require.ErrorAs(t, err, new(*reconcile.ConflictError))
				c.Wants(live, tc.theirs)
			})
		})
	}
}

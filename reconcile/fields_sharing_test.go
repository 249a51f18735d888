package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// ApplyFields and ReleaseFields lose nothing of the object's owner.

func TestApplyFieldsRefusesSomeonesAtomicList(t *testing.T) {
	test := func(t *testing.T, c *cluster, opts reconcile.Options, owner string) {
		live := c.create(c.manifest("ServiceAccount", `imagePullSecrets: [{name: theirs}]`), "user")
		ours := c.partOf(live, `imagePullSecrets: [{name: ours}]`)
		// With their item copied in, the loss would come with ReleaseFields.
		for _, partial := range []*unstructured.Unstructured{ours, c.partOf(live, `imagePullSecrets: [{name: theirs}, {name: ours}]`)} {
			_, err := c.applier(opts).ApplyFields(t.Context(), partial)
			var conflict *reconcile.ConflictError
			require.ErrorAs(t, err, &conflict)
			assert.Equal(t, []reconcile.Conflict{{Path: "imagePullSecrets", Manager: owner}}, conflict.Conflicts)
			require.ErrorContains(t, err, "ByManager")
			require.Equal(t, live, c.get(live))
		}

		opts.Conflicts.ByManager = map[string]reconcile.OnConflict{owner: reconcile.Yield}
		c.applier(opts).setsFields(reconcile.Unchanged, ours)
		opts.Conflicts.ByManager[owner] = reconcile.Force
		c.applier(opts).setsFields(reconcile.Updated, ours)
		c.wants(live, `imagePullSecrets: [{name: ours}]`)
	}
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) { test(t, c, opts, "user") })
	t.Run("without managedFields", func(t *testing.T) { test(t, onRealWithoutSSA(t), reconcile.Options{}, "unknown") })
}

func TestApplyFieldsKeepsAnAtomicListOfItsOwn(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		a, live := c.applier(opts), c.create(c.manifest("ServiceAccount", `metadata: {labels: {a: "1"}}`), "user")
		a.setsFields(reconcile.Updated, c.partOf(live, `imagePullSecrets: [{name: one}]`))
		ours := c.partOf(live, `imagePullSecrets: [{name: two}]`)
		assert.Empty(t, a.setsFields(reconcile.Updated, ours).Warnings)

		c.patch(live, "user", `[{op: add, path: /imagePullSecrets/-, value: {name: theirs}}]`)
		_, err := a.ApplyFields(t.Context(), ours)
		require.ErrorAs(t, err, new(*reconcile.ConflictError))
		_, err = a.ReleaseFields(t.Context(), live)
		require.NoError(t, err)
		c.wants(live, `imagePullSecrets: [{name: two}, {name: theirs}]`)
	})
}

func TestApplyFieldsAdoptsOnlyTheFieldsThatItStates(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		const app = `name: app, image: stored, resources: {limits: {cpu: "1"}}`
		adopt := reconcile.WithAdopt("old")
		live := c.create(c.manifest("Deployment", `{
			metadata: {finalizers: [example.com/ours, example.com/second], labels: {stated: "1", stored: "1"}},
			pod: {containers: [{`+app+`, env: [{name: STATED, value: "1"}]}, {name: sidecar, image: "s:1"}]}}`), "old")
		partial := c.partOf(live, `{
			metadata: {finalizers: [example.com/ours], labels: {stated: "1"}},
			spec: {template: {spec: {containers: [{name: app, env: [{name: STATED, value: "1"}]}, {name: sidecar, image: "s:1"}]}}}}`)

		assert.Empty(t, c.applier(opts).setsFields(reconcile.Updated, partial, adopt).Changes)
		assert.Equal(t, live.Object["spec"], c.get(live).Object["spec"])
		c.applier(opts).setsFields(reconcile.Unchanged, partial, adopt)

		c.applier(opts).releases(reconcile.Updated, live)
		c.wants(live, `{
			metadata: {finalizers: [example.com/second], labels: {stated: null, stored: "1"}},
			spec: {template: {spec: {containers: [{`+app+`, env: null}]}}}}`)
	})
}

func TestReleaseFieldsAdoptsOnlyFinalizers(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		a, adopt := c.applier(opts), reconcile.WithAdopt("old")
		live := c.create(c.manifest("ConfigMap", `{metadata: {finalizers: [example.com/one, example.com/two]}, data: {stored: "1"}}`), "old")
		c.patch(live, "other", `[{op: add, path: /metadata/finalizers/-, value: example.com/theirs}]`)
		c.delete(live)

		a.releases(reconcile.Updated, c.partOf(live, `metadata: {finalizers: [example.com/one]}`), adopt)
		c.wants(live, `{metadata: {finalizers: [example.com/two, example.com/theirs]}, data: {stored: "1"}}`)
		a.releases(reconcile.Updated, c.get(live), adopt)
		c.wants(live, `{metadata: {finalizers: [example.com/theirs]}, data: {stored: "1"}}`)
	})
}

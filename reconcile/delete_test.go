package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

func (a *applier) deletes(action reconcile.Action, obj reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.t.Helper()
	result, err := a.Delete(a.t.Context(), obj, opts...)
	require.NoError(a.t, err)
	require.Equal(a.t, action, result.Action)
	return result
}

func (c *cluster) owner() *unstructured.Unstructured {
	return c.create(c.manifest("Scaler", `{}`), "user")
}

func TestDelete(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		a, job := c.applier(reconcile.Options{}), c.manifest("Job", `{}`)
		a.deletes(reconcile.Unchanged, job)
		first := a.must(reconcile.Created, job).Object
		a.deletes(reconcile.Skipped, annotated(job, "disable-reconciliation", "true"))
		assert.Zero(t, a.deletes(reconcile.Deleted, job).RequeueAfter)
		require.Nil(t, c.get(job), "a Job's default deletion would leave it with an orphan finalizer")

		a.must(reconcile.Created, job)
		a.deletes(reconcile.Skipped, first)
		require.NotNil(t, c.get(job), "it is not the object that was passed")
	})
}

func TestDeleteInTheForeground(t *testing.T) {
	c := onReal(t)
	a, job := c.applier(reconcile.Options{}), annotated(c.manifest("Job", `{}`), "deletion-strategy", "foreground")
	a.must(reconcile.Created, job)
	assert.Positive(t, a.deletes(reconcile.Deleted, job).RequeueAfter)
	c.wants(job, `metadata: {finalizers: [foregroundDeletion]}`)
	a.requests()
	assert.Positive(t, a.deletes(reconcile.Skipped, job).RequeueAfter)
	assert.Empty(t, a.writes())
}

func TestDeleteDoesNotBelieveTheCache(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, c *cluster, m cachedConfigMap) {
		m.deletes(reconcile.Deleted, m.a)
		assert.Nil(t, c.get(m.a))
	})
}

func TestWithOwner(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, owner, other := c.applier(s.options(reconcile.Options{})), c.owner(), c.owner()
		child := s.mark(c.manifest("ConfigMap", `data: {a: "1"}`))
		c.create(c.edit(child, `{}`), "someone")
		_, err := a.Delete(t.Context(), child, reconcile.WithOwner(owner))
		require.ErrorIs(t, err, reconcile.ErrNotControlled)

		result := a.must(reconcile.Updated, child, reconcile.WithOwner(owner), reconcile.WithAdopt())
		live := result.Object
		assert.True(t, metav1.IsControlledBy(live, owner))
		a.must(reconcile.Unchanged, child, reconcile.WithOwner(owner))

		assert.False(t, reconcile.IsTerminal(a.refuses(child, words("controlled by", owner.GetName()), reconcile.WithOwner(other))))
		_, err = a.Delete(t.Context(), live, reconcile.WithOwner(other))
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		require.Equal(t, live, c.get(child))
		a.deletes(reconcile.Deleted, child, reconcile.WithOwner(owner))
	})
}

func TestOwnersThatKubernetesForbids(t *testing.T) {
	c := onFake(t)
	a, owner, child := c.applier(reconcile.Options{}), c.owner(), c.manifest("ConfigMap", `{}`)
	for want, pair := range map[string][2]*unstructured.Unstructured{
		"no uid":         {child, c.manifest("Scaler", `{}`)},
		"cluster-scoped": {c.manifest("ClusterRole", `{}`), owner},
		"in another":     {with(child, "default", "metadata", "namespace"), owner},
		"itself":         {owner, owner},
		"already names":  {c.manifest("ConfigMap", `metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: "1", controller: true}]}`), owner},
	} {
		assert.True(t, reconcile.IsTerminal(a.refuses(pair[0], words(want), reconcile.WithOwner(pair[1]))), want)
	}
	assert.Empty(t, a.requests())
}

func TestOrphanLeavesTheObject(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		a, owner, theirs := c.applier(s.options(reconcile.Options{})), c.owner(), c.owner()
		for _, opts := range [][]reconcile.Option{{reconcile.WithOwner(owner)}, nil} {
			child := s.mark(annotated(c.manifest("ConfigMap", `data: {a: "1"}`), "deletion-strategy", "orphan"))
			a.must(reconcile.Created, annotated(child, "deletion-strategy", ""), reconcile.WithOwner(owner))
			c.patch(child, "someone", `[{op: add, path: /metadata/ownerReferences/-, value: {apiVersion: scenarios.example/v1, kind: Scaler, name: `+
				theirs.GetName()+`, uid: "`+string(theirs.GetUID())+`"}}]`)

			a.deletes(reconcile.Updated, child, opts...)
			c.wants(child, `{metadata: {ownerReferences: [{name: `+theirs.GetName()+`}]}, data: {a: "1"}}`)
			a.deletes(reconcile.Unchanged, child, opts...)
			// The record no longer has the reference, or this would have to write it anew.
			a.must(reconcile.Unchanged, child)
		}
	})
}

func TestATerminatingObjectLosesOurDroppedFinalizer(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a := c.applier(s.options(reconcile.Options{}))
		desired := c.manifest("ConfigMap", `{metadata: {finalizers: [scenarios.example/ours, scenarios.example/still]}, data: {a: "1"}}`)
		a.must(reconcile.Created, s.mark(desired))
		c.patch(desired, "someone", `[{op: add, path: /metadata/finalizers/-, value: scenarios.example/theirs}]`)
		c.delete(desired)

		result := a.must(reconcile.Skipped, s.mark(c.edit(desired, `{metadata: {finalizers: [scenarios.example/still, scenarios.example/new]}, data: {a: "2"}}`)))
		assert.Positive(t, result.RequeueAfter)
		c.wants(desired, `{metadata: {finalizers: [scenarios.example/still, scenarios.example/theirs]}, data: {a: "1"}}`)

		c.patch(desired, "someone", `metadata: {finalizers: [scenarios.example/still]}`)
		a.must(reconcile.Skipped, s.mark(c.edit(desired, `{}`)))
		assert.Nil(t, c.get(desired))
	})
}

package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestDelete(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		a, job := c.Applier(reconcile.Options{}), c.Manifest("Job", `{}`)
		a.Deletes(reconcile.Unchanged, job)
		first := a.Must(reconcile.Created, job).Object
		a.Deletes(reconcile.Skipped, e2e.Annotated(job, "disable-reconciliation", "true"))
		assert.Zero(t, a.Deletes(reconcile.Deleted, job).RequeueAfter)
		require.Nil(t, c.Get(job), "a Job's default deletion would leave it with an orphan finalizer")

		a.Must(reconcile.Created, job)
		a.Deletes(reconcile.Skipped, first)
		require.NotNil(t, c.Get(job), "it is not the object that was passed")
	})
}

func TestDeleteInTheForeground(t *testing.T) {
	c := e2e.OnReal(t)
	a, job := c.Applier(reconcile.Options{}), e2e.Annotated(c.Manifest("Job", `{}`), "deletion-strategy", "foreground")
	a.Must(reconcile.Created, job)
	assert.Positive(t, a.Deletes(reconcile.Deleted, job).RequeueAfter)
	c.Wants(job, `metadata: {finalizers: [foregroundDeletion]}`)
	a.Requests()
	assert.Positive(t, a.Deletes(reconcile.Skipped, job).RequeueAfter)
	assert.Empty(t, a.Writes())
}

func TestDeleteDoesNotBelieveTheCache(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, c *e2e.Cluster, m cachedConfigMap) {
		m.Deletes(reconcile.Deleted, m.a)
		assert.Nil(t, c.Get(m.a))
	})
}

func TestWithOwner(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner, other := c.Applier(s.Options(reconcile.Options{})), c.Owner(), c.Owner()
		child := s.Mark(c.Manifest("ConfigMap", `data: {a: "1"}`))
		c.Create(c.Edit(child, `{}`), "someone")
		_, err := a.Delete(t.Context(), child, reconcile.WithOwner(owner))
		require.ErrorIs(t, err, reconcile.ErrNotControlled)

		result := a.Must(reconcile.Updated, child, reconcile.WithOwner(owner), reconcile.WithAdopt())
		live := result.Object
		assert.True(t, metav1.IsControlledBy(live, owner))
		a.Must(reconcile.Unchanged, child, reconcile.WithOwner(owner))

		assert.False(t, reconcile.IsTerminal(a.Refuses(child, e2e.Words("controlled by", owner.GetName()), reconcile.WithOwner(other))))
		_, err = a.Delete(t.Context(), live, reconcile.WithOwner(other))
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		require.Equal(t, live, c.Get(child))
		a.Deletes(reconcile.Deleted, child, reconcile.WithOwner(owner))
	})
}

func TestOwnersThatKubernetesForbids(t *testing.T) {
	c := e2e.OnFake(t)
	a, owner, child := c.Applier(reconcile.Options{}), c.Owner(), c.Manifest("ConfigMap", `{}`)
	for want, pair := range map[string][2]*unstructured.Unstructured{
		"no uid":         {child, c.Manifest("Scaler", `{}`)},
		"cluster-scoped": {c.Manifest("ClusterRole", `{}`), owner},
		"in another":     {e2e.With(child, "default", "metadata", "namespace"), owner},
		"itself":         {owner, owner},
		"already names":  {c.Manifest("ConfigMap", `metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: "1", controller: true}]}`), owner},
	} {
		assert.True(t, reconcile.IsTerminal(a.Refuses(pair[0], e2e.Words(want), reconcile.WithOwner(pair[1]))), want)
	}
	assert.Empty(t, a.Requests())
}

func TestOrphanLeavesTheObject(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner, theirs := c.Applier(s.Options(reconcile.Options{})), c.Owner(), c.Owner()
		for _, opts := range [][]reconcile.Option{{reconcile.WithOwner(owner)}, nil} {
			child := s.Mark(e2e.Annotated(c.Manifest("ConfigMap", `data: {a: "1"}`), "deletion-strategy", "orphan"))
			a.Must(reconcile.Created, e2e.Annotated(child, "deletion-strategy", ""), reconcile.WithOwner(owner))
			c.Patch(child, "someone", `[{op: add, path: /metadata/ownerReferences/-, value: {apiVersion: scenarios.example/v1, kind: Scaler, name: `+
				theirs.GetName()+`, uid: "`+string(theirs.GetUID())+`"}}]`)

			a.Deletes(reconcile.Updated, child, opts...)
			c.Wants(child, `{metadata: {ownerReferences: [{name: `+theirs.GetName()+`}]}, data: {a: "1"}}`)
			a.Deletes(reconcile.Unchanged, child, opts...)
			// The record no longer has the reference, or this would have to write it anew.
			a.Must(reconcile.Unchanged, child)
		}
	})
}

func TestATerminatingObjectLosesOurDroppedFinalizer(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{}))
		desired := c.Manifest("ConfigMap", `{metadata: {finalizers: [scenarios.example/ours, scenarios.example/still]}, data: {a: "1"}}`)
		a.Must(reconcile.Created, s.Mark(desired))
		c.Patch(desired, "someone", `[{op: add, path: /metadata/finalizers/-, value: scenarios.example/theirs}]`)
		c.Delete(desired)

		result := a.Must(reconcile.Skipped, s.Mark(c.Edit(desired, `{metadata: {finalizers: [scenarios.example/still, scenarios.example/new]}, data: {a: "2"}}`)))
		assert.Positive(t, result.RequeueAfter)
		c.Wants(desired, `{metadata: {finalizers: [scenarios.example/still, scenarios.example/theirs]}, data: {a: "1"}}`)

		c.Patch(desired, "someone", `metadata: {finalizers: [scenarios.example/still]}`)
		a.Must(reconcile.Skipped, s.Mark(c.Edit(desired, `{}`)))
		assert.Nil(t, c.Get(desired))
	})
}

func TestOrphanRemovesAReferenceThatOthersCameToOwn(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner := c.Applier(s.Options(reconcile.Options{})), c.Owner()
		child := s.Mark(c.Manifest("ConfigMap", `data: {a: "1"}`))
		// The operator's earlier code has set the same reference, as SetControllerReference does.
		earlier := c.Edit(child, `data: {a: "1"}`)
		earlier.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
		c.Create(earlier, "manager")
		a.Must(reconcile.Updated, e2e.With(child, "2", "data", "a"), reconcile.WithOwner(owner))

		a.Deletes(reconcile.Updated, e2e.Annotated(child, "deletion-strategy", "orphan"))
		assert.Empty(t, c.Get(child).GetOwnerReferences())
	})
}

func TestAUIDOfItsOwnGoTypeStillGuards(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		a, manifest := c.Applier(reconcile.Options{}), c.Manifest("ConfigMap", `{}`)
		first := c.Create(manifest, "user")
		c.Delete(first)
		c.Create(manifest, "user")
		named := manifest.DeepCopy()
		named.Object["metadata"].(e2e.Object)["uid"] = first.GetUID() // a types.UID
		result, err := a.Delete(t.Context(), named)
		require.NoError(t, err)
		assert.Equal(t, reconcile.Skipped, result.Action)
		assert.NotNil(t, c.Get(manifest))
	})
}

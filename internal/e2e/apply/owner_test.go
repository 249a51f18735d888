package apply

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// referringTo returns a manifest that states an owner reference by itself.
func referringTo(owner, u *unstructured.Unstructured, isController bool) *unstructured.Unstructured {
	ref := metav1.NewControllerRef(owner, owner.GroupVersionKind())
	ref.Controller = &isController
	u = u.DeepCopy()
	u.SetOwnerReferences([]metav1.OwnerReference{*ref})
	return u
}

func deleteAndOrphan(c *e2e.Cluster, u *unstructured.Unstructured) {
	c.T.Helper()
	orphan := metav1.DeletePropagationOrphan
	require.NoError(c.T, c.Endpoint(u).Delete(c.T.Context(), u.GetName(), metav1.DeleteOptions{PropagationPolicy: &orphan}))
}

func TestAUsersObjectWithAChildsNameIsRefused(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner := c.Applier(s.Options(reconcile.Options{})), c.Owner()
		owned := reconcile.WithOwner(owner)
		child := c.Manifest("Secret", `stringData: {ours: "1"}`)
		c.Create(c.Edit(child, `stringData: {theirs: hunter2}`), "kubectl-create")
		label := c.Edit(child, `metadata: {labels: {seen: "yes"}}`)
		_, err := a.ApplyFields(t.Context(), label)
		require.NoError(t, err)
		before := c.Get(child)

		for _, opts := range [][]reconcile.Option{{owned}, {owned, reconcile.WithAdopt("helm")}, {owned, reconcile.WithDryRun()}} {
			err := a.Refuses(s.Mark(child), e2e.Words("WithAdopt()", "kubectl-create"), opts...)
			require.ErrorIs(t, err, reconcile.ErrNotControlled)
			assert.False(t, reconcile.IsTerminal(err))
		}
		_ = a.Refuses(s.Mark(referringTo(owner, child, true)), e2e.Words("WithAdopt()"))
		_, err = a.ApplyFields(t.Context(), label, owned)
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		require.Equal(t, before, c.Get(child))

		result := a.Must(reconcile.Updated, s.Mark(child), owned, reconcile.WithAdopt())
		assert.Empty(t, result.Warnings)
		assert.True(t, metav1.IsControlledBy(result.Object, owner))
		if s != "replace" {
			c.Wants(child, `data: {ours: MQ==, theirs: aHVudGVyMg==}`)
		}
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, s.Mark(child), owned)
		_ = a.Refuses(child, e2e.Words("controlled by"), reconcile.WithOwner(c.Owner()), reconcile.WithAdopt())
	})
}

func TestAnObjectThatIsOursGainsItsOwner(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		owner := c.Owner()
		applyAs := func(name string, opts reconcile.Options) func(*unstructured.Unstructured) {
			return func(u *unstructured.Unstructured) {
				c.Applier(opts).Must(reconcile.Created, s.Mark(u), reconcile.WithFieldManager(name))
			}
		}
		for name, tc := range map[string]struct {
			write func(*unstructured.Unstructured)
			adopt reconcile.Option
		}{
			"we applied it":            {write: applyAs(e2e.Manager, s.Options(reconcile.Options{}))},
			"we created it by hand":    {write: func(u *unstructured.Unstructured) { c.Create(u, e2e.Manager) }},
			"an adopted manager did":   {write: func(u *unstructured.Unstructured) { c.Create(u, "old") }, adopt: reconcile.WithAdopt("old")},
			"the owner controls it":    {write: func(u *unstructured.Unstructured) { c.Create(referringTo(owner, u, true), "old") }},
			"it has a plain reference": {write: func(u *unstructured.Unstructured) { c.Create(referringTo(owner, u, false), "old") }},
			"only our record is left": {write: func(u *unstructured.Unstructured) {
				applyAs(e2e.Manager, reconcile.Options{DisableSSA: true})(u)
				c.Patch(u, "restore", `metadata: {managedFields: [{}]}`)
			}},
		} {
			child := c.Manifest("ConfigMap", `data: {a: "1"}`)
			tc.write(child)
			// The evidence counts even if the cache hides it.
			cache := c.Snapshot(child)
			cache.Transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
			cache.Sync()
			a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(&corev1.ConfigMap{})}))
			result := a.Must(reconcile.Updated, s.Mark(child), reconcile.WithOwner(owner), tc.adopt)
			assert.True(t, metav1.IsControlledBy(result.Object, owner), name)
			assert.Empty(t, result.Warnings, name)
		}
	})
}

func TestOrphanedChildrenStayOrphans(t *testing.T) {
	c := e2e.Connect(t, e2e.ServerWithCollector(t).Config())
	for _, s := range e2e.Strategies {
		for _, finalizers := range []string{"[]", "[scenarios.example/held]"} {
			owner := c.Create(c.Manifest("ConfigMap", `metadata: {finalizers: `+finalizers+`}`), "user")
			child := s.Mark(c.Manifest("ConfigMap", `data: {a: "1"}`))
			a := c.Applier(s.Options(reconcile.Options{}))
			a.Must(reconcile.Created, child, reconcile.WithOwner(owner))
			// The collector orphans only the dependents that it has seen, and it sees them in order.
			canary := c.Create(referringTo(e2e.With(owner, "gone", "metadata", "uid"), c.Manifest("ConfigMap", `{}`), false), "user")
			require.Eventually(t, func() bool { return c.Get(canary) == nil }, e2e.Patience, e2e.Tick)

			// The deletion comes at the last moment: after the call has begun, and before it reads the child.
			a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if strings.HasSuffix(r.URL.Path, "/"+child.GetName()) {
					a.Around = nil
					deleteAndOrphan(c, owner)
					require.Eventually(t, func() bool {
						live := c.Get(owner)
						return live == nil || (finalizers != "[]" && len(live.GetFinalizers()) == 1)
					}, e2e.Patience, e2e.Tick)
				}
				return server.RoundTrip(r)
			}
			a.Requests()
			for _, desired := range []*unstructured.Unstructured{child, referringTo(owner, child, true), referringTo(owner, child, false)} {
				var opts []reconcile.Option
				if desired == child {
					opts = append(opts, reconcile.WithOwner(owner))
				}
				if finalizers == "[]" {
					assert.False(t, reconcile.IsTerminal(a.Refuses(desired, e2e.Words(owner.GetName(), "not in this cluster"), opts...)))
				} else {
					assert.Contains(t, a.Must(reconcile.Skipped, desired, opts...).Reason, "being deleted")
				}
			}
			assert.Empty(t, a.Writes())
			c.Wants(child, `metadata: {ownerReferences: null}`)
		}
	}
}

func TestAnOwnerThatIsBeingDeletedStillHasItsOwnChildrenWritten(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner := c.Applier(s.Options(reconcile.Options{})), c.Create(c.Manifest("Scaler", `metadata: {finalizers: [scenarios.example/held]}`), "user")
		c.Delete(owner)
		cleanUp := c.Manifest("ConfigMap", `data: {a: "1"}`)
		a.Must(reconcile.Created, s.Mark(cleanUp), reconcile.WithOwner(owner))
		a.Must(reconcile.Updated, s.Mark(c.Edit(cleanUp, `data: {a: "2"}`)), reconcile.WithOwner(owner))
	})
}

func TestAnOrphanHasNoReferenceToItsOwner(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner := c.Applier(s.Options(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}})), c.Owner()
		owned := reconcile.WithOwner(owner)
		child := s.Mark(c.Manifest("ConfigMap", `data: {a: "1"}`))
		orphan := e2e.Annotated(child, "deletion-strategy", "orphan")
		const disowned = `metadata: {ownerReferences: null}`

		assert.Empty(t, a.Must(reconcile.Created, orphan, owned).Warnings)
		c.Wants(child, disowned)
		assert.True(t, metav1.IsControlledBy(a.Must(reconcile.Updated, child, owned).Object, owner))
		a.Must(reconcile.Updated, child, owned, reconcile.WithParent(e2e.Annotated(owner, "deletion-strategy", "orphan")))
		c.Wants(child, disowned)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, orphan, owned)

		c.Patch(child, "earlier", e2e.ControllerPatch(owner))
		a.Must(reconcile.Updated, orphan, owned)
		c.Wants(child, disowned)

		c.Patch(child, "earlier", e2e.ControllerPatch(owner))
		a.Must(reconcile.Skipped, e2e.Annotated(orphan, "disable-updates", "true"), owned)
		c.Wants(child, disowned)
	})
}

func TestAnOwnerFromAnotherClusterIsRefused(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, child := c.Applier(s.Options(reconcile.Options{})), s.Mark(c.Manifest("ConfigMap", `{}`))
		elsewhere := e2e.With(c.Owner(), "6f1c0f2e-0000-4000-8000-000000000000", "metadata", "uid")
		for _, owner := range []*unstructured.Unstructured{
			elsewhere, e2e.With(elsewhere, "absent", "metadata", "name"), e2e.With(elsewhere, "elsewhere.example/v1", "apiVersion"),
		} {
			for range 2 {
				assert.False(t, reconcile.IsTerminal(a.Refuses(child, e2e.Words(owner.GetName(), "another cluster"), reconcile.WithOwner(owner))))
			}
		}
		assert.Empty(t, a.Writes())
	})
}

func TestAnOwnerIsReadOnceForAllNewChildren(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner, reads := c.Applier(s.Options(reconcile.Options{})), c.Owner(), 0
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "/"+owner.GetName()) {
				reads++
			}
			return server.RoundTrip(r)
		}
		for range 3 {
			child := c.Manifest("ConfigMap", `data: {a: "1"}`)
			a.Must(reconcile.Created, s.Mark(child), reconcile.WithOwner(owner))
			a.Must(reconcile.Updated, s.Mark(c.Edit(child, `data: {a: "2"}`)), reconcile.WithOwner(owner))
		}
		assert.Equal(t, 1, reads)
	})
}

func TestARoleThatMayNotReadTheOwner(t *testing.T) {
	c := e2e.OnReal(t)
	owned, restricted := reconcile.WithOwner(c.Owner()), *c
	restricted.Config = testenv.Restricted(t, c.Config, c.Namespace, rbacv1.PolicyRule{APIGroups: e2e.Words(""), Resources: e2e.Words("configmaps"), Verbs: e2e.Words("*")})
	for _, s := range e2e.Strategies {
		a, child := restricted.Applier(s.Options(reconcile.Options{})), c.Manifest("ConfigMap", `data: {a: "1"}`)
		assert.Contains(t, fmt.Sprint(a.Must(reconcile.Created, s.Mark(child), owned).Warnings), "allow get")
		child = s.Mark(c.Edit(child, `data: {a: "2"}`))
		assert.Empty(t, a.Must(reconcile.Updated, child, owned).Warnings)

		before := c.Patch(child, "collector", `metadata: {ownerReferences: null}`)
		assert.False(t, reconcile.IsTerminal(a.Refuses(child, e2e.Words("allow get on the owner"), owned)))
		assert.Equal(t, before, c.Get(child))
	}
}

func TestAnOrphanIsNotRecreatedWithoutEvidence(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, owner := c.Applier(s.Options(reconcile.Options{})), c.Owner()
		owned, orphaned := reconcile.WithOwner(owner), reconcile.WithParent(e2e.Annotated(owner, "deletion-strategy", "orphan"))
		child := s.Mark(e2e.Recreatable(c.Manifest("Secret", `{immutable: true, stringData: {password: ours}}`)))
		theirs := c.Create(c.Edit(child, `{immutable: true, stringData: {password: theirs}}`), "kubectl-create")
		_, err := a.Apply(t.Context(), child, owned, orphaned)
		require.ErrorContains(t, err, "nothing shows that it is ours")
		require.Equal(t, theirs, c.Get(child))
		a.Must(reconcile.Recreated, child, owned, orphaned, reconcile.WithAdopt())
		a.Must(reconcile.Recreated, e2e.With(child, "next", "stringData", "password"), owned, orphaned)
	})
}

func TestAFirstOwnerNeedsEvidenceEvenIfItIsNoController(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, first, second := c.Applier(s.Options(reconcile.Options{})), c.Owner(), c.Owner()
		unowned, owned := c.Manifest("Secret", `{}`), c.Manifest("Secret", `{}`)
		c.Create(unowned, "kubectl-create")
		c.Create(referringTo(first, owned, false), "kubectl-create")
		require.ErrorIs(t, a.Refuses(s.Mark(referringTo(second, unowned, false)), e2e.Words("WithAdopt()")), reconcile.ErrNotControlled)
		a.Must(reconcile.Updated, s.Mark(referringTo(second, owned, false)))
	})
}

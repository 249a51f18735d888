package reconcile_test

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

func (c *cluster) deleteAndOrphan(u *unstructured.Unstructured) {
	c.t.Helper()
	orphan := metav1.DeletePropagationOrphan
	require.NoError(c.t, c.endpoint(u).Delete(c.t.Context(), u.GetName(), metav1.DeleteOptions{PropagationPolicy: &orphan}))
}

func TestAUsersObjectWithAChildsNameIsRefused(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, owner := c.applier(s.options(reconcile.Options{})), c.owner()
		owned := reconcile.WithOwner(owner)
		child := c.manifest("Secret", `stringData: {ours: "1"}`)
		c.create(c.edit(child, `stringData: {theirs: hunter2}`), "kubectl-create")
		label := c.edit(child, `metadata: {labels: {seen: "yes"}}`)
		_, err := a.ApplyFields(t.Context(), label)
		require.NoError(t, err)
		before := c.get(child)

		for _, opts := range [][]reconcile.Option{{owned}, {owned, reconcile.WithAdopt("helm")}, {owned, reconcile.WithDryRun()}} {
			err := a.refuses(s.mark(child), words("WithAdopt()", "kubectl-create"), opts...)
			require.ErrorIs(t, err, reconcile.ErrNotControlled)
			assert.False(t, reconcile.IsTerminal(err))
		}
		_ = a.refuses(s.mark(referringTo(owner, child, true)), words("WithAdopt()"))
		_, err = a.ApplyFields(t.Context(), label, owned)
		require.ErrorIs(t, err, reconcile.ErrNotControlled)
		require.Equal(t, before, c.get(child))

		result := a.must(reconcile.Updated, s.mark(child), owned, reconcile.WithAdopt())
		assert.Empty(t, result.Warnings)
		assert.True(t, metav1.IsControlledBy(result.Object, owner))
		if s != "replace" {
			c.wants(child, `data: {ours: MQ==, theirs: aHVudGVyMg==}`)
		}
		c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, s.mark(child), owned)
		_ = a.refuses(child, words("controlled by"), reconcile.WithOwner(c.owner()), reconcile.WithAdopt())
	})
}

func TestAnObjectThatIsOursGainsItsOwner(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		owner := c.owner()
		applyAs := func(name string, opts reconcile.Options) func(*unstructured.Unstructured) {
			return func(u *unstructured.Unstructured) {
				c.applier(opts).must(reconcile.Created, s.mark(u), reconcile.WithFieldManager(name))
			}
		}
		for name, tc := range map[string]struct {
			write func(*unstructured.Unstructured)
			adopt reconcile.Option
		}{
			"we applied it":            {write: applyAs(manager, s.options(reconcile.Options{}))},
			"we created it by hand":    {write: func(u *unstructured.Unstructured) { c.create(u, manager) }},
			"an adopted manager did":   {write: func(u *unstructured.Unstructured) { c.create(u, "old") }, adopt: reconcile.WithAdopt("old")},
			"the owner controls it":    {write: func(u *unstructured.Unstructured) { c.create(referringTo(owner, u, true), "old") }},
			"it has a plain reference": {write: func(u *unstructured.Unstructured) { c.create(referringTo(owner, u, false), "old") }},
			"only our record is left": {write: func(u *unstructured.Unstructured) {
				applyAs(manager, reconcile.Options{DisableSSA: true})(u)
				c.patch(u, "restore", `metadata: {managedFields: [{}]}`)
			}},
		} {
			child := c.manifest("ConfigMap", `data: {a: "1"}`)
			tc.write(child)
			// The evidence counts even if the cache hides it.
			cache := c.snapshot(child)
			cache.transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
			cache.sync()
			a := c.applier(s.options(reconcile.Options{Cache: cache.as(&corev1.ConfigMap{})}))
			result := a.must(reconcile.Updated, s.mark(child), reconcile.WithOwner(owner), tc.adopt)
			assert.True(t, metav1.IsControlledBy(result.Object, owner), name)
			assert.Empty(t, result.Warnings, name)
		}
	})
}

func TestOrphanedChildrenStayOrphans(t *testing.T) {
	server := testenv.Start(t)
	c := connect(t, server.Config())
	server.RunControllers(t, "garbagecollector")
	for _, s := range strategies {
		for _, finalizers := range []string{"[]", "[scenarios.example/held]"} {
			owner := c.create(c.manifest("ConfigMap", `metadata: {finalizers: `+finalizers+`}`), "user")
			child := s.mark(c.manifest("ConfigMap", `data: {a: "1"}`))
			a := c.applier(s.options(reconcile.Options{}))
			a.must(reconcile.Created, child, reconcile.WithOwner(owner))
			// The collector orphans only the dependents that it has seen, and it sees them in order.
			canary := c.create(referringTo(with(owner, "gone", "metadata", "uid"), c.manifest("ConfigMap", `{}`), false), "user")
			require.Eventually(t, func() bool { return c.get(canary) == nil }, patience, tick)

			// The deletion comes at the last moment: after the call has begun, and before it reads the child.
			a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if strings.HasSuffix(r.URL.Path, "/"+child.GetName()) {
					a.around = nil
					c.deleteAndOrphan(owner)
					require.Eventually(t, func() bool {
						live := c.get(owner)
						return live == nil || (finalizers != "[]" && len(live.GetFinalizers()) == 1)
					}, patience, tick)
				}
				return server.RoundTrip(r)
			}
			a.requests()
			for _, desired := range []*unstructured.Unstructured{child, referringTo(owner, child, true), referringTo(owner, child, false)} {
				var opts []reconcile.Option
				if desired == child {
					opts = append(opts, reconcile.WithOwner(owner))
				}
				if finalizers == "[]" {
					assert.False(t, reconcile.IsTerminal(a.refuses(desired, words(owner.GetName(), "not in this cluster"), opts...)))
				} else {
					assert.Contains(t, a.must(reconcile.Skipped, desired, opts...).Reason, "being deleted")
				}
			}
			assert.Empty(t, a.writes())
			c.wants(child, `metadata: {ownerReferences: null}`)
		}
	}
}

func TestAnOwnerThatIsBeingDeletedStillHasItsOwnChildrenWritten(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		a, owner := c.applier(s.options(reconcile.Options{})), c.create(c.manifest("Scaler", `metadata: {finalizers: [scenarios.example/held]}`), "user")
		c.delete(owner)
		cleanUp := c.manifest("ConfigMap", `data: {a: "1"}`)
		a.must(reconcile.Created, s.mark(cleanUp), reconcile.WithOwner(owner))
		a.must(reconcile.Updated, s.mark(c.edit(cleanUp, `data: {a: "2"}`)), reconcile.WithOwner(owner))
	})
}

func TestAnOrphanHasNoReferenceToItsOwner(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, owner := c.applier(s.options(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}})), c.owner()
		owned := reconcile.WithOwner(owner)
		child := s.mark(c.manifest("ConfigMap", `data: {a: "1"}`))
		orphan := annotated(child, "deletion-strategy", "orphan")
		const disowned = `metadata: {ownerReferences: null}`

		assert.Empty(t, a.must(reconcile.Created, orphan, owned).Warnings)
		c.wants(child, disowned)
		assert.True(t, metav1.IsControlledBy(a.must(reconcile.Updated, child, owned).Object, owner))
		a.must(reconcile.Updated, child, owned, reconcile.WithParent(annotated(owner, "deletion-strategy", "orphan")))
		c.wants(child, disowned)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, orphan, owned)

		c.patch(child, "earlier", controllerPatch(owner))
		a.must(reconcile.Updated, orphan, owned)
		c.wants(child, disowned)

		c.patch(child, "earlier", controllerPatch(owner))
		a.must(reconcile.Skipped, annotated(orphan, "disable-updates", "true"), owned)
		c.wants(child, disowned)
	})
}

func TestAnOwnerFromAnotherClusterIsRefused(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, child := c.applier(s.options(reconcile.Options{})), s.mark(c.manifest("ConfigMap", `{}`))
		elsewhere := with(c.owner(), "6f1c0f2e-0000-4000-8000-000000000000", "metadata", "uid")
		for _, owner := range []*unstructured.Unstructured{
			elsewhere, with(elsewhere, "absent", "metadata", "name"), with(elsewhere, "elsewhere.example/v1", "apiVersion"),
		} {
			for range 2 {
				assert.False(t, reconcile.IsTerminal(a.refuses(child, words(owner.GetName(), "another cluster"), reconcile.WithOwner(owner))))
			}
		}
		assert.Empty(t, a.writes())
	})
}

func TestAnOwnerIsReadOnceForAllNewChildren(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a, owner, reads := c.applier(s.options(reconcile.Options{})), c.owner(), 0
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if strings.HasSuffix(r.URL.Path, "/"+owner.GetName()) {
				reads++
			}
			return server.RoundTrip(r)
		}
		for range 3 {
			child := c.manifest("ConfigMap", `data: {a: "1"}`)
			a.must(reconcile.Created, s.mark(child), reconcile.WithOwner(owner))
			a.must(reconcile.Updated, s.mark(c.edit(child, `data: {a: "2"}`)), reconcile.WithOwner(owner))
		}
		assert.Equal(t, 1, reads)
	})
}

func TestARoleThatMayNotReadTheOwner(t *testing.T) {
	c := onReal(t)
	owned, restricted := reconcile.WithOwner(c.owner()), *c
	restricted.cfg = testenv.Restricted(t, c.cfg, c.ns, rbacv1.PolicyRule{APIGroups: words(""), Resources: words("configmaps"), Verbs: words("*")})
	for _, s := range strategies {
		a, child := restricted.applier(s.options(reconcile.Options{})), c.manifest("ConfigMap", `data: {a: "1"}`)
		assert.Contains(t, fmt.Sprint(a.must(reconcile.Created, s.mark(child), owned).Warnings), "allow get")
		child = s.mark(c.edit(child, `data: {a: "2"}`))
		assert.Empty(t, a.must(reconcile.Updated, child, owned).Warnings)

		before := c.patch(child, "collector", `metadata: {ownerReferences: null}`)
		assert.False(t, reconcile.IsTerminal(a.refuses(child, words("allow get on the owner"), owned)))
		assert.Equal(t, before, c.get(child))
	}
}

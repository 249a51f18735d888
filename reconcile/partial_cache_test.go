package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

func TestAnExpressionSeesWhatTheCacheDrops(t *testing.T) {
	for name, transform := range map[string]func(*unstructured.Unstructured){
		"the field":             func(u *unstructured.Unstructured) { delete(u.Object, "binaryData") },
		"and its managedFields": func(u *unstructured.Unstructured) { delete(u.Object, "binaryData"); u.SetManagedFields(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, c *cluster) {
				for _, s := range []strategy{"ssa", "merge"} {
					for _, form := range []reconcile.Object{&corev1.ConfigMap{}, c.manifest("ConfigMap", `{}`)} {
						for _, restarts := range []bool{false, true} {
							desired := annotated(c.manifest("ConfigMap", `data: {a: "1"}`), "replace-when", "has(self.binaryData)")
							cache := c.snapshot(desired)
							cache.transform = transform
							opts := s.options(reconcile.Options{Cache: cache.as(form)})
							a := c.applier(opts)
							a.must(reconcile.Created, desired)
							cache.sync()
							a.requests()
							a.must(reconcile.Unchanged, desired)
							assert.Empty(t, a.requests())

							c.patch(desired, "on-call", `binaryData: {blob: AA==}`)
							if cache.sync(); restarts {
								a = c.applier(opts)
							}
							assert.EqualValues(t, "replace", a.must(reconcile.Updated, desired).Strategy)
							c.wants(desired, `binaryData: null`)
						}
					}
				}
			})
		})
	}
}

func TestAReplaceSeesWhatTheCacheDrops(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		desired := annotated(c.manifest("ConfigMap", `data: {a: "1"}`), "replace", "true")
		cache := c.snapshot(desired)
		cache.transform = func(u *unstructured.Unstructured) { delete(u.Object, "binaryData") }
		for _, restarts := range []bool{false, true} {
			opts := reconcile.Options{Cache: cache.as(&corev1.ConfigMap{})}
			a := c.applier(opts)
			a.createsSoon(desired)
			c.patch(desired, "on-call", `binaryData: {blob: AA==}`)
			if cache.sync(); restarts {
				a = c.applier(opts)
			}
			a.must(reconcile.Updated, desired)
			c.wants(desired, `binaryData: null`)
			cache.sync()
		}
	})
}

func TestASharedKeyIsPrunedLaterBehindACacheWithoutManagedFields(t *testing.T) {
	for _, s := range []strategy{"ssa", "merge"} {
		t.Run(string(s), func(t *testing.T) {
			onBoth(t, func(t *testing.T, c *cluster) {
				for _, restarts := range []bool{false, true} {
					ours := c.manifest("ConfigMap", `data: {a: "1", shared: "1"}`)
					cache := c.snapshot(ours)
					cache.transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
					opts := s.options(reconcile.Options{Cache: cache.as(&corev1.ConfigMap{})})
					a, other := c.applier(opts), c.applier(reconcile.Options{FieldManager: "other"})
					a.must(reconcile.Created, ours)
					other.must(reconcile.Updated, c.edit(ours, `data: {shared: "1", theirs: "1"}`))
					cache.sync()

					ours = c.edit(ours, `data: {a: "2"}`)
					a.must(reconcile.Updated, ours)
					c.wants(ours, `data: {shared: "1"}`)
					cache.sync()
					a.requests()
					a.must(reconcile.Unchanged, ours)
					assert.Empty(t, a.requests())

					other.must(reconcile.Updated, c.edit(ours, `data: {theirs: "1"}`))
					if cache.sync(); restarts {
						a = c.applier(opts)
					}
					a.createsSoon(ours)
					c.wants(ours, `data: {a: "2", shared: null, theirs: "1"}`)
				}
			})
		})
	}
}

func TestAnOverrideSeesWhatTheCacheDrops(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		secret := c.manifest("Secret", `stringData: {password: first}`)
		c.create(secret, "rotator")
		cache := c.snapshot(secret)
		cache.transform = func(u *unstructured.Unstructured) { delete(u.Object, "data") }
		cache.sync()
		desired := annotated(c.edit(secret, `stringData: {password: second}`), "overrides",
			`[{"path": "data.password", "valueExpression": "self.data.password", "condition": "has(self.data)"}]`)
		_, err := c.applier(s.options(reconcile.Options{AllowOverrides: true, Cache: cache.as(&corev1.Secret{})})).Apply(t.Context(), s.mark(desired))
		assert.NoError(t, err)
		c.wants(secret, `data: {password: `+encode("first")+`}`)
	})
}

func TestAnIgnoredValueThatTheCacheDropsStays(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		for _, leave := range []func(...string) reconcile.Option{reconcile.WithIgnore, reconcile.WithSetIfAbsent} {
			secret := c.manifest("Secret", `stringData: {password: first}`)
			cache := c.snapshot(secret)
			cache.transform = func(u *unstructured.Unstructured) { delete(u.Object, "data") }
			a := c.applier(s.options(reconcile.Options{Cache: cache.as(&corev1.Secret{})}))
			a.must(reconcile.Created, s.mark(secret), leave("data.password"))
			cache.sync()
			a.must(reconcile.Updated, s.mark(c.edit(secret, `{metadata: {labels: {a: "1"}}, stringData: {password: second}}`)), leave("data.password"))
			c.wants(secret, `data: {password: `+encode("first")+`}`)
		}
	})
}

package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestAnExpressionSeesWhatTheCacheDrops(t *testing.T) {
	for name, transform := range map[string]func(*unstructured.Unstructured){
		"the field":             func(u *unstructured.Unstructured) { delete(u.Object, "binaryData") },
		"and its managedFields": func(u *unstructured.Unstructured) { delete(u.Object, "binaryData"); u.SetManagedFields(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
				for _, s := range []e2e.Strategy{"ssa", "merge"} {
					for _, form := range []reconcile.Object{&corev1.ConfigMap{}, c.Manifest("ConfigMap", `{}`)} {
						for _, restarts := range []bool{false, true} {
							desired := e2e.Annotated(c.Manifest("ConfigMap", `data: {a: "1"}`), "replace-when", "has(self.binaryData)")
							cache := c.Snapshot(desired)
							cache.Transform = transform
							opts := s.Options(reconcile.Options{Cache: cache.As(form)})
							a := c.Applier(opts)
							a.Must(reconcile.Created, desired)
							cache.Sync()
							a.Requests()
							a.Must(reconcile.Unchanged, desired)
							assert.Empty(t, a.Requests())

							c.Patch(desired, "on-call", `binaryData: {blob: AA==}`)
							if cache.Sync(); restarts {
								a = c.Applier(opts)
							}
							assert.EqualValues(t, "replace", a.Must(reconcile.Updated, desired).Strategy)
							c.Wants(desired, `binaryData: null`)
						}
					}
				}
			})
		})
	}
}

func TestAReplaceSeesWhatTheCacheDrops(t *testing.T) {
	e2e.OnBoth(t, func(_ *testing.T, c *e2e.Cluster) {
		desired := e2e.Annotated(c.Manifest("ConfigMap", `data: {a: "1"}`), "replace", "true")
		cache := c.Snapshot(desired)
		cache.Transform = func(u *unstructured.Unstructured) { delete(u.Object, "binaryData") }
		for _, restarts := range []bool{false, true} {
			opts := reconcile.Options{Cache: cache.As(&corev1.ConfigMap{})}
			a := c.Applier(opts)
			createsSoon(a, desired)
			c.Patch(desired, "on-call", `binaryData: {blob: AA==}`)
			if cache.Sync(); restarts {
				a = c.Applier(opts)
			}
			a.Must(reconcile.Updated, desired)
			c.Wants(desired, `binaryData: null`)
			cache.Sync()
		}
	})
}

func TestASharedKeyIsPrunedLaterBehindACacheWithoutManagedFields(t *testing.T) {
	for _, s := range []e2e.Strategy{"ssa", "merge"} {
		t.Run(string(s), func(t *testing.T) {
			e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
				for _, restarts := range []bool{false, true} {
					ours := c.Manifest("ConfigMap", `data: {a: "1", shared: "1"}`)
					cache := c.Snapshot(ours)
					cache.Transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
					opts := s.Options(reconcile.Options{Cache: cache.As(&corev1.ConfigMap{})})
					a, other := c.Applier(opts), c.Applier(reconcile.Options{FieldManager: "other"})
					a.Must(reconcile.Created, ours)
					other.Must(reconcile.Updated, c.Edit(ours, `data: {shared: "1", theirs: "1"}`))
					cache.Sync()

					ours = c.Edit(ours, `data: {a: "2"}`)
					a.Must(reconcile.Updated, ours)
					c.Wants(ours, `data: {shared: "1"}`)
					cache.Sync()
					a.Requests()
					a.Must(reconcile.Unchanged, ours)
					assert.Empty(t, a.Requests())

					other.Must(reconcile.Updated, c.Edit(ours, `data: {theirs: "1"}`))
					if cache.Sync(); restarts {
						a = c.Applier(opts)
					}
					createsSoon(a, ours)
					c.Wants(ours, `data: {a: "2", shared: null, theirs: "1"}`)
				}
			})
		})
	}
}

func TestAnOverrideSeesWhatTheCacheDrops(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		secret := c.Manifest("Secret", `stringData: {password: first}`)
		c.Create(secret, "rotator")
		cache := c.Snapshot(secret)
		cache.Transform = func(u *unstructured.Unstructured) { delete(u.Object, "data") }
		cache.Sync()
		desired := e2e.Annotated(c.Edit(secret, `stringData: {password: second}`), "overrides",
			`[{"path": "data.password", "valueExpression": "self.data.password", "condition": "has(self.data)"}]`)
		_, err := c.Applier(s.Options(reconcile.Options{AllowOverrides: true, Cache: cache.As(&corev1.Secret{})})).Apply(t.Context(), s.Mark(desired))
		assert.NoError(t, err)
		c.Wants(secret, `data: {password: `+e2e.Encode("first")+`}`)
	})
}

func TestAnIgnoredValueThatTheCacheDropsStays(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, leave := range []func(...string) reconcile.Option{reconcile.WithIgnore, reconcile.WithSetIfAbsent} {
			secret := c.Manifest("Secret", `stringData: {password: first}`)
			cache := c.Snapshot(secret)
			cache.Transform = func(u *unstructured.Unstructured) { delete(u.Object, "data") }
			a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(&corev1.Secret{})}))
			a.Must(reconcile.Created, s.Mark(secret), leave("data.password"))
			cache.Sync()
			a.Must(reconcile.Updated, s.Mark(c.Edit(secret, `{metadata: {labels: {a: "1"}}, stringData: {password: second}}`)), leave("data.password"))
			c.Wants(secret, `data: {password: `+e2e.Encode("first")+`}`)
		}
	})
}

package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/reconcile"
)

// These tests look for a false "unchanged" from the short cuts that spare a call its requests and conversions.

// cacheWithout returns a cache that strips managedFields and some top-level fields.
func (c *cluster) cacheWithout(of *unstructured.Unstructured, fields ...string) *snapshot {
	cache := c.snapshot(of)
	cache.transform = func(u *unstructured.Unstructured) {
		u.SetManagedFields(nil)
		for _, field := range fields {
			delete(u.Object, field)
		}
	}
	cache.sync()
	return cache
}

func TestTheLastFieldsGoBehindACacheWithoutManagedFields(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		settings := c.manifest("ConfigMap", `data: {k: v}`)
		cache := c.cacheWithout(settings)
		opts.Cache = cache.as(&corev1.ConfigMap{})
		a := c.applier(opts)
		a.must(reconcile.Created, settings)
		cache.sync()
		a.must(reconcile.Updated, c.edit(settings, `{}`))
		for _, labels := range []string{`{a: "1", b: "2"}`, `{a: "1"}`} {
			cache.sync()
			a.setsFields(reconcile.Updated, c.partOf(settings, `metadata: {finalizers: [example.com/ours], labels: `+labels+`}`))
		}
		c.wants(settings, `{data: null, metadata: {labels: {a: "1", b: null}}}`)
		c.delete(settings)
		cache.sync()
		a.releases(reconcile.Updated, settings)
		assert.Nil(t, c.get(settings))
	})
}

func TestDriftInWhatTheCacheDropsIsRepaired(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		settings := c.manifest("ConfigMap", `data: {k: v}`)
		cache := c.cacheWithout(settings, "data")
		opts.Cache = cache.as(&corev1.ConfigMap{})
		a := c.applier(opts)
		a.must(reconcile.Created, settings)
		cache.sync()
		a.must(reconcile.Unchanged, settings)
		c.patch(settings, "user", `data: {k: drifted}`)
		cache.sync()
		a.must(reconcile.Updated, settings)
	})
	forEachStatusWriter(t, func(_ *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.snapshot(live)
		cache.transform = func(u *unstructured.Unstructured) { delete(u.Object, "status") }
		opts.Cache = cache.as(c.partOf(live, `{}`))
		a, status := c.applier(opts), c.partOf(live, `status: {phase: Up}`)
		a.reports(reconcile.Updated, status)
		cache.sync()
		a.reports(reconcile.Unchanged, status)
		c.patch(live, "user", `status: {phase: Down}`, "status")
		cache.sync()
		a.reports(reconcile.Updated, status)
	})
}

func TestAValueThatIsNotRememberedCanStillMatter(t *testing.T) {
	c := onReal(t)
	a, keep := c.applier(reconcile.Options{AllowOverrides: true}), reconcile.WithSetIfAbsent("spec.template.spec.priorityClassName")
	web := c.manifest("Deployment", `pod: {priorityClassName: ""}`)
	a.must(reconcile.Created, web, keep)
	a.must(reconcile.Updated, c.edit(web, `pod: {priorityClassName: high}`), keep)

	ignore := reconcile.WithIgnore("data.source")
	settings := annotated(c.manifest("ConfigMap", `data: {source: one}`), "overrides", `[{"path": "self.data.copy", "valueExpression": "desired.data.source"}]`)
	for range 2 {
		_, err := a.Apply(t.Context(), settings, ignore)
		require.NoError(t, err)
	}
	a = c.applier(reconcile.Options{AllowOverrides: true})
	a.must(reconcile.Unchanged, settings, ignore)
	a.must(reconcile.Updated, with(settings, "two", "data", "source"), ignore)
}

// One struct is edited in place between calls, while others write the object and its status, and the
// cache catches up or does not. Whenever it has, "unchanged" must be what a new Applier without a cache finds.
func TestShortCutsAgreeWithAFreshLook(t *testing.T) {
	checkKinds(t, onFake(t), []string{"Deployment"}, func(t *rapid.T, c *cluster, _ string) {
		named := c.manifest("Deployment", `{}`)
		desired := deploymentWithEnv(2)
		desired.Namespace, desired.Name, desired.Labels = c.ns, named.GetName(), map[string]string{}
		s := rapid.SampledFrom(strategies).Draw(t, "strategy")
		directives := reconcile.WithDirectives(map[string]string{"replace": map[bool]string{true: "true"}[s == "replace"]})
		cache := c.snapshot(named)
		if rapid.Bool().Draw(t, "strips managedFields") {
			cache = c.cacheWithout(named)
		}
		a := c.applier(s.options(reconcile.Options{OmitObject: true, Cache: cache.as(&appsv1.Deployment{})}))
		a.must(reconcile.Created, desired, directives)

		value := rapid.SampledFrom([]string{"", "a", "b"})
		container := &desired.Spec.Template.Spec.Containers[0]
		t.Repeat(map[string]func(*rapid.T){
			"edit a label":   func(t *rapid.T) { desired.Labels["tier"] = value.Draw(t, "label") },
			"drop the label": func(*rapid.T) { delete(desired.Labels, "tier") },
			"edit a value":   func(t *rapid.T) { container.Env[0].Value = value.Draw(t, "value") },
			"swap two items": func(*rapid.T) { container.Env[0], container.Env[1] = container.Env[1], container.Env[0] },
			"drift": func(t *rapid.T) {
				c.patch(named, "user", `[{op: add, path: /spec/template/spec/containers/0/env/0/value, value: "`+value.Draw(t, "drift")+`"}]`)
			},
			"write the status": func(t *rapid.T) {
				c.patch(named, "controller", `status: {replicas: `+rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "replicas")+`}`, "status")
			},
			"apply on a stale cache": func(t *rapid.T) {
				_, err := a.Apply(t.Context(), desired, directives)
				require.NoError(t, err)
			},
			"apply": func(t *rapid.T) {
				cache.sync()
				result, err := a.Apply(t.Context(), desired, directives)
				require.NoError(t, err)
				fresh, err := c.applier(s.options(reconcile.Options{})).Plan(t.Context(), desired, directives)
				require.NoError(t, err)
				require.Empty(t, fresh.Changes, "after %s", result)
			},
		})
	})
}

package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// These tests look for a false "unchanged" from the short cuts that spare a call its requests and conversions.

// cacheWithout returns a cache that strips managedFields and some top-level fields.
func cacheWithout(c *e2e.Cluster, of *unstructured.Unstructured, fields ...string) *e2e.Snapshot {
	cache := c.Snapshot(of)
	cache.Transform = func(u *unstructured.Unstructured) {
		u.SetManagedFields(nil)
		for _, field := range fields {
			delete(u.Object, field)
		}
	}
	cache.Sync()
	return cache
}

func TestTheLastFieldsGoBehindACacheWithoutManagedFields(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		settings := c.Manifest("ConfigMap", `data: {k: v}`)
		cache := cacheWithout(c, settings)
		opts.Cache = cache.As(&corev1.ConfigMap{})
		a := c.Applier(opts)
		a.Must(reconcile.Created, settings)
		cache.Sync()
		a.Must(reconcile.Updated, c.Edit(settings, `{}`))
		for _, labels := range []string{`{a: "1", b: "2"}`, `{a: "1"}`} {
			cache.Sync()
			a.SetsFields(reconcile.Updated, c.PartOf(settings, `metadata: {finalizers: [example.com/ours], labels: `+labels+`}`))
		}
		c.Wants(settings, `{data: null, metadata: {labels: {a: "1", b: null}}}`)
		c.Delete(settings)
		cache.Sync()
		a.Releases(reconcile.Updated, settings)
		assert.Nil(t, c.Get(settings))
	})
}

func TestDriftInWhatTheCacheDropsIsRepaired(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		settings := c.Manifest("ConfigMap", `data: {k: v}`)
		cache := cacheWithout(c, settings, "data")
		opts.Cache = cache.As(&corev1.ConfigMap{})
		a := c.Applier(opts)
		a.Must(reconcile.Created, settings)
		cache.Sync()
		a.Must(reconcile.Unchanged, settings)
		c.Patch(settings, "user", `data: {k: drifted}`)
		cache.Sync()
		a.Must(reconcile.Updated, settings)
	})
	e2e.ForEachStatusWriter(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.Snapshot(live)
		cache.Transform = func(u *unstructured.Unstructured) { delete(u.Object, "status") }
		opts.Cache = cache.As(c.PartOf(live, `{}`))
		a, status := c.Applier(opts), c.PartOf(live, `status: {phase: Up}`)
		a.Reports(reconcile.Updated, status)
		cache.Sync()
		a.Reports(reconcile.Unchanged, status)
		c.Patch(live, "user", `status: {phase: Down}`, "status")
		cache.Sync()
		a.Reports(reconcile.Updated, status)
	})
}

func TestAValueThatIsNotRememberedCanStillMatter(t *testing.T) {
	c := e2e.OnReal(t)
	a, keep := c.Applier(reconcile.Options{AllowOverrides: true}), reconcile.WithSetIfAbsent("spec.template.spec.priorityClassName")
	web := c.Manifest("Deployment", `pod: {priorityClassName: ""}`)
	a.Must(reconcile.Created, web, keep)
	a.Must(reconcile.Updated, c.Edit(web, `pod: {priorityClassName: high}`), keep)

	ignore := reconcile.WithIgnore("data.source")
	settings := e2e.Annotated(c.Manifest("ConfigMap", `data: {source: one}`), "overrides", `[{"path": "self.data.copy", "valueExpression": "desired.data.source"}]`)
	for range 2 {
		_, err := a.Apply(t.Context(), settings, ignore)
		require.NoError(t, err)
	}
	a = c.Applier(reconcile.Options{AllowOverrides: true})
	a.Must(reconcile.Unchanged, settings, ignore)
	a.Must(reconcile.Updated, e2e.With(settings, "two", "data", "source"), ignore)
}

// One struct is edited in place between calls, while others write the object and its status, and the
// cache catches up or does not. Whenever it has, "unchanged" must be what a new Applier without a cache finds.
func TestShortCutsAgreeWithAFreshLook(t *testing.T) {
	checkKinds(t, e2e.OnFake(t), []string{"Deployment"}, func(t *rapid.T, c *e2e.Cluster, _ string) {
		named := c.Manifest("Deployment", `container: {
			env: [{name: A, value: "1"}, {name: B, value: "1"}], ports: [{containerPort: 80}], resources: {requests: {cpu: 100m}}}`)
		desired := &appsv1.Deployment{}
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(named.Object, desired))
		desired.TypeMeta, desired.Labels = metav1.TypeMeta{}, map[string]string{}
		s := rapid.SampledFrom(e2e.Strategies).Draw(t, "strategy")
		directives := reconcile.WithDirectives(map[string]string{"replace": map[bool]string{true: "true"}[s == "replace"]})
		cache := c.Snapshot(named)
		if rapid.Bool().Draw(t, "strips managedFields") {
			cache = cacheWithout(c, named)
		}
		a := c.Applier(s.Options(reconcile.Options{OmitObject: true, Cache: cache.As(&appsv1.Deployment{})}))
		a.Must(reconcile.Created, desired, directives)

		value := rapid.SampledFrom([]string{"", "a", "b"})
		container := &desired.Spec.Template.Spec.Containers[0]
		t.Repeat(map[string]func(*rapid.T){
			"edit a label":   func(t *rapid.T) { desired.Labels["tier"] = value.Draw(t, "label") },
			"drop the label": func(*rapid.T) { delete(desired.Labels, "tier") },
			"edit a value":   func(t *rapid.T) { container.Env[0].Value = value.Draw(t, "value") },
			"swap two items": func(*rapid.T) { container.Env[0], container.Env[1] = container.Env[1], container.Env[0] },
			"drift": func(t *rapid.T) {
				c.Patch(named, "user", `[{op: add, path: /spec/template/spec/containers/0/env/0/value, value: "`+value.Draw(t, "drift")+`"}]`)
			},
			"write the status": func(t *rapid.T) {
				c.Patch(named, "controller", `status: {replicas: `+rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "replicas")+`}`, "status")
			},
			"apply on a stale cache": func(t *rapid.T) {
				_, err := a.Apply(t.Context(), desired, directives)
				require.NoError(t, err)
			},
			"apply": func(t *rapid.T) {
				cache.Sync()
				result, err := a.Apply(t.Context(), desired, directives)
				require.NoError(t, err)
				fresh, err := c.Applier(s.Options(reconcile.Options{})).Plan(t.Context(), desired, directives)
				require.NoError(t, err)
				require.Empty(t, fresh.Changes, "after %s", result)
			},
		})
	})
}

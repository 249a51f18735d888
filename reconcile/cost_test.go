package reconcile_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/reconcile"
)

// scaler is a Go type that knows only a part of the Scaler kind.
type scaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              scalerSpec `json:"spec,omitempty"`
}

type scalerSpec struct {
	Budget         int64 `json:"budget"`
	CooldownPeriod int64 `json:"cooldownPeriod,omitempty"`
}

func (s *scaler) DeepCopyObject() runtime.Object {
	out := *s
	out.ObjectMeta = *s.DeepCopy()
	return &out
}

func schemeWithScaler(t *testing.T) *runtime.Scheme {
	s := runtime.NewScheme()
	require.NoError(t, scheme.AddToScheme(s))
	s.AddKnownTypeWithName(schema.GroupVersionKind{Group: "scenarios.example", Version: "v1", Kind: "Scaler"}, &scaler{})
	return s
}

func TestRequestsPerObject(t *testing.T) {
	// The counts are for ssa, merge and replace.
	type counts [3]int
	for form, want := range map[string]struct{ create, same, status, restart, change counts }{
		"none":         {counts{2, 2, 2}, counts{1, 1, 1}, counts{1, 1, 1}, counts{1, 1, 1}, counts{2, 2, 2}},
		"unstructured": {counts{1, 1, 1}, counts{0, 0, 0}, counts{0, 0, 0}, counts{0, 0, 0}, counts{1, 1, 1}},
		// A patch of the containers and a full update both rebuild what a Go type may not show.
		"typed": {counts{1, 1, 1}, counts{0, 0, 0}, counts{0, 0, 0}, counts{0, 0, 0}, counts{1, 2, 2}},
	} {
		t.Run(form, func(t *testing.T) {
			underEach(t, func(t *testing.T, c *cluster, s strategy) {
				column := map[strategy]int{"ssa": 0, "merge": 1, "replace": 2}[s]
				desired := s.mark(c.manifest("Deployment", `container: {env: [{name: EMPTY, value: ""}], resources: {requests: {cpu: 0.5}}}`))
				cache := c.snapshot(desired)
				opts := s.options(reconcile.Options{Cache: map[string]reconcile.Cache{
					"unstructured": cache.as(desired), "typed": cache.as(&appsv1.Deployment{}),
				}[form]})
				a := c.applier(opts)
				costs := func(what string, n counts, action reconcile.Action) {
					t.Helper()
					cache.sync()
					a.must(action, desired)
					assert.Len(t, a.requests(), n[column], what)
				}

				costs("create", want.create, reconcile.Created)
				costs("nothing changed", want.same, reconcile.Unchanged)
				c.patch(desired, "controller", `status: {replicas: 1}`, "status")
				costs("only status changed", want.status, reconcile.Unchanged)
				a = c.applier(opts)
				costs("after a restart", want.restart, reconcile.Unchanged)
				costs("nothing changed since", want.same, reconcile.Unchanged)
				desired = s.mark(c.edit(desired, `container: {image: "web:2", env: [{name: EMPTY, value: ""}], resources: {requests: {cpu: 0.5}}}`))
				costs("change", want.change, reconcile.Updated)
				c.patch(desired, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)
				costs("drift", want.change, reconcile.Updated)
			})
		})
	}
}

func TestAPatchOfFieldsNeedsNoReadPastATypedCache(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		desired := c.manifest("ConfigMap", `data: {a: "1", b: "1"}`)
		cache := c.snapshot(desired)
		a := c.applier(reconcile.Options{DisableSSA: true, Cache: cache.as(&corev1.ConfigMap{})})
		a.must(reconcile.Created, desired)
		cache.sync()
		a.must(reconcile.Updated, c.edit(desired, `data: {a: "2"}`))
		assert.Equal(t, []string{"POST", "PATCH"}, a.requests())
	})
}

func TestAStatusWithoutASubresourceCostsNothing(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		desired := s.mark(c.manifest("Scaler", `spec: {budget: 1}`))
		cache := c.snapshot(desired)
		a := c.applier(s.options(reconcile.Options{Cache: cache.as(desired)}))
		a.must(reconcile.Created, desired)
		c.patch(desired, "controller", `status: {id: "42"}`)
		cache.sync()
		a.requests()
		a.must(reconcile.Unchanged, desired)
		assert.Empty(t, a.requests())
	})
}

func TestDriftIsNeverUnchanged(t *testing.T) {
	const pod = "/spec/template/spec"
	for name, drift := range map[string]struct{ by, patch string }{
		"reordered list":                  {"on-call", `[{op: move, from: ` + pod + `/containers/0/env/1, path: ` + pod + `/containers/0/env/0}]`},
		"item added to an atomic list":    {"on-call", `[{op: add, path: ` + pod + `/containers/0/args/-, value: more}]`},
		"key added to an atomic map":      {manager, `[{op: add, path: ` + pod + `/nodeSelector/more, value: x}]`},
		"field added in an atomic item":   {manager, `[{op: add, path: ` + pod + `/tolerations/0/effect, value: NoSchedule}]`},
		"write under our own name":        {manager, `[{op: replace, path: ` + pod + `/containers/0/image, value: other}]`},
		"value where we hold a zero":      {manager, `[{op: add, path: ` + pod + `/containers/0/env/1/value, value: x}]`},
		"removed pointer to a zero":       {manager, `[{op: remove, path: ` + pod + `/automountServiceAccountToken}]`},
		"write that wipes managed fields": {"on-call", `{metadata: {managedFields: [{}]}, spec: {template: {spec: {nodeSelector: {disk: hdd}}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			underEach(t, func(t *testing.T, c *cluster, s strategy) {
				for _, restart := range []bool{false, true} {
					desired := s.mark(c.manifest("Deployment", `
pod: {nodeSelector: {disk: ssd}, tolerations: [{key: a, operator: Exists}], automountServiceAccountToken: false}
container: {args: [a], env: [{name: A, value: "1"}, {name: B, value: ""}]}`))
					cache := c.snapshot(desired)
					opts := s.options(reconcile.Options{Cache: cache.as(&appsv1.Deployment{})})
					a := c.applier(opts)
					original := a.must(reconcile.Created, desired).Object
					c.patch(desired, drift.by, drift.patch)
					if cache.sync(); restart {
						a = c.applier(opts)
					}
					assert.NotEmpty(t, a.must(reconcile.Updated, desired).Changes)
					assert.Equal(t, original.Object["spec"], c.get(desired).Object["spec"])
				}
			})
		})
	}
}

// cachedConfigMap is an applied ConfigMap behind a typed cache.
type cachedConfigMap struct {
	*applier
	cache *snapshot
	a, b  *unstructured.Unstructured
}

func withCachedConfigMap(t *testing.T, test func(*testing.T, *cluster, cachedConfigMap)) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a := c.manifest("ConfigMap", `data: {key: a, dropped: a}`)
		m := cachedConfigMap{cache: c.snapshot(a), a: s.mark(a), b: s.mark(c.edit(a, `data: {key: b}`))}
		m.applier = c.applier(s.options(reconcile.Options{Cache: m.cache.as(&corev1.ConfigMap{})}))
		m.must(reconcile.Created, m.a)
		m.requests()
		test(t, c, m)
	})
}

func TestACacheThatLagsBehindOurWrites(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, c *cluster, m cachedConfigMap) {
		m.must(reconcile.Unchanged, m.a)
		assert.Equal(t, []string{"GET"}, m.requests(), "the cache has not seen the create")
		m.cache.sync()
		for range 2 {
			m.must(reconcile.Updated, m.b)
			m.must(reconcile.Unchanged, m.b)
			m.must(reconcile.Updated, m.a)
			c.wants(m.a, `data: {key: a, dropped: a}`)
		}
		_, err := m.Delete(t.Context(), m.a)
		require.NoError(t, err)
		m.must(reconcile.Created, m.a)
	})
}

func TestACacheThatShowsADeletedObject(t *testing.T) {
	withCachedConfigMap(t, func(_ *testing.T, c *cluster, m cachedConfigMap) {
		c.patch(m.a, "on-call", `metadata: {finalizers: [scenarios.example/stale]}`)
		m.cache.sync()
		c.patch(m.a, "on-call", `metadata: {finalizers: null}`)
		c.delete(m.a)
		m.must(reconcile.Created, m.b)
		c.wants(m.a, `{metadata: {finalizers: null}, data: {key: b, dropped: null}}`)
	})
}

func TestAnObjectThatWasDeletedAndMadeAgain(t *testing.T) {
	withCachedConfigMap(t, func(_ *testing.T, c *cluster, m cachedConfigMap) {
		c.delete(m.a)
		c.create(c.edit(m.a, `data: {key: theirs}`), "on-call")
		m.cache.sync()
		m.must(reconcile.Updated, m.a)
		c.wants(m.a, `data: {key: a}`)
	})
}

func TestCachesThatShowLessThanThereIs(t *testing.T) {
	for name, spoil := range map[string]func(*snapshot){
		"filtered":              func(s *snapshot) { s.shown = nil },
		"failing":               func(s *snapshot) { s.err = errors.New("the informer has not synced") },
		"without managedFields": func(s *snapshot) { s.shown.SetManagedFields(nil) },
		"without annotations":   func(s *snapshot) { s.shown.SetAnnotations(nil) },
		"without finalizers":    func(s *snapshot) { s.shown.SetFinalizers(nil) },
		"without data":          func(s *snapshot) { delete(s.shown.Object, "data") },
		"without a version":     func(s *snapshot) { s.shown.SetResourceVersion("") },
	} {
		t.Run(name, func(t *testing.T) {
			underEach(t, func(_ *testing.T, c *cluster, s strategy) {
				desired := c.manifest("ConfigMap", `data: {key: a, dropped: a, ignored: a}`)
				c.applier(reconcile.Options{DisableSSA: true}).must(reconcile.Created, desired)
				c.patch(desired, "on-call", `metadata: {finalizers: [scenarios.example/theirs]}`)
				cache := c.snapshot(desired)
				a := c.applier(s.options(reconcile.Options{Cache: cache.as(desired)}))
				for _, action := range []reconcile.Action{reconcile.Updated, reconcile.Unchanged} {
					cache.sync()
					spoil(cache)
					a.must(action, s.mark(c.edit(desired, `data: {key: b, ignored: b}`)), reconcile.WithIgnore("data.ignored"))
					c.wants(desired, `{metadata: {finalizers: [scenarios.example/theirs]}, data: {key: b, dropped: null, ignored: a}}`)
				}
			})
		})
	}
}

func TestACacheWithoutManagedFieldsStillSavesRequests(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, _ *cluster, m cachedConfigMap) {
		m.cache.transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
		m.cache.sync()
		m.must(reconcile.Unchanged, m.a)
		assert.Empty(t, m.requests())
	})
}

func TestManagedFieldsThatWereWipedAreClaimedAgain(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, c *cluster, m cachedConfigMap) {
		c.patch(m.a, "on-call", `metadata: {managedFields: [{}]}`)
		m.cache.sync()
		_, err := m.Apply(t.Context(), m.a)
		require.NoError(t, err)
		m.must(reconcile.Updated, m.b)
		c.wants(m.a, `data: {dropped: null}`)
	})
}

func TestAGoTypeThatHidesFields(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		desired := c.manifest("Scaler", `spec: {budget: 0, cooldownPeriod: 300, target: a, fallback: {replicas: 1}}`)
		cache := c.snapshot(desired)
		opts := s.options(reconcile.Options{Scheme: schemeWithScaler(t), Cache: cache.as(&scaler{})})
		a := c.applier(opts)
		a.must(reconcile.Created, s.mark(desired))
		converges := func(patch, text, want string) {
			t.Helper()
			c.patch(desired, "on-call", patch)
			cache.sync()
			a.must(reconcile.Updated, s.mark(c.edit(desired, text)))
			c.wants(desired, want)
		}
		const known = `spec: {budget: 0, cooldownPeriod: 300, target: a}`
		converges(`status: {id: "42"}`, known, `{spec: {fallback: null}, status: {id: "42"}}`)
		converges(`spec: {cooldownPeriod: 0}`, known, `spec: {cooldownPeriod: 300}`)
		converges(`spec: {budget: null}`, known, `spec: {budget: 0}`)
	})
}

func TestReplaceWhenIsJudgedOnEveryCall(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		for _, condition := range []string{`self.?status.id.orValue("") == "42"`, `has(self.status) && now > timestamp("2000-01-01T00:00:00Z")`} {
			desired := annotated(c.manifest("Scaler", `spec: {budget: 1}`), "replace-when", condition)
			for _, kind := range []reconcile.Object{desired, &scaler{}} {
				desired.SetName(freshName())
				cache := c.snapshot(desired)
				a := c.applier(reconcile.Options{Scheme: schemeWithScaler(t), Cache: cache.as(kind)})
				a.must(reconcile.Created, desired)
				c.patch(desired, "on-call", `metadata: {labels: {theirs: "1"}}`)
				cache.sync()
				a.must(reconcile.Unchanged, desired)
				c.patch(desired, "controller", `status: {id: "42"}`)
				cache.sync()
				assert.EqualValues(t, "replace", a.must(reconcile.Updated, desired).Strategy)
				c.wants(desired, `metadata: {labels: null}`)
			}
		}
	})
}

func TestTheCacheIsAskedOnlyForItsKinds(t *testing.T) {
	c := onFake(t)
	secret := c.manifest("Secret", `{}`)
	cache := c.snapshot(secret)
	a := c.applier(reconcile.Options{Cache: cache.as(&corev1.ConfigMap{})})
	a.must(reconcile.Created, secret)
	assert.Equal(t, []string{"GET", "APPLY"}, a.requests())
}

func TestAnIgnoredValueThatChangesCostsNothing(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		secret := s.mark(annotated(c.manifest("Secret", `{}`), "ignore-fields", "data.token"))
		cache := c.snapshot(secret)
		a := c.applier(s.options(reconcile.Options{Cache: cache.as(&corev1.Secret{})}))
		a.must(reconcile.Created, with(secret, freshName(), "stringData", "token"))
		cache.sync()
		a.requests()
		a.must(reconcile.Unchanged, with(secret, freshName(), "stringData", "token"))
		assert.Empty(t, a.requests())
	})
}

func TestACacheThatHidesAListLosesNoItem(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		desired := c.manifest("ConfigMap", `{}`)
		c.create(c.edit(desired, `metadata: {finalizers: [scenarios.example/theirs]}`), "on-call")
		cache := c.snapshot(desired)
		cache.transform = func(u *unstructured.Unstructured) { u.SetFinalizers(nil) }
		cache.sync()
		c.applier(s.options(reconcile.Options{Cache: cache.as(desired)})).
			must(reconcile.Updated, s.mark(c.edit(desired, `metadata: {finalizers: [scenarios.example/ours]}`)))
		assert.Len(t, c.get(desired).GetFinalizers(), 2)
	})
}

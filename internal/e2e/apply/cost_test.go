package apply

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

	"github.com/kconverge/kconverge/internal/e2e"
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
			e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				column := map[e2e.Strategy]int{"ssa": 0, "merge": 1, "replace": 2}[s]
				desired := s.Mark(c.Manifest("Deployment", `container: {env: [{name: EMPTY, value: ""}], resources: {requests: {cpu: 0.5}}}`))
				cache := c.Snapshot(desired)
				opts := s.Options(reconcile.Options{Cache: map[string]reconcile.Cache{
					"unstructured": cache.As(desired), "typed": cache.As(&appsv1.Deployment{}),
				}[form]})
				a := c.Applier(opts)
				costs := func(what string, n counts, action reconcile.Action) {
					t.Helper()
					cache.Sync()
					a.Must(action, desired)
					assert.Len(t, a.Requests(), n[column], what)
				}

				costs("create", want.create, reconcile.Created)
				costs("nothing changed", want.same, reconcile.Unchanged)
				c.Patch(desired, "controller", `status: {replicas: 1}`, "status")
				costs("only status changed", want.status, reconcile.Unchanged)
				a = c.Applier(opts)
				costs("after a restart", want.restart, reconcile.Unchanged)
				costs("nothing changed since", want.same, reconcile.Unchanged)
				desired = s.Mark(c.Edit(desired, `container: {image: "web:2", env: [{name: EMPTY, value: ""}], resources: {requests: {cpu: 0.5}}}`))
				costs("change", want.change, reconcile.Updated)
				c.Patch(desired, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)
				costs("drift", want.change, reconcile.Updated)
			})
		})
	}
}

func TestAPatchOfFieldsNeedsNoReadPastATypedCache(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		desired := c.Manifest("ConfigMap", `data: {a: "1", b: "1"}`)
		cache := c.Snapshot(desired)
		a := c.Applier(reconcile.Options{DisableSSA: true, Cache: cache.As(&corev1.ConfigMap{})})
		a.Must(reconcile.Created, desired)
		cache.Sync()
		a.Must(reconcile.Updated, c.Edit(desired, `data: {a: "2"}`))
		assert.Equal(t, []string{"POST", "PATCH"}, a.Requests())
	})
}

func TestAStatusWithoutASubresourceCostsNothing(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := s.Mark(c.Manifest("Scaler", `spec: {budget: 1}`))
		cache := c.Snapshot(desired)
		a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(desired)}))
		a.Must(reconcile.Created, desired)
		c.Patch(desired, "controller", `status: {id: "42"}`)
		cache.Sync()
		a.Requests()
		a.Must(reconcile.Unchanged, desired)
		assert.Empty(t, a.Requests())
	})
}

func TestDriftIsNeverUnchanged(t *testing.T) {
	const pod = "/spec/template/spec"
	for name, drift := range map[string]struct{ by, patch string }{
		"reordered list":                  {"on-call", `[{op: move, from: ` + pod + `/containers/0/env/1, path: ` + pod + `/containers/0/env/0}]`},
		"item added to an atomic list":    {"on-call", `[{op: add, path: ` + pod + `/containers/0/args/-, value: more}]`},
		"key added to an atomic map":      {e2e.Manager, `[{op: add, path: ` + pod + `/nodeSelector/more, value: x}]`},
		"field added in an atomic item":   {e2e.Manager, `[{op: add, path: ` + pod + `/tolerations/0/effect, value: NoSchedule}]`},
		"write under our own name":        {e2e.Manager, `[{op: replace, path: ` + pod + `/containers/0/image, value: other}]`},
		"value where we hold a zero":      {e2e.Manager, `[{op: add, path: ` + pod + `/containers/0/env/1/value, value: x}]`},
		"removed pointer to a zero":       {e2e.Manager, `[{op: remove, path: ` + pod + `/automountServiceAccountToken}]`},
		"write that wipes managed fields": {"on-call", `{metadata: {managedFields: [{}]}, spec: {template: {spec: {nodeSelector: {disk: hdd}}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				for _, restart := range []bool{false, true} {
					desired := s.Mark(c.Manifest("Deployment", `
pod: {nodeSelector: {disk: ssd}, tolerations: [{key: a, operator: Exists}], automountServiceAccountToken: false}
container: {args: [a], env: [{name: A, value: "1"}, {name: B, value: ""}]}`))
					cache := c.Snapshot(desired)
					opts := s.Options(reconcile.Options{Cache: cache.As(&appsv1.Deployment{})})
					a := c.Applier(opts)
					original := a.Must(reconcile.Created, desired).Object
					c.Patch(desired, drift.by, drift.patch)
					if cache.Sync(); restart {
						a = c.Applier(opts)
					}
					assert.NotEmpty(t, a.Must(reconcile.Updated, desired).Changes)
					assert.Equal(t, original.Object["spec"], c.Get(desired).Object["spec"])
				}
			})
		})
	}
}

// cachedConfigMap is an applied ConfigMap behind a typed cache.
type cachedConfigMap struct {
	*e2e.Applier
	cache *e2e.Snapshot
	a, b  *unstructured.Unstructured
}

func withCachedConfigMap(t *testing.T, test func(*testing.T, *e2e.Cluster, cachedConfigMap)) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Manifest("ConfigMap", `data: {key: a, dropped: a}`)
		m := cachedConfigMap{cache: c.Snapshot(a), a: s.Mark(a), b: s.Mark(c.Edit(a, `data: {key: b}`))}
		m.Applier = c.Applier(s.Options(reconcile.Options{Cache: m.cache.As(&corev1.ConfigMap{})}))
		m.Must(reconcile.Created, m.a)
		m.Requests()
		test(t, c, m)
	})
}

func TestACacheThatLagsBehindOurWrites(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, c *e2e.Cluster, m cachedConfigMap) {
		m.Must(reconcile.Unchanged, m.a)
		assert.Equal(t, []string{"GET"}, m.Requests(), "the cache has not seen the create")
		m.cache.Sync()
		for range 2 {
			m.Must(reconcile.Updated, m.b)
			m.Must(reconcile.Unchanged, m.b)
			m.Must(reconcile.Updated, m.a)
			c.Wants(m.a, `data: {key: a, dropped: a}`)
		}
		_, err := m.Delete(t.Context(), m.a)
		require.NoError(t, err)
		m.Must(reconcile.Created, m.a)
	})
}

func TestACacheThatShowsADeletedObject(t *testing.T) {
	withCachedConfigMap(t, func(_ *testing.T, c *e2e.Cluster, m cachedConfigMap) {
		c.Patch(m.a, "on-call", `metadata: {finalizers: [scenarios.example/stale]}`)
		m.cache.Sync()
		c.Patch(m.a, "on-call", `metadata: {finalizers: null}`)
		c.Delete(m.a)
		m.Must(reconcile.Created, m.b)
		c.Wants(m.a, `{metadata: {finalizers: null}, data: {key: b, dropped: null}}`)
	})
}

func TestAnObjectThatWasDeletedAndMadeAgain(t *testing.T) {
	withCachedConfigMap(t, func(_ *testing.T, c *e2e.Cluster, m cachedConfigMap) {
		c.Delete(m.a)
		c.Create(c.Edit(m.a, `data: {key: theirs}`), "on-call")
		m.cache.Sync()
		m.Must(reconcile.Updated, m.a)
		c.Wants(m.a, `data: {key: a}`)
	})
}

func TestCachesThatShowLessThanThereIs(t *testing.T) {
	for name, spoil := range map[string]func(*e2e.Snapshot){
		"filtered":              func(s *e2e.Snapshot) { s.Shown = nil },
		"failing":               func(s *e2e.Snapshot) { s.Err = errors.New("the informer has not synced") },
		"without managedFields": func(s *e2e.Snapshot) { s.Shown.SetManagedFields(nil) },
		"without annotations":   func(s *e2e.Snapshot) { s.Shown.SetAnnotations(nil) },
		"without finalizers":    func(s *e2e.Snapshot) { s.Shown.SetFinalizers(nil) },
		"without data":          func(s *e2e.Snapshot) { delete(s.Shown.Object, "data") },
		"without a version":     func(s *e2e.Snapshot) { s.Shown.SetResourceVersion("") },
	} {
		t.Run(name, func(t *testing.T) {
			e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				desired := c.Manifest("ConfigMap", `data: {key: a, dropped: a, ignored: a}`)
				c.Applier(reconcile.Options{DisableSSA: true}).Must(reconcile.Created, desired)
				c.Patch(desired, "on-call", `metadata: {finalizers: [scenarios.example/theirs]}`)
				cache := c.Snapshot(desired)
				a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(desired)}))
				for _, action := range []reconcile.Action{reconcile.Updated, reconcile.Unchanged} {
					cache.Sync()
					spoil(cache)
					a.Must(action, s.Mark(c.Edit(desired, `data: {key: b, ignored: b}`)), reconcile.WithIgnore("data.ignored"))
					c.Wants(desired, `{metadata: {finalizers: [scenarios.example/theirs]}, data: {key: b, dropped: null, ignored: a}}`)
				}
			})
		})
	}
}

func TestACacheWithoutManagedFieldsStillSavesRequests(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, _ *e2e.Cluster, m cachedConfigMap) {
		m.cache.Transform = func(u *unstructured.Unstructured) { u.SetManagedFields(nil) }
		m.cache.Sync()
		m.Must(reconcile.Unchanged, m.a)
		assert.Empty(t, m.Requests())
	})
}

func TestManagedFieldsThatWereWipedAreClaimedAgain(t *testing.T) {
	withCachedConfigMap(t, func(t *testing.T, c *e2e.Cluster, m cachedConfigMap) {
		c.Patch(m.a, "on-call", `metadata: {managedFields: [{}]}`)
		m.cache.Sync()
		_, err := m.Apply(t.Context(), m.a)
		require.NoError(t, err)
		m.Must(reconcile.Updated, m.b)
		c.Wants(m.a, `data: {dropped: null}`)
	})
}

func TestAGoTypeThatHidesFields(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := c.Manifest("Scaler", `spec: {budget: 0, cooldownPeriod: 300, target: a, fallback: {replicas: 1}}`)
		cache := c.Snapshot(desired)
		opts := s.Options(reconcile.Options{Scheme: schemeWithScaler(t), Cache: cache.As(&scaler{})})
		a := c.Applier(opts)
		a.Must(reconcile.Created, s.Mark(desired))
		converges := func(patch, text, want string) {
			t.Helper()
			c.Patch(desired, "on-call", patch)
			cache.Sync()
			a.Must(reconcile.Updated, s.Mark(c.Edit(desired, text)))
			c.Wants(desired, want)
		}
		const known = `spec: {budget: 0, cooldownPeriod: 300, target: a}`
		converges(`status: {id: "42"}`, known, `{spec: {fallback: null}, status: {id: "42"}}`)
		converges(`spec: {cooldownPeriod: 0}`, known, `spec: {cooldownPeriod: 300}`)
		converges(`spec: {budget: null}`, known, `spec: {budget: 0}`)
	})
}

func TestReplaceWhenIsJudgedOnEveryCall(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		for _, condition := range []string{`self.?status.id.orValue("") == "42"`, `has(self.status) && now > timestamp("2000-01-01T00:00:00Z")`} {
			desired := e2e.Annotated(c.Manifest("Scaler", `spec: {budget: 1}`), "replace-when", condition)
			for _, kind := range []reconcile.Object{desired, &scaler{}} {
				desired.SetName(e2e.FreshName())
				cache := c.Snapshot(desired)
				a := c.Applier(reconcile.Options{Scheme: schemeWithScaler(t), Cache: cache.As(kind)})
				a.Must(reconcile.Created, desired)
				c.Patch(desired, "on-call", `metadata: {labels: {theirs: "1"}}`)
				cache.Sync()
				a.Must(reconcile.Unchanged, desired)
				c.Patch(desired, "controller", `status: {id: "42"}`)
				cache.Sync()
				assert.EqualValues(t, "replace", a.Must(reconcile.Updated, desired).Strategy)
				c.Wants(desired, `metadata: {labels: null}`)
			}
		}
	})
}

func TestTheCacheIsAskedOnlyForItsKinds(t *testing.T) {
	c := e2e.OnFake(t)
	secret := c.Manifest("Secret", `{}`)
	cache := c.Snapshot(secret)
	a := c.Applier(reconcile.Options{Cache: cache.As(&corev1.ConfigMap{})})
	a.Must(reconcile.Created, secret)
	assert.Equal(t, []string{"GET", "APPLY"}, a.Requests())
}

func TestAnIgnoredValueThatChangesCostsNothing(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		secret := s.Mark(e2e.Annotated(c.Manifest("Secret", `{}`), "ignore-fields", "data.token"))
		cache := c.Snapshot(secret)
		a := c.Applier(s.Options(reconcile.Options{Cache: cache.As(&corev1.Secret{})}))
		a.Must(reconcile.Created, e2e.With(secret, e2e.FreshName(), "stringData", "token"))
		cache.Sync()
		a.Requests()
		a.Must(reconcile.Unchanged, e2e.With(secret, e2e.FreshName(), "stringData", "token"))
		assert.Empty(t, a.Requests())
	})
}

func TestACacheThatHidesAListLosesNoItem(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := c.Manifest("ConfigMap", `{}`)
		c.Create(c.Edit(desired, `metadata: {finalizers: [scenarios.example/theirs]}`), "on-call")
		cache := c.Snapshot(desired)
		cache.Transform = func(u *unstructured.Unstructured) { u.SetFinalizers(nil) }
		cache.Sync()
		c.Applier(s.Options(reconcile.Options{Cache: cache.As(desired)})).
			Must(reconcile.Updated, s.Mark(c.Edit(desired, `metadata: {finalizers: [scenarios.example/ours]}`)))
		assert.Len(t, c.Get(desired).GetFinalizers(), 2)
	})
}

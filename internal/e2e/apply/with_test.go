package apply

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestADryRunOfDeleteDeletesNothing(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		observed := 0
		a := c.Applier(reconcile.Options{Observe: func(context.Context, reconcile.Result, error) { observed++ }})
		settings := c.Manifest("ConfigMap", `{}`)
		live := a.Must(reconcile.Created, settings, reconcile.WithOwner(c.Owner())).Object
		a.Requests()
		a.Deletes(reconcile.Deleted, settings, reconcile.WithDryRun())
		a.Deletes(reconcile.Updated, e2e.Annotated(settings, "deletion-strategy", "orphan"), reconcile.WithDryRun())
		assert.Equal(t, live, c.Get(settings))
		assert.Empty(t, a.Writes())
		assert.Equal(t, 1, observed)
	})
}

func TestWithFieldManagerKeepsWritersApart(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a := c.Applier(opts)
		first := c.Manifest("ConfigMap", `data: {a: "1"}`)
		second := c.Edit(first, `data: {b: "2"}`)
		a.Must(reconcile.Created, first)
		a.Must(reconcile.Updated, second, reconcile.WithFieldManager("second"))
		a.Must(reconcile.Unchanged, first)
		c.Wants(first, `data: {a: "1", b: "2"}`)
		a.Must(reconcile.Updated, second)
		c.Wants(first, `data: {a: null, b: "2"}`)
		for _, name := range []string{"", " ", strings.Repeat("x", 129), "new\nline"} {
			assert.True(t, reconcile.IsTerminal(a.Refuses(first, e2e.Words("WithFieldManager"), reconcile.WithFieldManager(name))))
		}
	})
}

func TestWithSetIfAbsent(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		secret := c.Manifest("Secret", `{}`)
		cache := c.Snapshot(secret)
		opts := s.Options(reconcile.Options{Cache: cache.As(&corev1.Secret{})})
		a := c.Applier(opts)
		apply := func(a *e2e.Applier, action reconcile.Action, password string) {
			t.Helper()
			cache.Sync()
			a.Requests()
			a.Must(action, s.Mark(c.Edit(secret, `stringData: {user: shop, password: `+password+`}`)), reconcile.WithSetIfAbsent("data.password"))
		}
		apply(a, reconcile.Created, "first")
		apply(a, reconcile.Unchanged, "second")
		assert.Empty(t, a.Requests())
		apply(c.Applier(opts), reconcile.Unchanged, "third")

		c.Patch(secret, "admin", `stringData: {password: rotated}`)
		apply(a, reconcile.Unchanged, "fourth")
		c.Wants(secret, `data: {password: `+e2e.Encode("rotated")+`}`)
		c.Patch(secret, "admin", `data: {password: null}`)
		apply(a, reconcile.Updated, "fifth")
		c.Wants(secret, `data: {password: `+e2e.Encode("fifth")+`}`)
	})
}

func TestAMisspeltPathThatIsSetIfAbsentIsNamed(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		a := c.Applier(reconcile.Options{})
		for path, want := range map[string]string{
			"data.pasword":        "`data.pasword` matches nothing in the desired or the live object",
			"stringData.pasword":  "`data.pasword` matches nothing in the desired or the live object",
			"data.tls.key":        `as in data["tls.key"]`,
			"data.password":       "",
			"stringData.password": "",
			`data["tls.key"]`:     "",
		} {
			secret := c.Manifest("Secret", `stringData: {password: one, tls.key: two}`)
			warnings := a.Must(reconcile.Created, secret, reconcile.WithSetIfAbsent(path)).Warnings
			if want == "" {
				assert.Empty(t, warnings, path)
			} else {
				assert.Contains(t, strings.Join(warnings, "\n"), want, path)
			}
		}
	})
}

func TestAPathThatIsSetIfAbsentCanJoinTheManifestLater(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, option := c.Applier(s.Options(reconcile.Options{})), reconcile.WithSetIfAbsent("data.token")
		settings := c.Manifest("ConfigMap", `data: {a: "1"}`)
		a.Must(reconcile.Created, s.Mark(settings), option)
		a.Must(reconcile.Updated, s.Mark(c.Edit(settings, `data: {a: "1", token: first}`)), option)
		c.Wants(settings, `data: {token: first}`)
	})
}

func TestFromApplyConfiguration(t *testing.T) {
	c := e2e.OnReal(t)
	web := c.Create(c.Manifest("Deployment", `spec: {paused: true}`), "user")
	partial, err := reconcile.FromApplyConfiguration(appsv1ac.Deployment(web.GetName(), c.Namespace).WithSpec(appsv1ac.DeploymentSpec().WithPaused(false)))
	require.NoError(t, err)
	c.Applier(reconcile.Options{}).SetsFields(reconcile.Updated, partial)
	c.Wants(web, `spec: {paused: null}`)

	for word, ac := range map[string]*corev1ac.ConfigMapApplyConfiguration{"nil": nil, "no kind": {}} {
		_, err := reconcile.FromApplyConfiguration(ac)
		require.ErrorContains(t, err, word)
		assert.True(t, reconcile.IsTerminal(err))
	}
}

func TestOmitObject(t *testing.T) {
	c := e2e.OnFake(t)
	web := c.Manifest("Deployment", `spec: {replicas: 3}`)
	cache := c.Snapshot(web)
	a := c.Applier(reconcile.Options{OmitObject: true, Cache: cache.As(&appsv1.Deployment{})})
	for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
		result := a.Must(action, web)
		assert.Nil(t, result.Object)
		for range 2 {
			var live appsv1.Deployment
			require.NoError(t, result.Into(&live))
			assert.EqualValues(t, 3, *live.Spec.Replicas)
			*live.Spec.Replicas = 4
		}
		cache.Sync()
	}
}

func TestACacheOfMetadata(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		secret := c.Manifest("Secret", `{}`)
		desired := func() *unstructured.Unstructured {
			return s.Mark(c.Edit(secret, `stringData: {user: shop, password: `+e2e.FreshName()+`}`))
		}
		form := &metav1.PartialObjectMetadata{}
		form.SetGroupVersionKind(secret.GroupVersionKind())
		cache, random := c.Snapshot(secret), reconcile.WithSetIfAbsent("stringData.password")
		opts := s.Options(reconcile.Options{OmitObject: true, Cache: cache.As(form)})
		a := c.Applier(opts)
		a.Must(reconcile.Created, desired(), random)
		cache.Sync()
		a.Requests()
		require.ErrorContains(t, a.Must(reconcile.Unchanged, desired(), random).Into(&corev1.Secret{}), "no object to copy")
		assert.Empty(t, a.Requests())

		c.Patch(secret, "vandal", `stringData: {user: other}`)
		cache.Sync()
		a.Must(reconcile.Updated, desired(), random)
		c.Wants(secret, `data: {user: `+e2e.Encode("shop")+`}`)

		cache.Sync()
		opts.OmitObject = false
		a = c.Applier(opts)
		a.Must(reconcile.Unchanged, desired(), random)
		a.Requests()
		assert.NotNil(t, a.Must(reconcile.Unchanged, desired(), random).Object.Object["data"])
		assert.Equal(t, []string{"GET"}, a.Requests())
	})
}

func TestCacheLookup(t *testing.T) {
	c := e2e.OnFake(t)
	settings := c.Manifest("ConfigMap", `data: {a: "1"}`)
	cache := c.Snapshot(settings)
	var form reconcile.Object
	a := c.Applier(reconcile.Options{Cache: reconcile.Cache{Get: cache.As(nil).Get, Lookup: func(kind schema.GroupVersionKind) reconcile.Object {
		assert.Equal(t, settings.GroupVersionKind(), kind)
		return form
	}}})
	a.Must(reconcile.Created, settings)
	cache.Sync()
	for _, tc := range []struct {
		form     reconcile.Object
		requests int
	}{{nil, 1}, {&corev1.ConfigMap{}, 0}, {&unstructured.Unstructured{}, 0}, {&corev1.Secret{}, 1}, {(*corev1.ConfigMap)(nil), 1}} {
		form = tc.form
		a.Requests()
		a.Must(reconcile.Unchanged, settings)
		assert.Len(t, a.Requests(), tc.requests, "%T", form)
	}
}

func TestAWriteLoopIsNamed(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{}))
		settings := s.Mark(c.Manifest("ConfigMap", `data: {mode: ours}`))
		a.Must(reconcile.Created, settings)
		for write := 1; write <= 6; write++ {
			c.Patch(settings, "rival", `data: {mode: theirs}`)
			warnings := fmt.Sprint(a.Must(reconcile.Updated, settings).Warnings)
			for _, word := range e2e.Words("loop", "data.mode", `"rival"`) {
				assert.Equal(t, write >= 5, strings.Contains(warnings, word), "write %d: %s", write, warnings)
			}
		}
		for write := range 6 {
			assert.Empty(t, a.Must(reconcile.Updated, e2e.With(settings, "x", "data", fmt.Sprint(write))).Warnings, "other fields change each time")
		}
	})
}

func TestARecreateKeepsAValueThatWasSetIfAbsent(t *testing.T) {
	c := e2e.OnReal(t)
	for _, s := range e2e.Strategies {
		a, keep := c.Applier(s.Options(reconcile.Options{})), reconcile.WithSetIfAbsent("data.password")
		blank := s.Mark(e2e.Recreatable(c.Manifest("Secret", `immutable: true`)))
		secret := func(host, password string) *unstructured.Unstructured {
			return e2e.With(blank, e2e.Object{"host": host, "password": password}, "stringData")
		}
		a.Must(reconcile.Created, secret("a", "first"), keep)
		a.Must(reconcile.Recreated, secret("b", "second"), keep)
		c.Wants(blank, `data: {host: `+e2e.Encode("b")+`, password: `+e2e.Encode("first")+`}`)

		// A finalizer splits the recreate, and only the second call has another password.
		c.Patch(blank, "someone", `metadata: {finalizers: [example.com/theirs]}`)
		assert.Empty(t, a.Must(reconcile.Deleted, secret("c", "first"), keep).Warnings)
		c.Patch(blank, "someone", `metadata: {finalizers: null}`)
		a.Must(reconcile.Created, secret("c", "third"), keep)
		c.Wants(blank, `data: {host: `+e2e.Encode("c")+`, password: `+e2e.Encode("first")+`}`)
	}
}

func TestAKeptValueStaysWithItsItem(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, scaler := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Scaler", `{}`)
		spec := func(users string) string { return `spec: {values: {users: ` + users + `}}` }
		keep := reconcile.WithSetIfAbsent("spec.values.users[*].password")
		a.Must(reconcile.Created, s.Mark(c.Edit(scaler, spec(`[{login: ann, role: user, password: anns}, {login: bob, role: user, password: bobs}]`))), keep)
		for _, step := range []struct{ desired, stored string }{
			{`[{login: bob, role: user, password: new}, {login: cy, role: user, password: cys}]`, `[{login: bob, password: bobs}, {login: cy, password: cys}]`},
			{`[{login: cy, role: user, password: new}]`, `[{login: cy, password: cys}]`},
			{`[{login: cyrus, role: owner, password: new}]`, `[{login: cyrus, password: cys}]`},
		} {
			a.Must(reconcile.Updated, s.Mark(c.Edit(scaler, spec(step.desired))), keep)
			c.Wants(scaler, spec(step.stored))
		}
	})
}

func TestAnIgnoredTextDoesNotPairItems(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{}))
		desired := s.Mark(c.Manifest("Scaler", `spec: {values: {nodes: [{id: 0, role: primary}, {id: 1, role: replica}], order: [a, b]}}`))
		ignore := reconcile.WithIgnore("spec.values.nodes[*].role", "spec.values.order[*]")
		a.Must(reconcile.Created, desired, ignore)
		const failedOver = `spec: {values: {nodes: [{id: 0, role: replica}, {id: 1, role: primary}], order: [b, a]}}`
		c.Patch(desired, "failover", failedOver)
		result, err := a.Apply(t.Context(), desired, ignore)
		require.NoError(t, err)
		assert.Equal(t, reconcile.Unchanged, result.Action)
		c.Wants(desired, failedOver)
	})
}

func TestAnEditedTextKeepsThePasswordsInOrder(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a, scaler := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Scaler", `{}`)
		spec := func(nodes string) string { return `spec: {values: {nodes: ` + nodes + `}}` }
		keep := reconcile.WithSetIfAbsent("spec.values.nodes[*].password")
		a.Must(reconcile.Created, s.Mark(c.Edit(scaler, spec(`[{id: 0, version: v2, password: p0}, {id: 1, version: v1, password: p1}]`))), keep)
		a.Must(reconcile.Updated, s.Mark(c.Edit(scaler, spec(`[{id: 0, version: v3, password: new}, {id: 1, version: v2, password: new}]`))), keep)
		c.Wants(scaler, spec(`[{id: 0, password: p0}, {id: 1, password: p1}]`))
	})
}

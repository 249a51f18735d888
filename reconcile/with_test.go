package reconcile_test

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

	"github.com/kconverge/kconverge/reconcile"
)

func TestADryRunOfDeleteDeletesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		observed := 0
		a := c.applier(reconcile.Options{Observe: func(context.Context, reconcile.Result, error) { observed++ }})
		settings := c.manifest("ConfigMap", `{}`)
		live := a.must(reconcile.Created, settings, reconcile.WithOwner(c.owner())).Object
		a.requests()
		a.deletes(reconcile.Deleted, settings, reconcile.WithDryRun())
		a.deletes(reconcile.Updated, annotated(settings, "deletion-strategy", "orphan"), reconcile.WithDryRun())
		assert.Equal(t, live, c.get(settings))
		assert.Empty(t, a.writes())
		assert.Equal(t, 1, observed)
	})
}

func TestWithFieldManagerKeepsWritersApart(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		a := c.applier(opts)
		first := c.manifest("ConfigMap", `data: {a: "1"}`)
		second := c.edit(first, `data: {b: "2"}`)
		a.must(reconcile.Created, first)
		a.must(reconcile.Updated, second, reconcile.WithFieldManager("second"))
		a.must(reconcile.Unchanged, first)
		c.wants(first, `data: {a: "1", b: "2"}`)
		a.must(reconcile.Updated, second)
		c.wants(first, `data: {a: null, b: "2"}`)
		for _, name := range []string{"", " ", strings.Repeat("x", 129), "new\nline"} {
			assert.True(t, reconcile.IsTerminal(a.refuses(first, words("WithFieldManager"), reconcile.WithFieldManager(name))))
		}
	})
}

func TestWithSetIfAbsent(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		secret := c.manifest("Secret", `{}`)
		cache := c.snapshot(secret)
		opts := s.options(reconcile.Options{Cache: cache.as(&corev1.Secret{})})
		a := c.applier(opts)
		apply := func(a *applier, action reconcile.Action, password string) {
			t.Helper()
			cache.sync()
			a.requests()
			a.must(action, s.mark(c.edit(secret, `stringData: {user: shop, password: `+password+`}`)), reconcile.WithSetIfAbsent("data.password"))
		}
		apply(a, reconcile.Created, "first")
		apply(a, reconcile.Unchanged, "second")
		assert.Empty(t, a.requests())
		apply(c.applier(opts), reconcile.Unchanged, "third")

		c.patch(secret, "admin", `stringData: {password: rotated}`)
		apply(a, reconcile.Unchanged, "fourth")
		c.wants(secret, `data: {password: `+encode("rotated")+`}`)
		c.patch(secret, "admin", `data: {password: null}`)
		apply(a, reconcile.Updated, "fifth")
		c.wants(secret, `data: {password: `+encode("fifth")+`}`)
	})
}

func TestAMisspeltPathThatIsSetIfAbsentIsNamed(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		a := c.applier(reconcile.Options{})
		for path, want := range map[string]string{
			"data.pasword":        "`data.pasword` matches nothing in the desired or the live object",
			"stringData.pasword":  "`data.pasword` matches nothing in the desired or the live object",
			"data.tls.key":        `as in data["tls.key"]`,
			"data.password":       "",
			"stringData.password": "",
			`data["tls.key"]`:     "",
		} {
			secret := c.manifest("Secret", `stringData: {password: one, tls.key: two}`)
			warnings := a.must(reconcile.Created, secret, reconcile.WithSetIfAbsent(path)).Warnings
			if want == "" {
				assert.Empty(t, warnings, path)
			} else {
				assert.Contains(t, strings.Join(warnings, "\n"), want, path)
			}
		}
	})
}

func TestAPathThatIsSetIfAbsentCanJoinTheManifestLater(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		a, option := c.applier(s.options(reconcile.Options{})), reconcile.WithSetIfAbsent("data.token")
		settings := c.manifest("ConfigMap", `data: {a: "1"}`)
		a.must(reconcile.Created, s.mark(settings), option)
		a.must(reconcile.Updated, s.mark(c.edit(settings, `data: {a: "1", token: first}`)), option)
		c.wants(settings, `data: {token: first}`)
	})
}

func TestFromApplyConfiguration(t *testing.T) {
	c := onReal(t)
	web := c.create(c.manifest("Deployment", `spec: {paused: true}`), "user")
	partial, err := reconcile.FromApplyConfiguration(appsv1ac.Deployment(web.GetName(), c.ns).WithSpec(appsv1ac.DeploymentSpec().WithPaused(false)))
	require.NoError(t, err)
	c.applier(reconcile.Options{}).setsFields(reconcile.Updated, partial)
	c.wants(web, `spec: {paused: null}`)

	for word, ac := range map[string]*corev1ac.ConfigMapApplyConfiguration{"nil": nil, "no kind": {}} {
		_, err := reconcile.FromApplyConfiguration(ac)
		require.ErrorContains(t, err, word)
		assert.True(t, reconcile.IsTerminal(err))
	}
}

func TestOmitObject(t *testing.T) {
	c := onFake(t)
	web := c.manifest("Deployment", `spec: {replicas: 3}`)
	cache := c.snapshot(web)
	a := c.applier(reconcile.Options{OmitObject: true, Cache: cache.as(&appsv1.Deployment{})})
	for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
		result := a.must(action, web)
		assert.Nil(t, result.Object)
		for range 2 {
			var live appsv1.Deployment
			require.NoError(t, result.Into(&live))
			assert.EqualValues(t, 3, *live.Spec.Replicas)
			*live.Spec.Replicas = 4
		}
		cache.sync()
	}
}

func TestACacheOfMetadata(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		secret := c.manifest("Secret", `{}`)
		desired := func() *unstructured.Unstructured {
			return s.mark(c.edit(secret, `stringData: {user: shop, password: `+freshName()+`}`))
		}
		form := &metav1.PartialObjectMetadata{}
		form.SetGroupVersionKind(secret.GroupVersionKind())
		cache, random := c.snapshot(secret), reconcile.WithSetIfAbsent("stringData.password")
		opts := s.options(reconcile.Options{OmitObject: true, Cache: cache.as(form)})
		a := c.applier(opts)
		a.must(reconcile.Created, desired(), random)
		cache.sync()
		a.requests()
		require.ErrorContains(t, a.must(reconcile.Unchanged, desired(), random).Into(&corev1.Secret{}), "no object to copy")
		assert.Empty(t, a.requests())

		c.patch(secret, "vandal", `stringData: {user: other}`)
		cache.sync()
		a.must(reconcile.Updated, desired(), random)
		c.wants(secret, `data: {user: `+encode("shop")+`}`)

		cache.sync()
		opts.OmitObject = false
		a = c.applier(opts)
		a.must(reconcile.Unchanged, desired(), random)
		a.requests()
		assert.NotNil(t, a.must(reconcile.Unchanged, desired(), random).Object.Object["data"])
		assert.Equal(t, []string{"GET"}, a.requests())
	})
}

func TestCacheLookup(t *testing.T) {
	c := onFake(t)
	settings := c.manifest("ConfigMap", `data: {a: "1"}`)
	cache := c.snapshot(settings)
	var form reconcile.Object
	a := c.applier(reconcile.Options{Cache: reconcile.Cache{Get: cache.as(nil).Get, Lookup: func(kind schema.GroupVersionKind) reconcile.Object {
		assert.Equal(t, settings.GroupVersionKind(), kind)
		return form
	}}})
	a.must(reconcile.Created, settings)
	cache.sync()
	for _, tc := range []struct {
		form     reconcile.Object
		requests int
	}{{nil, 1}, {&corev1.ConfigMap{}, 0}, {&unstructured.Unstructured{}, 0}, {&corev1.Secret{}, 1}, {(*corev1.ConfigMap)(nil), 1}} {
		form = tc.form
		a.requests()
		a.must(reconcile.Unchanged, settings)
		assert.Len(t, a.requests(), tc.requests, "%T", form)
	}
}

func TestAWriteLoopIsNamed(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a := c.applier(s.options(reconcile.Options{}))
		settings := s.mark(c.manifest("ConfigMap", `data: {mode: ours}`))
		a.must(reconcile.Created, settings)
		for write := 1; write <= 6; write++ {
			c.patch(settings, "rival", `data: {mode: theirs}`)
			warnings := fmt.Sprint(a.must(reconcile.Updated, settings).Warnings)
			for _, word := range words("loop", "data.mode", `"rival"`) {
				assert.Equal(t, write >= 5, strings.Contains(warnings, word), "write %d: %s", write, warnings)
			}
		}
		for write := range 6 {
			assert.Empty(t, a.must(reconcile.Updated, with(settings, "x", "data", fmt.Sprint(write))).Warnings, "other fields change each time")
		}
	})
}

func TestARecreateKeepsAValueThatWasSetIfAbsent(t *testing.T) {
	c := onReal(t)
	for _, s := range strategies {
		a, keep := c.applier(s.options(reconcile.Options{})), reconcile.WithSetIfAbsent("data.password")
		blank := s.mark(recreatable(c.manifest("Secret", `immutable: true`)))
		secret := func(host, password string) *unstructured.Unstructured {
			return with(blank, object{"host": host, "password": password}, "stringData")
		}
		a.must(reconcile.Created, secret("a", "first"), keep)
		a.must(reconcile.Recreated, secret("b", "second"), keep)
		c.wants(blank, `data: {host: `+encode("b")+`, password: `+encode("first")+`}`)

		// A finalizer splits the recreate, and only the second call has another password.
		c.patch(blank, "someone", `metadata: {finalizers: [example.com/theirs]}`)
		assert.Empty(t, a.must(reconcile.Deleted, secret("c", "first"), keep).Warnings)
		c.patch(blank, "someone", `metadata: {finalizers: null}`)
		a.must(reconcile.Created, secret("c", "third"), keep)
		c.wants(blank, `data: {host: `+encode("c")+`, password: `+encode("first")+`}`)
	}
}

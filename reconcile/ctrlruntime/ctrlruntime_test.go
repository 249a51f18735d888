package ctrlruntime_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

func forClient(t *testing.T, c client.Client) *kreconcile.Applier {
	applier, err := ctrlruntime.ForClient(c, kreconcile.Options{FieldManager: "shop"})
	require.NoError(t, err)
	return applier
}

// did returns a check that a call took an action.
func did(t *testing.T, action kreconcile.Action) func(kreconcile.Result, error) kreconcile.Result {
	return func(result kreconcile.Result, err error) kreconcile.Result {
		t.Helper()
		require.NoError(t, err)
		require.Equal(t, action, result.Action, "%+v", result.Changes)
		return result
	}
}

func settings(namespace, name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data}
}

func custom(kind, namespace string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "other.example/v1", "kind": kind, "spec": map[string]any{"size": int64(1)}}}
	obj.SetNamespace(namespace)
	obj.SetName("one")
	return obj
}

func TestBadArguments(t *testing.T) {
	opts := kreconcile.Options{FieldManager: "shop"}
	_, err := ctrlruntime.ForClient(nil, opts)
	require.ErrorContains(t, err, "the client is nil")
	_, err = ctrlruntime.ForManager(nil, opts)
	require.ErrorContains(t, err, "the manager is nil")
	_, err = ctrlruntime.ForClient(crfake.NewFakeClient(), kreconcile.Options{})
	require.ErrorContains(t, err, "FieldManager")
}

func TestResult(t *testing.T) {
	_, terminal := forClient(t, crfake.NewFakeClient()).Apply(t.Context(), nil)
	passing := errors.New("try again")
	for name, tc := range map[string]struct {
		err        error
		delays     []time.Duration
		want       time.Duration
		isTerminal bool
	}{
		"nothing":            {},
		"the shortest delay": {delays: []time.Duration{0, time.Hour, time.Minute, -1}, want: time.Minute},
		"an error":           {err: passing, delays: []time.Duration{time.Minute}},
		"all terminal":       {err: errors.Join(terminal, nil, terminal), isTerminal: true},
		"only one terminal":  {err: errors.Join(terminal, passing)},
	} {
		result, err := ctrlruntime.Result(tc.err, tc.delays...)
		assert.Equal(t, ctrl.Result{RequeueAfter: tc.want}, result, name)
		require.ErrorIs(t, err, tc.err, name)
		assert.Equal(t, tc.isTerminal, errors.Is(err, crreconcile.TerminalError(nil)), name)
	}
}

func TestOnTheFakeActionsAndChangesAreRight(t *testing.T) {
	ctx, c := t.Context(), crfake.NewFakeClient()
	web := deployment("shop")
	did(t, kreconcile.Created)(forClient(t, c).Apply(ctx, web))
	did(t, kreconcile.Unchanged)(forClient(t, c).Apply(ctx, web))

	var live appsv1.Deployment
	require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(web), &live))
	live.Spec.Template.Spec.Containers = append(live.Spec.Template.Spec.Containers, corev1.Container{Name: "injected"})
	require.NoError(t, c.Update(ctx, &live))

	web.Labels, web.Spec.Template.Spec.Containers[0].Image = nil, "web:2"
	planned := did(t, kreconcile.Updated)(forClient(t, c).Plan(ctx, web))
	applied := did(t, kreconcile.Updated)(forClient(t, c).Apply(ctx, web))
	assert.Equal(t, applied.Changes, planned.Changes)
	require.Len(t, applied.Changes, 2)
	require.NoError(t, applied.Into(&live))
	assert.Empty(t, live.Labels)
	assert.Len(t, live.Spec.Template.Spec.Containers, 2)

	replace := kreconcile.WithDirectives(map[string]string{"replace": "true"})
	did(t, kreconcile.Updated)(forClient(t, c).Apply(ctx, web, replace))
	did(t, kreconcile.Unchanged)(forClient(t, c).Apply(ctx, web, replace))
	did(t, kreconcile.Deleted)(forClient(t, c).Delete(ctx, web))
	did(t, kreconcile.Unchanged)(forClient(t, c).Delete(ctx, web))
}

func TestOnTheFakeADryRunSendsNoWrite(t *testing.T) {
	// A test may seed its objects with uids, which must not make the fake look like a server.
	for _, uid := range []types.UID{"", "seeded"} {
		seed := deployment("shop")
		seed.UID = uid
		var writes int
		count := func() error { writes++; return errors.New("no write was expected") }
		c := interceptor.NewClient(crfake.NewClientBuilder().WithObjects(seed).Build(), interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return count() },
			Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error { return count() },
			Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
				return count()
			},
			SubResourcePatch: func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
				return count()
			},
		})
		ctx, dry, web := t.Context(), kreconcile.WithDryRun(), deployment("shop")
		web.Labels, web.Status.Replicas = map[string]string{"new": "yes"}, 1
		assert.Equal(t, "yes", did(t, kreconcile.Updated)(forClient(t, c).Apply(ctx, web, dry)).Object.GetLabels()["new"])
		did(t, kreconcile.Updated)(forClient(t, c).ApplyFields(ctx, web, dry))
		did(t, kreconcile.Updated)(forClient(t, c).ApplyStatus(ctx, web, dry))
		did(t, kreconcile.Deleted)(forClient(t, c).Delete(ctx, web, dry))
		did(t, kreconcile.Created)(forClient(t, c).Apply(ctx, settings("shop", "new", nil), dry))
		assert.Zero(t, writes)
		_, _ = forClient(t, c).Delete(ctx, web)
		assert.Equal(t, 1, writes, "the interceptor sees a real write")
	}
}

func TestOnTheFakeScopesAreKnownOrTakenFromTheObject(t *testing.T) {
	applier := forClient(t, crfake.NewFakeClient())
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "reader"}}
	for obj, namespace := range map[kreconcile.Object]string{role: "", custom("Local", "shop"): "shop", custom("Global", ""): ""} {
		assert.Equal(t, namespace, did(t, kreconcile.Created)(applier.Apply(t.Context(), obj)).Object.GetNamespace())
		did(t, kreconcile.Unchanged)(applier.Apply(t.Context(), obj))
	}
	_, err := applier.Apply(t.Context(), settings("", "lost", nil))
	require.ErrorContains(t, err, "names no namespace")
}

func TestOnTheFakeTwoOwnersWithoutUIDsAreNotTheSame(t *testing.T) {
	ctx, applier, child := t.Context(), forClient(t, crfake.NewFakeClient()), settings("shop", "child", nil)
	first, second := kreconcile.WithOwner(settings("shop", "first", nil)), kreconcile.WithOwner(settings("shop", "second", nil))
	did(t, kreconcile.Created)(applier.Apply(ctx, child, first))
	did(t, kreconcile.Unchanged)(applier.Apply(ctx, child, first))
	_, err := applier.Apply(ctx, child, second)
	require.ErrorIs(t, err, kreconcile.ErrNotControlled)
	_, err = applier.Delete(ctx, child, second)
	require.ErrorIs(t, err, kreconcile.ErrNotControlled)
	did(t, kreconcile.Deleted)(applier.Delete(ctx, child, first))
}

func TestOnTheFakeSetsPruneAndTearDown(t *testing.T) {
	ctx, parent := t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "parent"}}
	c := crfake.NewFakeClient(parent)
	applier := forClient(t, c)
	exists := func(obj client.Object) bool {
		err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
		require.NoError(t, client.IgnoreNotFound(err))
		return err == nil
	}
	apply := func(members ...client.Object) {
		require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(parent), parent))
		set := kreconcile.Set{Parent: parent, Finalizer: "example.com/cleanup"}
		for _, member := range members {
			set.Add(member)
		}
		result, err := applier.ApplySet(ctx, set, kreconcile.WithOwner(parent))
		require.NoError(t, err)
		require.True(t, result.Done, result.Message)
	}
	// The Secret has the ConfigMap's name, and neither has a uid.
	old, widget := settings("shop", "web", nil), custom("Widget", "shop")
	kept := []client.Object{&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, &corev1.Secret{ObjectMeta: old.ObjectMeta}}
	apply(append(kept, old, widget)...)
	assert.True(t, exists(old) && exists(widget))
	apply(kept...)
	assert.False(t, exists(old) || exists(widget))
	assert.True(t, exists(kept[0]) && exists(kept[1]))

	require.NoError(t, c.Delete(ctx, parent))
	apply(kept...)
	assert.False(t, exists(kept[0]) || exists(kept[1]) || exists(parent))
	var left corev1.ConfigMapList
	require.NoError(t, c.List(ctx, &left))
	assert.Empty(t, left.Items)
}

func TestOnARealClient(t *testing.T) {
	s := startManager(t, testenv.Real(t))
	ctx, applier, desired := t.Context(), forClient(t, s.direct), settings(s.namespace, "web", map[string]string{"a": "1"})
	assert.EqualValues(t, "ssa", did(t, kreconcile.Created)(applier.Apply(ctx, desired)).Strategy)

	desired.Data["not a key"] = "2"
	_, err := forClient(t, s.direct).Plan(ctx, desired)
	assert.True(t, apierrors.IsInvalid(err), "a dry run asks the server: %v", err)
	_, err = applier.Apply(ctx, custom("Missing", s.namespace))
	assert.True(t, meta.IsNoMatchError(err), err)
	_, err = applier.Apply(ctx, desired, kreconcile.WithOwner(settings(s.namespace, "built", nil)))
	require.ErrorContains(t, err, "no uid")
}

func TestForManagerReadsTheInformersAndLeavesTheirObjectsAlone(t *testing.T) {
	s := startManager(t, testenv.Real(t))
	unstructuredKind := &unstructured.Unstructured{}
	unstructuredKind.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	for name, kind := range map[string]client.Object{"typed": &corev1.ConfigMap{}, "unstructured": unstructuredKind} {
		applier, err := ctrlruntime.ForManager(s.manager, kreconcile.Options{FieldManager: "shop", Cache: kreconcile.Cache{Kinds: []kreconcile.Object{kind}}})
		require.NoError(t, err)
		ctx, desired := t.Context(), settings(s.namespace, name, map[string]string{"a": "1"})
		did(t, kreconcile.Created)(applier.Apply(ctx, desired))
		cached := func() client.Object {
			obj := kind.DeepCopyObject().(client.Object)
			require.Eventually(t, func() bool { return s.manager.GetCache().Get(ctx, client.ObjectKeyFromObject(desired), obj) == nil }, patience, tick)
			return obj
		}
		before := cached()
		s.requests.Store(0)
		result := did(t, kreconcile.Unchanged)(applier.Apply(ctx, desired))
		assert.Zero(t, s.requests.Load(), name)
		require.NoError(t, unstructured.SetNestedField(result.Object.Object, "edited", "data", "a"))
		assert.Equal(t, before, cached(), name)
	}
}

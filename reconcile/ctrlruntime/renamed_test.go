package ctrlruntime_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// An upgrade may change a Controller's field manager, finalizer or namespace at any point in a parent's life.

// passAs is pass under a given field manager.
func passAs(t *testing.T, manager string, c shopController, cl client.Client, shop *Shop) error {
	c.Options.FieldManager = manager
	_, err := must(c.Reconciler(cl)).Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(shop)})
	return err
}

func TestAFinalizerIsRemovedThoughDesiredHadOnlyFailedUnderIt(t *testing.T) {
	for _, change := range []string{"none", "Set.Finalizer is added", "Set.Finalizer is removed", "the field manager is renamed"} {
		for _, home := range []string{"exists", "is a member"} {
			t.Run(change+", and the inventory's namespace "+home, func(t *testing.T) {
				w := newWorld(t)
				cl, shop, manager := w.plainClient(), w.createShop("a", nil), "old"
				namespace, members := w.namespace+"-home", []client.Object{settings("", "a", nil)}
				if home == "exists" {
					namespace = testenv.Namespace(t, w.admin)
				} else {
					members = append(members, &corev1.Namespace{ObjectMeta: named("", namespace)})
				}
				c := shopController{
					Set:      kreconcile.Set{Namespace: namespace},
					Desired:  func(context.Context, *Shop, *ctrlruntime.Members) error { return errors.New("an input is missing") },
					Finalize: func(context.Context, *Shop) (bool, error) { return true, nil },
				}
				if change == "Set.Finalizer is removed" {
					c.Set.Finalizer = "shops.example/cleanup"
				}
				for range 2 {
					require.EqualError(t, passAs(t, manager, c, cl, shop), "set of Shop "+w.namespace+"/a: Desired: an input is missing")
				}
				require.Len(t, w.live(shop).GetFinalizers(), 1)
				switch change {
				case "Set.Finalizer is added":
					c.Set.Finalizer = "shops.example/cleanup"
				case "Set.Finalizer is removed":
					c.Set.Finalizer = ""
				case "the field manager is renamed":
					manager, c.ApplyOptions = "new", []kreconcile.Option{kreconcile.WithAdopt("old")}
				}
				c.Desired = wanting(members...)
				require.NoError(t, passAs(t, manager, c, cl, shop))
				assert.Len(t, w.live(shop).GetFinalizers(), 1)
				w.delete(shop)
				require.NoError(t, passAs(t, manager, c, cl, shop))
				assert.False(t, w.exists(shop))
			})
		}
	}
}

func TestFinalizeIsNotRepeatedAfterARenameOfTheManager(t *testing.T) {
	w := newWorld(t)
	cl, shop, calls := w.plainClient(), w.createShop("a", nil), 0
	credentials, slow := &corev1.Secret{ObjectMeta: named(w.namespace, "credentials")}, settings(w.namespace, "slow", nil)
	c := shopController{Desired: wanting(credentials, slow), Finalize: func(ctx context.Context, _ *Shop) (bool, error) {
		calls++
		return true, cl.Get(ctx, client.ObjectKeyFromObject(credentials), &corev1.Secret{})
	}}
	require.NoError(t, passAs(t, "old", c, cl, shop))
	w.patch(slow, `{"metadata":{"finalizers":["test.example/slow"]}}`)
	w.delete(shop)
	require.NoError(t, passAs(t, "old", c, cl, shop))
	require.False(t, w.exists(credentials))

	c.ApplyOptions = []kreconcile.Option{kreconcile.WithAdopt("old")}
	w.patch(slow, `{"metadata":{"finalizers":null}}`)
	for range 2 {
		assert.NoError(t, passAs(t, "new", c, cl, shop))
	}
	assert.Equal(t, 1, calls)
	assert.False(t, w.exists(shop))
}

func TestAControllerCanMoveItsNamespace(t *testing.T) {
	w := newWorld(t)
	cl, shop := w.plainClient(), w.createShop("a", nil)
	c := shopController{Desired: wanting(settings(w.namespace, "a", nil), settings(w.namespace, "former", nil))}
	must(pass(t, c, cl, shop))
	c.Set.Namespace = testenv.Namespace(t, w.admin)
	c.Desired = func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
		m.Add(settings(w.namespace, "a", nil), kreconcile.WithTakeOver(kreconcile.Set{Parent: shop, Namespace: c.Set.Namespace}))
		return nil
	}
	must(pass(t, c, cl, shop))
	assert.True(t, w.exists(settings(w.namespace, "a", nil)))
	assert.False(t, w.exists(settings(w.namespace, "former", nil)))
	assert.Nil(t, w.inventory())
}

func TestAControllerMovesAndGainsAFinalize(t *testing.T) {
	w := newWorld(t)
	cl, shop := w.plainClient(), w.createShop("a", nil)
	c := shopController{Desired: wanting(settings(w.namespace, "a", nil))}
	must(pass(t, c, cl, shop))
	c.Set.Namespace = testenv.Namespace(t, w.admin)
	c.Finalize = func(context.Context, *Shop) (bool, error) { return true, nil }
	c.Desired = func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
		m.Add(settings(w.namespace, "a", nil), kreconcile.WithTakeOver(kreconcile.Set{Parent: shop, Namespace: c.Set.Namespace}))
		return nil
	}
	must(pass(t, c, cl, shop))
	assert.Nil(t, w.inventory())
	assert.Len(t, w.live(shop).GetFinalizers(), 1)
}

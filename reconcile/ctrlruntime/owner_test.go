package ctrlruntime_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// realClient returns a client of the real server, and a namespace there.
func realClient(t *testing.T) (client.WithWatch, string) {
	cfg := testenv.Real(t)
	c, err := client.NewWithWatch(cfg, client.Options{})
	require.NoError(t, err)
	return c, testenv.Namespace(t, cfg)
}

func TestAnOperatorThatMovesStillAdoptsItsChildren(t *testing.T) {
	test := func(t *testing.T, c client.Client, namespace string) {
		ctx, owner := t.Context(), settings(namespace, "owner", nil)
		require.NoError(t, c.Create(ctx, owner))
		for name, tc := range map[string]struct {
			writer       string
			isControlled bool
			adopt        kreconcile.Option
		}{
			"controlled":      {writer: "manager", isControlled: true},
			"same-manager":    {writer: "shop"},
			"adopted-manager": {writer: "manager", adopt: kreconcile.WithAdopt("manager")},
		} {
			old := settings(namespace, name, map[string]string{"a": "1"})
			_, err := controllerutil.CreateOrUpdate(ctx, client.WithFieldOwner(c, tc.writer), old, func() error {
				if tc.isControlled {
					return controllerutil.SetControllerReference(owner, old, c.Scheme())
				}
				return nil
			})
			require.NoError(t, err)
			desired := settings(namespace, name, map[string]string{"a": "2"})
			result := did(t, kreconcile.Updated)(forClient(t, c).Apply(ctx, desired, kreconcile.WithOwner(owner), tc.adopt))
			assert.Equal(t, "owner", metav1.GetControllerOf(result.Object).Name, name)
			assert.Empty(t, result.Warnings, name)
		}
	}
	t.Run("real", func(t *testing.T) {
		c, namespace := realClient(t)
		test(t, c, namespace)
	})
	t.Run("fake", func(t *testing.T) { test(t, crfake.NewFakeClient(), "shop") })
	t.Run("fake with managedFields", func(t *testing.T) { test(t, crfake.NewClientBuilder().WithReturnManagedFields().Build(), "shop") })
}

func TestTheGuardsOfOwnersHoldBehindAClientThatLooksLikeAFake(t *testing.T) {
	direct, namespace := realClient(t)
	c := interceptor.NewClient(direct, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			err := c.Get(ctx, key, obj, opts...)
			if apierrors.IsNotFound(err) {
				return apierrors.NewNotFound(corev1.Resource("configmaps"), key.Name)
			}
			return err
		},
	})
	ctx, applier := t.Context(), forClient(t, c)
	// With nothing but a name, the user's object has no managedFields, like a fake's.
	owner := settings(namespace, "owner", nil)
	require.NoError(t, direct.Create(ctx, owner))
	require.NoError(t, direct.Create(ctx, settings(namespace, "users", nil)))
	did(t, kreconcile.Created)(applier.Apply(ctx, settings(namespace, "ours", nil)))

	_, err := applier.Apply(ctx, settings(namespace, "users", nil), kreconcile.WithOwner(owner), kreconcile.WithAdopt("manager"))
	require.ErrorIs(t, err, kreconcile.ErrNotControlled)
	require.NoError(t, direct.Delete(ctx, owner))
	for _, name := range []string{"ours", "new"} {
		_, err = applier.Apply(ctx, settings(namespace, name, nil), kreconcile.WithOwner(owner))
		require.ErrorContains(t, err, "not in this cluster")
	}
}

package ctrlruntime_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

func managerWith(t *testing.T, cfg *rest.Config, opts client.Options) ctrl.Manager {
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{Client: opts, Metrics: metricsserver.Options{BindAddress: "0"}})
	require.NoError(t, err)
	return mgr
}

func TestADryRunClientIsRefused(t *testing.T) {
	opts := kreconcile.Options{FieldManager: "shop"}
	mgr := managerWith(t, testenv.Real(t), client.Options{DryRun: ptr.To(true)})
	_, err := ctrlruntime.ForManager(mgr, opts)
	require.ErrorContains(t, err, "WithDryRun")

	type wrapper struct{ client.Client }
	dry, stores := mgr.GetClient(), crfake.NewFakeClient()
	for _, c := range []client.Client{dry, client.WithFieldOwner(dry, "shop"), client.NewNamespacedClient(wrapper{dry}, "shop")} {
		_, err = ctrlruntime.ForClient(c, opts)
		require.ErrorContains(t, err, "WithDryRun")
	}

	type validating struct {
		client.Client
		check client.Client
	}
	for _, c := range []client.Client{validating{stores, dry}, interceptor.NewClient(stores, interceptor.Funcs{})} {
		forClient(t, c)
	}
	_, err = ctrlruntime.ForManager(managerWith(t, testenv.Real(t), client.Options{DryRun: ptr.To(false)}), opts)
	require.NoError(t, err)
}

func TestAnInformerThatCannotSyncIsPassedOver(t *testing.T) {
	admin := testenv.Real(t)
	namespace := testenv.Namespace(t, admin)
	withoutList := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "create", "patch"}}
	mgr := managerWith(t, testenv.Restricted(t, admin, namespace, withoutList), client.Options{})
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	require.True(t, mgr.GetCache().WaitForCacheSync(t.Context()))

	opts := kreconcile.Options{FieldManager: "shop", Cache: kreconcile.Cache{Kinds: []kreconcile.Object{&corev1.ConfigMap{}}}}
	fromManager, err := ctrlruntime.ForManager(mgr, opts)
	require.NoError(t, err)
	fromClient, err := ctrlruntime.ForClient(mgr.GetClient(), opts)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for name, applier := range map[string]*kreconcile.Applier{"manager": fromManager, "client": fromClient} {
		did(t, kreconcile.Created)(applier.Apply(ctx, settings(namespace, name, nil)))
		did(t, kreconcile.Unchanged)(applier.Apply(ctx, settings(namespace, name, nil)))
	}
}

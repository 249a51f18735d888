package ctrlruntime_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// This file backs docs/adopting.md. A Deployment restarts its pods exactly if its template changes.

// inherited returns a client of the real server, and a Deployment with a label that the new manifest lacks.
func inherited(t *testing.T) (client.Client, *appsv1.Deployment) {
	cfg := testenv.Real(t)
	c, err := client.New(cfg, client.Options{})
	require.NoError(t, err)
	old := deployment(testenv.Namespace(t, cfg))
	old.Labels["leftover"] = "yes"
	old.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
	return c, old
}

// successorOf is the manifest that the operator applies from now on. It leaves the replicas to others.
func successorOf(old *appsv1.Deployment) *appsv1.Deployment {
	desired := deployment(old.Namespace)
	desired.Spec.Replicas = nil
	desired.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
	return desired
}

func liveOf(t *testing.T, c client.Client, obj *appsv1.Deployment) *appsv1.Deployment {
	live := &appsv1.Deployment{}
	require.NoError(t, c.Get(t.Context(), client.ObjectKeyFromObject(obj), live))
	return live
}

func TestComingFromCreateOrUpdate(t *testing.T) {
	// The earlier manager may have had the operator's new name, or another.
	for _, earlier := range []string{"manager", "shop"} {
		ctx := t.Context()
		c, old := inherited(t)
		_, err := controllerutil.CreateOrUpdate(ctx, client.WithFieldOwner(c, earlier), old, func() error { return nil })
		require.NoError(t, err)
		theirs := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"theirs": "yes"}}}`))
		require.NoError(t, c.Patch(ctx, old, theirs, client.FieldOwner("someone")))
		applier, desired := forClient(t, c), successorOf(old)

		_, err = applier.Apply(ctx, desired)
		require.NoError(t, err)
		assert.Contains(t, liveOf(t, c, old).Labels, "leftover", "nothing of %s is pruned before it is adopted", earlier)

		plan, err := applier.Plan(ctx, desired, kreconcile.WithAdopt(earlier))
		require.NoError(t, err)
		require.Len(t, plan.Changes, 1)
		assert.Equal(t, "metadata.labels.leftover", plan.Changes[0].Path)

		did(t, kreconcile.Updated)(applier.Apply(ctx, desired, kreconcile.WithAdopt(earlier)))
		live := liveOf(t, c, old)
		assert.Equal(t, map[string]string{"team": "shop", "theirs": "yes"}, live.Labels)
		assert.Equal(t, old.Spec, live.Spec, "the replicas and the template stay")
		did(t, kreconcile.Unchanged)(forClient(t, c).Apply(ctx, desired, kreconcile.WithAdopt(earlier)))
		did(t, kreconcile.Unchanged)(forClient(t, c).Apply(ctx, desired))
	}
}

func TestComingFromBareServerSideApply(t *testing.T) {
	ctx := t.Context()
	c, old := inherited(t)
	old.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	body, err := client.MergeFrom(&appsv1.Deployment{}).Data(old)
	require.NoError(t, err)
	require.NoError(t, c.Patch(ctx, old, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("shop")))

	did(t, kreconcile.Updated)(forClient(t, c).Apply(ctx, successorOf(old)))
	live := liveOf(t, c, old)
	assert.NotContains(t, live.Labels, "leftover", "the same manager needs no WithAdopt")
	assert.Equal(t, old.Spec, live.Spec)
}

// Helm is not run. The object is created under its manager, with the metadata that it and a chart add.
func TestComingFromHelm(t *testing.T) {
	ctx := t.Context()
	c, old := inherited(t)
	old.Labels["app.kubernetes.io/managed-by"] = "Helm"
	old.Annotations = map[string]string{"meta.helm.sh/release-name": "web"}
	old.Spec.Template.Annotations = map[string]string{"checksum/config": "1"}
	require.NoError(t, c.Create(ctx, old, client.FieldOwner("helm")))
	applier, desired := forClient(t, c), successorOf(old)

	plan := did(t, kreconcile.Updated)(applier.Plan(ctx, desired, kreconcile.WithAdopt("helm")))
	var planned appsv1.Deployment
	require.NoError(t, plan.Into(&planned))
	assert.Empty(t, planned.Spec.Template.Annotations, "without the chart's annotation, the pods would restart")

	desired.Spec.Template.Annotations = old.Spec.Template.Annotations
	did(t, kreconcile.Updated)(applier.Apply(ctx, desired, kreconcile.WithAdopt("helm")))
	live := liveOf(t, c, old)
	assert.Equal(t, desired.Labels, live.Labels)
	assert.NotContains(t, live.Annotations, "meta.helm.sh/release-name")
	assert.Equal(t, old.Spec, live.Spec)
}

func TestATenantsApplierMustNotShareTheOperatorsCache(t *testing.T) {
	ctx, cfg := t.Context(), testenv.Real(t)
	s := startManager(t, cfg)
	desired := settings(s.namespace, "private", map[string]string{"a": "1"})
	did(t, kreconcile.Created)(forClient(t, s.direct).Apply(ctx, desired))
	s.awaitCache()

	asTenant := rest.CopyConfig(cfg)
	asTenant.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:tenant:deployer"}
	applier, err := kreconcile.NewForConfig(asTenant, kreconcile.Options{FieldManager: "shop"})
	require.NoError(t, err)
	_, err = applier.Apply(ctx, desired)
	assert.True(t, apierrors.IsForbidden(err), err)

	// With the operator's cache no request is made, so RBAC is never asked.
	tenantClient, err := client.New(asTenant, client.Options{Cache: &client.CacheOptions{Reader: s.manager.GetCache()}})
	require.NoError(t, err)
	sharing, err := ctrlruntime.ForClient(tenantClient, kreconcile.Options{FieldManager: "shop", Cache: kreconcile.Cache{Kinds: []kreconcile.Object{&corev1.ConfigMap{}}}})
	require.NoError(t, err)
	leaked := did(t, kreconcile.Unchanged)(sharing.Apply(ctx, desired))
	assert.Equal(t, map[string]any{"a": "1"}, leaked.Object.Object["data"])
}

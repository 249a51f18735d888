package ctrlruntime_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// isRetried is controller-runtime's own test.
func isRetried(err error) bool { return err != nil && !errors.Is(err, crreconcile.TerminalError(nil)) }

func TestAPassingErrorIsRetriedBesideATerminalError(t *testing.T) {
	_, ours := forClient(t, crfake.NewFakeClient()).Apply(t.Context(), nil)
	theirs := fmt.Errorf("on the spec: %w", crreconcile.TerminalError(errors.New("bad size")))
	passing := apierrors.NewConflict(corev1.Resource("pods"), "web", assert.AnError)

	for _, joined := range []error{errors.Join(theirs, passing), fmt.Errorf("wrapped: %w", errors.Join(ours, errors.Join(passing, theirs)))} {
		_, err := ctrlruntime.Result(joined)
		assert.True(t, isRetried(err))
		assert.True(t, apierrors.IsConflict(err))
		require.ErrorIs(t, err, passing)
		require.EqualError(t, err, joined.Error())
	}
	for _, final := range []error{theirs, errors.Join(theirs, ours)} {
		_, err := ctrlruntime.Result(final)
		require.Error(t, err)
		assert.False(t, isRetried(err))
	}
}

func TestATerminalErrorIsShownThoughTheFirstStatusWasStale(t *testing.T) {
	ctx, site, scheme := t.Context(), publicSite(), siteScheme()
	site.Annotations = map[string]string{"eno.azure.io/disable-reconciliation": "perhaps"}
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{site}})
	c, err := client.New(cluster.Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(site)}
	require.NoError(t, c.Get(ctx, request.NamespacedName, site))
	oldCache := crfake.NewClientBuilder().WithScheme(scheme).WithObjects(site.DeepCopyObject().(*Site)).Build()
	site.Labels = map[string]string{"edited": "yes"}
	require.NoError(t, c.Update(ctx, site))

	r := &SiteReconciler{client: oldCache, applier: forClient(t, c)}
	_, err = r.Reconcile(ctx, request)
	require.True(t, isRetried(err), err)

	r.client = c
	_, err = r.Reconcile(ctx, request)
	require.ErrorContains(t, err, "not a boolean")
	assert.False(t, isRetried(err))
	require.NoError(t, c.Get(ctx, request.NamespacedName, site))
	assert.True(t, meta.IsStatusConditionFalse(site.Status.Conditions, "Ready"))
}

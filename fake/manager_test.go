package fake_test

import (
	"context"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/fake"
)

const paintFinalizer = "test.example/paint"

// painter keeps a ConfigMap with each Widget's colour.
type painter struct {
	client.Client
	events record.EventRecorder
}

func (p painter) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := p.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if widget.DeletionTimestamp != nil {
		controllerutil.RemoveFinalizer(&widget, paintFinalizer)
		return ctrl.Result{}, p.Update(ctx, &widget)
	}
	if controllerutil.AddFinalizer(&widget, paintFinalizer) {
		return ctrl.Result{}, p.Update(ctx, &widget)
	}
	child := configMap(widget.Name)
	if _, err := ctrl.CreateOrUpdate(ctx, p, child, func() error {
		child.Data = map[string]string{"colour": widget.Spec.Colour}
		return ctrl.SetControllerReference(&widget, child, p.Scheme())
	}); err != nil {
		return ctrl.Result{}, err
	}
	p.events.Event(&widget, corev1.EventTypeNormal, "Painted", widget.Spec.Colour)
	widget.Status.Painted = widget.Spec.Colour
	return ctrl.Result{}, p.Status().Update(ctx, &widget)
}

func runPainter(t *testing.T, cluster *fake.Cluster) {
	ctrl.SetLogger(logr.Discard())
	manager, err := ctrl.NewManager(cluster.Config(), ctrl.Options{
		Scheme: widgetScheme(t), Metrics: metrics.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: ptr.To(true)},
		LeaderElection: true, LeaderElectionID: "painter", LeaderElectionNamespace: "default",
	})
	require.NoError(t, err)
	require.NoError(t, ctrl.NewControllerManagedBy(manager).
		For(&Widget{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}, builder.OnlyMetadata).
		Complete(painter{manager.GetClient(), manager.GetEventRecorderFor("painter")}))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
}

func TestAControllerRuntimeManagerRunsOnIt(t *testing.T) {
	cluster, ctx := fake.New(t, fake.Options{Scheme: widgetScheme(t)}), t.Context()
	runPainter(t, cluster)
	c, err := client.New(cluster.ConfigAs("user"), client.Options{Scheme: widgetScheme(t)})
	require.NoError(t, err)
	widget, child := &Widget{ObjectMeta: named("a"), Spec: WidgetSpec{Colour: "red"}}, configMap("a")
	get := func(obj client.Object) error { return c.Get(ctx, client.ObjectKeyFromObject(obj), obj) }
	eventually := func(what string, holds func() bool) { require.Eventually(t, holds, patience, tick, what) }

	require.NoError(t, c.Create(ctx, widget))
	eventually("status", func() bool { return get(widget) == nil && widget.Status.Painted == "red" })
	assert.Equal(t, int64(1), widget.Generation)

	require.NoError(t, c.Patch(ctx, child, client.RawPatch("application/merge-patch+json", []byte(`{"data":{"colour":"blue"}}`))))
	eventually("repair", func() bool { return get(child) == nil && child.Data["colour"] == "red" })

	eventually("event", func() bool {
		var events corev1.EventList
		return c.List(ctx, &events, client.MatchingFields{"reason": "Painted"}) == nil && len(events.Items) > 0
	})

	require.NoError(t, c.Delete(ctx, widget))
	eventually("deletion", func() bool { return apierrors.IsNotFound(get(widget)) })
	assert.True(t, apierrors.IsNotFound(get(child)), "the child goes with its owner")
}

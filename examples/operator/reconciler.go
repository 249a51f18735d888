package main

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

const operatorName = "app-operator"

// reconciler writes an App's children through the Applier, and the App itself through the client.
type reconciler struct {
	client  client.Client
	applier *kreconcile.Applier
}

func newReconciler(cfg *rest.Config, c client.Client, events record.EventRecorder, disableSSA bool) (*reconciler, error) {
	applier, err := kreconcile.NewForConfig(cfg, kreconcile.Options{
		FieldManager: operatorName,
		Scheme:       c.Scheme(),
		DisableSSA:   disableSSA,
		Observe:      observer{events}.observe,
		Cache: kreconcile.Cache{
			Kinds: childKinds(),
			Get: func(ctx context.Context, key types.NamespacedName, into kreconcile.Object) error {
				return c.Get(ctx, key, into)
			},
		},
	})
	return &reconciler{client: c, applier: applier}, err
}

// Reconcile converges one App.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := &App{}
	if err := r.client.Get(ctx, request.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ctx = withApp(ctx, app)
	if app.DeletionTimestamp != nil {
		return r.finalize(ctx, app)
	}
	if err := r.addFinalizer(ctx, app); err != nil {
		return ctrl.Result{}, err
	}
	results, err := r.converge(ctx, app)
	if statusErr := r.writeStatus(ctx, app, results, err); statusErr != nil {
		return ctrl.Result{}, statusErr
	}
	if kreconcile.IsTerminal(err) {
		return ctrl.Result{}, reconcile.TerminalError(err)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: soonest(results)}, nil
}

// converge stops at the first error, since each step relies on those before it.
func (r *reconciler) converge(ctx context.Context, app *App) (results []kreconcile.Result, err error) {
	opts := []kreconcile.Option{kreconcile.WithOwner(app), kreconcile.WithParent(app)}
	children := []kreconcile.Object{secret(app), service(app), migration(app), deployment(app)}
	if app.Spec.Autoscaling != nil {
		children = append(children, autoscaler(app))
	} else {
		// The autoscaler goes before the Deployment takes its replicas back, or the two would fight.
		result, err := r.applier.Delete(ctx, autoscaler(app), opts...)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	for _, child := range children {
		result, err := r.applier.Apply(ctx, child, opts...)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

// soonest returns the shortest RequeueAfter that is not zero.
func soonest(results []kreconcile.Result) (after time.Duration) {
	for _, result := range results {
		if result.RequeueAfter > 0 {
			after = min(cmp.Or(after, result.RequeueAfter), result.RequeueAfter)
		}
	}
	return after
}

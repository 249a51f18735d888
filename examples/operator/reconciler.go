package main

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

const (
	// finalizer holds a deleted App until its members are gone, so that they go in order.
	finalizer          = "demo.example.com/drain"
	conditionConverged = "Converged"
)

// reconciler reads through the client, and writes through the Applier.
type reconciler struct {
	client  client.Client
	applier *kreconcile.Applier
}

// Reconcile converges one App. If the App is being deleted, ApplySet deletes the members instead.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := &App{}
	if err := r.client.Get(ctx, request.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ctx = withApp(ctx, app)

	// With PruneFirst the autoscaler goes before the Deployment takes its replicas back, or the two would fight.
	set := kreconcile.Set{Parent: app, Labels: managedLabels(), Finalizer: finalizer, Prune: kreconcile.PruneFirst}
	set.Add(secret(app), kreconcile.WithSetIfAbsent("data.TOKEN"))
	set.Add(service(app))
	set.Add(migration(app))
	set.Add(deployment(app))
	if app.Spec.Autoscaling != nil {
		set.Add(autoscaler(app)) // pruned when it is switched off
	}
	result, err := r.applier.ApplySet(ctx, set, kreconcile.WithOwner(app))

	copyReadyReplicas(app, result)
	meta.SetStatusCondition(&app.Status.Conditions, result.Condition(conditionConverged))
	status, statusErr := r.applier.ApplyStatus(ctx, app)
	return ctrlruntime.Result(errors.Join(err, client.IgnoreNotFound(statusErr)), result.RequeueAfter, status.RequeueAfter)
}

// copyReadyReplicas keeps the App's last number if this pass did not get as far as the Deployment.
func copyReadyReplicas(app *App, result kreconcile.SetResult) {
	for _, member := range result.Members {
		var live appsv1.Deployment
		if member.Ref.Kind == "Deployment" && member.Into(&live) == nil {
			app.Status.ReadyReplicas = live.Status.ReadyReplicas
		}
	}
}

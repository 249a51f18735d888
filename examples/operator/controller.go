package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

const (
	// operatorName is the field manager. Pruning goes by it, so it never changes.
	operatorName = "app-operator"
	// finalizer holds a deleted App until its members are gone, so that they go in order.
	finalizer          = "demo.example.com/drain"
	conditionConverged = "Converged"
)

func newController(opts options) ctrlruntime.Controller[*App] {
	return ctrlruntime.Controller[*App]{
		Options: kreconcile.Options{FieldManager: operatorName, DisableSSA: opts.disableSSA, Observe: opts.observe},
		// With PruneFirst the autoscaler goes before the Deployment takes its replicas back, or the two would fight.
		Set:       kreconcile.Set{Finalizer: finalizer, Prune: kreconcile.PruneFirst},
		Condition: conditionConverged,
		Desired:   desired,
		Status:    copyReadyReplicas,
	}
}

func desired(ctx context.Context, app *App, members *ctrlruntime.Members) error {
	// An App's users may ask for a replace, which a parent does not lend by default.
	lent := kreconcile.WithParent(app)
	environment := secret(app)
	members.Add(environment, lent, kreconcile.WithSetIfAbsent("data.TOKEN"))
	members.Add(service(app), lent)
	members.Add(migration(app), lent)
	members.Add(deployment(app), lent, kreconcile.WithRestartOn(environment))
	if app.Spec.Autoscaling != nil {
		members.Add(autoscaler(app), lent) // pruned when it is switched off
	}
	return deleteUnlistedAutoscaler(ctx, app, members.Applier)
}

// copyReadyReplicas keeps the App's last number if this pass did not get as far as the Deployment.
func copyReadyReplicas(_ context.Context, app *App, result kreconcile.SetResult) error {
	var live appsv1.Deployment
	if member, ok := result.Member(deployment(app)); ok && member.Into(&live) == nil {
		app.Status.ReadyReplicas = live.Status.ReadyReplicas
	}
	return nil
}

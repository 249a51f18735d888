package main

import (
	"context"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// upgrader is for Apps from a version of the operator that used no set. A new operator needs none.
//
// The set adopts every object that the App still wants, in place, because the field manager and the
// finalizer have kept their names. But it prunes only what it has listed. It never sees an autoscaler
// that was switched off while no operator ran, or while the App was paused.
type upgrader struct{ *reconciler }

// Reconcile deletes such an autoscaler, and then converges the App.
func (u upgrader) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	err := client.IgnoreNotFound(u.deleteUnlistedAutoscaler(ctx, request.NamespacedName))
	// A terminal error comes from the App's directives, and the reconciler reports those.
	if needsRetry := err != nil && !kreconcile.IsTerminal(err); needsRetry {
		return ctrl.Result{}, err
	}
	return u.reconciler.Reconcile(ctx, request)
}

func (u upgrader) deleteUnlistedAutoscaler(ctx context.Context, key client.ObjectKey) error {
	app, live := &App{}, &autoscalingv2.HorizontalPodAutoscaler{}
	if err := u.client.Get(ctx, key, app); err != nil || app.Spec.Autoscaling != nil {
		return err
	}
	if err := u.client.Get(ctx, key, live); err != nil {
		return err
	}
	if _, isMember := kreconcile.ParentOf(live); isMember || !metav1.IsControlledBy(live, app) {
		return nil
	}
	unwanted := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: autoscalerMeta(app)}
	_, err := u.applier.Delete(withApp(ctx, app), unwanted, kreconcile.WithOwner(app), kreconcile.WithParent(app))
	return err
}

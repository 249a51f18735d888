package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// finalizer holds an App until its Service is gone, so that traffic stops before the pods do.
// The garbage collector deletes the other children.
const finalizer = "demo.example.com/drain"

func (r *reconciler) addFinalizer(ctx context.Context, app *App) error {
	return r.editFinalizers(ctx, app, controllerutil.AddFinalizer)
}

func (r *reconciler) finalize(ctx context.Context, app *App) (ctrl.Result, error) {
	live := &corev1.Service{}
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(app), live); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	// After kubectl delete --cascade=orphan the Service is to stay.
	if metav1.IsControlledBy(live, app) && !controllerutil.ContainsFinalizer(app, metav1.FinalizerOrphanDependents) {
		result, err := r.applier.Delete(ctx, service(app), kreconcile.WithOwner(app))
		if err != nil || result.RequeueAfter > 0 {
			return ctrl.Result{RequeueAfter: result.RequeueAfter}, err
		}
	}
	return ctrl.Result{}, client.IgnoreNotFound(r.editFinalizers(ctx, app, controllerutil.RemoveFinalizer))
}

// editFinalizers takes the optimistic lock because a merge patch replaces the whole list.
func (r *reconciler) editFinalizers(ctx context.Context, app *App, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(app.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !edit(app, finalizer) {
		return nil
	}
	return r.client.Patch(ctx, app, patch)
}

package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

const conditionConverged = "Converged"

// writeStatus writes only a status that differs, as every write to the App starts another pass.
func (r *reconciler) writeStatus(ctx context.Context, app *App, results []kreconcile.Result, failure error) error {
	next := app.DeepCopy()
	condition := converged(results, failure)
	condition.Type, condition.ObservedGeneration = conditionConverged, app.Generation
	meta.SetStatusCondition(&next.Status.Conditions, condition)
	for _, result := range results {
		if result.Ref.Kind == "Deployment" && result.Object != nil {
			var live appsv1.Deployment
			if err := result.Into(&live); err != nil {
				return err
			}
			next.Status.ReadyReplicas = live.Status.ReadyReplicas
		}
	}
	if equality.Semantic.DeepEqual(app.Status, next.Status) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, next, client.MergeFrom(app)))
}

func converged(results []kreconcile.Result, failure error) metav1.Condition {
	switch {
	case kreconcile.IsTerminal(failure):
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: "Invalid", Message: failure.Error()}
	case failure != nil:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: "Retrying", Message: failure.Error()}
	}
	for _, result := range results {
		// A Deleted with a RequeueAfter is still under way.
		if result.Action == kreconcile.Skipped || result.Action == kreconcile.Deleted && result.RequeueAfter > 0 {
			return metav1.Condition{Status: metav1.ConditionFalse, Reason: "Waiting", Message: result.String() + ": " + result.Reason}
		}
	}
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: "Applied"}
}

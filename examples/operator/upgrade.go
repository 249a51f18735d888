package main

import (
	"context"
	"errors"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// deleteUnlistedAutoscaler is for Apps from a version of the operator that used no set. A new operator needs none.
//
// The set adopts every object that the App still wants, in place, because the field manager and the
// finalizer have kept their names. But it prunes only what it has listed. It never sees an autoscaler
// that was switched off while no operator ran, or while the App was paused.
func deleteUnlistedAutoscaler(ctx context.Context, app *App, applier *kreconcile.Applier) error {
	// That version gave neither of these reasons, so an App at rest costs no request.
	condition := meta.FindStatusCondition(app.Status.Conditions, conditionConverged)
	isNewOrUpgraded := condition == nil || condition.Reason == "Ready" || condition.Reason == "Progressing"
	if isNewOrUpgraded || app.Spec.Autoscaling != nil {
		return nil
	}
	unwanted := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: autoscalerMeta(app)}
	_, err := applier.Delete(ctx, unwanted, kreconcile.WithOwner(app))
	if errors.Is(err, kreconcile.ErrNotControlled) {
		return nil // someone else's
	}
	return err
}

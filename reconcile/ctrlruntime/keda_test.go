package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// This file is a controller in the manner of KEDA's. scaling_test.go runs it on three clusters.

const (
	pausedReplicas = "scaling.example/paused-replicas"
	scaledBy       = "scaling.example/scaled-by"
	finalizer      = "scaling.example/unlabel"
)

type scaler struct {
	client  client.Reader
	applier *kreconcile.Applier
}

func (r *scaler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var so ScaledObject
	if err := r.client.Get(ctx, req.NamespacedName, &so); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	target := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: so.Namespace, Name: so.Spec.Target}}
	if so.DeletionTimestamp != nil {
		_, err := r.applier.ReleaseFields(ctx, target)
		if err == nil {
			_, err = r.applier.ReleaseFields(ctx, &so)
		}
		return ctrlruntime.Result(err)
	}

	requeueAfter, err := r.scale(ctx, &so, target)
	if err != nil {
		meta.SetStatusCondition(&so.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Failed", Message: err.Error()})
	}
	status, statusErr := r.applier.ApplyStatus(ctx, &so)
	return ctrlruntime.Result(errors.Join(err, client.IgnoreNotFound(statusErr)), requeueAfter, status.RequeueAfter)
}

func (r *scaler) scale(ctx context.Context, so *ScaledObject, target *appsv1.Deployment) (time.Duration, error) {
	held := &ScaledObject{ObjectMeta: metav1.ObjectMeta{Namespace: so.Namespace, Name: so.Name, UID: so.UID, Finalizers: []string{finalizer}}}
	if _, err := r.applier.ApplyFields(ctx, held); err != nil {
		return 0, err
	}

	set := kreconcile.Set{Parent: so, AllowEmpty: true}
	target.Labels = map[string]string{scaledBy: so.Name}
	paused := metav1.Condition{Type: "Paused", Status: metav1.ConditionFalse, Reason: "Scaling"}
	if text := so.Annotations[pausedReplicas]; text == "" {
		set.Add(autoscalerFor(so))
		so.Status.HPAName = so.Name
	} else {
		replicas, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return 0, fmt.Errorf("annotation %s: %w", pausedReplicas, err)
		}
		target.Spec.Replicas = ptr.To(int32(replicas))
		so.Status.HPAName, paused.Status, paused.Reason = "", metav1.ConditionTrue, "Annotated"
	}

	result, err := r.applier.ApplySet(ctx, set, kreconcile.WithOwner(so))
	if err == nil {
		_, err = r.applier.ApplyFields(ctx, target)
	}
	meta.SetStatusCondition(&so.Status.Conditions, result.Condition("Ready"))
	meta.SetStatusCondition(&so.Status.Conditions, paused)
	return result.RequeueAfter, err
}

func autoscalerFor(so *ScaledObject) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: so.Name},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: so.Spec.Target},
			MaxReplicas:    so.Spec.MaxReplicas,
		},
	}
}

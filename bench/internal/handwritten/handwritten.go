// Package handwritten has what the operators without kconverge share: watches, pruning and the status.
package handwritten

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/bench/internal/shop"
)

// Reconciler converges Shops.
type Reconciler struct {
	Client client.Client
	// Empty returns an object in the form in which its kind is watched and cached.
	Empty func(schema.GroupVersionKind) client.Object
	// Converge writes the members with their owner references, and returns the live Deployment.
	Converge func(ctx context.Context, parent *shop.Shop, members []client.Object) (*appsv1.Deployment, error)
}

// Complete spares the passes that a careful author would: those for a new status of the parent, and
// for the creation of a member.
func (r *Reconciler) Complete(b *builder.Builder) error {
	b = b.For(&shop.Shop{}, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	for _, kind := range shop.MemberKinds {
		b = b.Owns(r.Empty(kind), builder.WithPredicates(predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}))
	}
	return b.Complete(r)
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	parent := &shop.Shop{}
	if err := r.Client.Get(ctx, request.NamespacedName, parent); err != nil || parent.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	members := parent.Members()
	unwanted := slices.DeleteFunc(slices.Clone(shop.MemberKinds), func(kind schema.GroupVersionKind) bool {
		return slices.ContainsFunc(members, func(member client.Object) bool { return member.GetObjectKind().GroupVersionKind() == kind })
	})
	deployment, err := r.Converge(ctx, parent, members)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, kind := range unwanted {
		if err := r.prune(ctx, parent, kind); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, r.report(ctx, parent, deployment)
}

func (r *Reconciler) prune(ctx context.Context, parent *shop.Shop, kind schema.GroupVersionKind) error {
	live := r.Empty(kind)
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(parent), live); err != nil || !metav1.IsControlledBy(live, parent) {
		return err
	}
	return r.Client.Delete(ctx, live, client.Preconditions{UID: ptr.To(live.GetUID())})
}

// report writes the status only if it differs. A patch cannot conflict, as an update from the cache would.
func (r *Reconciler) report(ctx context.Context, parent *shop.Shop, deployment *appsv1.Deployment) error {
	condition := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionFalse, Reason: "Progressing", Message: "the Deployment is rolling out", ObservedGeneration: parent.Generation,
	}
	status, replicas := deployment.Status, *deployment.Spec.Replicas
	if status.ObservedGeneration == deployment.Generation && status.UpdatedReplicas == replicas && status.AvailableReplicas == replicas {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Ready", "the Deployment has rolled out"
	}
	before := parent.DeepCopy()
	if !meta.SetStatusCondition(&parent.Status.Conditions, condition) {
		return nil
	}
	parent.Status.ObservedGeneration = parent.Generation
	return r.Client.Status().Patch(ctx, parent, client.MergeFrom(before))
}

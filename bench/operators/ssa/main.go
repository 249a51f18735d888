//go:build linux

// Ssa is an operator that applies every member in every pass. The replies tell it all that it needs,
// so it caches only metadata.
package main

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/bench/internal/handwritten"
	"github.com/kconverge/kconverge/bench/internal/process"
	"github.com/kconverge/kconverge/bench/internal/shop"
)

func main() { process.Main(ctrl.Options{}, setUp) }

func setUp(mgr ctrl.Manager, b *builder.Builder) error {
	r := &handwritten.Reconciler{Client: mgr.GetClient()}
	r.Empty = func(kind schema.GroupVersionKind) client.Object {
		obj := &metav1.PartialObjectMetadata{}
		obj.SetGroupVersionKind(kind)
		return obj
	}
	r.Converge = func(ctx context.Context, parent *shop.Shop, members []client.Object) (deployment *appsv1.Deployment, _ error) {
		for _, member := range members {
			if err := apply(ctx, r.Client, parent, member); err != nil {
				return nil, err
			}
			if live, isDeployment := member.(*appsv1.Deployment); isDeployment {
				deployment = live
			}
		}
		return deployment, nil
	}
	return r.Complete(b)
}

// apply sends the struct as it is and takes the reply in protobuf, which is the least that an apply can cost.
func apply(ctx context.Context, c client.Client, parent *shop.Shop, member client.Object) error {
	if err := ctrl.SetControllerReference(parent, member, c.Scheme()); err != nil {
		return err
	}
	body, err := json.Marshal(member)
	if err != nil {
		return err
	}
	return c.Patch(ctx, member, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner(shop.FieldManager), client.ForceOwnership)
}

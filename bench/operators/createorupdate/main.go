//go:build linux

// Createorupdate is an operator in kubebuilder's style: typed objects, the manager's default cache,
// and controllerutil.CreateOrUpdate.
package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/bench/internal/handtuned"
	"github.com/kconverge/kconverge/bench/internal/handwritten"
	"github.com/kconverge/kconverge/bench/internal/process"
	"github.com/kconverge/kconverge/bench/internal/shop"
)

func main() { process.Main(ctrl.Options{}, setUp) }

func setUp(mgr ctrl.Manager, b *builder.Builder) error {
	r := &handwritten.Reconciler{Client: mgr.GetClient()}
	r.Empty = func(kind schema.GroupVersionKind) client.Object {
		obj, err := mgr.GetScheme().New(kind)
		utilruntime.Must(err)
		return obj.(client.Object)
	}
	r.Converge = func(ctx context.Context, parent *shop.Shop, members []client.Object) (deployment *appsv1.Deployment, _ error) {
		for _, member := range members {
			live, err := handtuned.CreateOrUpdate(ctx, r.Client, parent, member)
			if err != nil {
				return nil, err
			}
			if live, isDeployment := live.(*appsv1.Deployment); isDeployment {
				deployment = live
			}
		}
		return deployment, nil
	}
	return r.Complete(b)
}

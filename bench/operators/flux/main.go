//go:build linux

// Flux is an operator on Flux's ssa package. It reads from a cache, which spares a request for each
// member, and that cache holds only the objects with the operator's label.
package main

import (
	"context"

	"github.com/fluxcd/pkg/ssa"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/bench/internal/handwritten"
	"github.com/kconverge/kconverge/bench/internal/process"
	"github.com/kconverge/kconverge/bench/internal/shop"
)

func main() {
	process.Main(ctrl.Options{
		Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		Cache: cache.Options{
			DefaultLabelSelector: labels.SelectorFromSet(labels.Set{shop.ManagedByLabel: shop.FieldManager}),
			ByObject:             map[client.Object]cache.ByObject{&shop.Shop{}: {Label: labels.Everything()}},
		},
	}, setUp)
}

func empty(kind schema.GroupVersionKind) client.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

func setUp(mgr ctrl.Manager, b *builder.Builder) error {
	r := &handwritten.Reconciler{Client: mgr.GetClient(), Empty: empty}
	resources := ssa.NewResourceManager(r.Client, nil, ssa.Owner{Field: shop.FieldManager, Group: "shops.example"})
	r.Converge = func(ctx context.Context, parent *shop.Shop, members []client.Object) (*appsv1.Deployment, error) {
		var objects []*unstructured.Unstructured
		for _, member := range members {
			if err := ctrl.SetControllerReference(parent, member, mgr.GetScheme()); err != nil {
				return nil, err
			}
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(member)
			if err != nil {
				return nil, err
			}
			delete(content, "status")
			objects = append(objects, &unstructured.Unstructured{Object: content})
		}
		if _, err := resources.ApplyAll(ctx, objects, ssa.DefaultApplyOptions()); err != nil {
			return nil, err
		}
		return cachedDeployment(ctx, r.Client, parent)
	}
	return r.Complete(b)
}

// cachedDeployment stands in for the reply, which ApplyAll does not return. One that is too new for the
// cache has not rolled out.
func cachedDeployment(ctx context.Context, c client.Client, parent *shop.Shop) (*appsv1.Deployment, error) {
	cached := empty(appsv1.SchemeGroupVersion.WithKind("Deployment")).(*unstructured.Unstructured)
	deployment := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: ptr.To[int32](1)}}
	if err := c.Get(ctx, client.ObjectKeyFromObject(parent), cached); err != nil {
		return deployment, client.IgnoreNotFound(err)
	}
	return deployment, runtime.DefaultUnstructuredConverter.FromUnstructured(cached.Object, deployment)
}

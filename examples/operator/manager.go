package main

import (
	"fmt"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// operatorName is the field manager. Pruning goes by it, so it never changes.
const operatorName = "app-operator"

func newManager(cfg *rest.Config, opts options, log logr.Logger) (ctrl.Manager, error) {
	manager, err := ctrl.NewManager(cfg, ctrl.Options{
		Scheme:  scheme,
		Logger:  log,
		Cache:   cacheOptions(opts.namespace),
		Metrics: metricsserver.Options{BindAddress: metricsAddress(opts.metricsPort)},
		// The tests start many managers in one process, each with a controller of the same name.
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	})
	if err != nil {
		return nil, err
	}
	applier, err := ctrlruntime.ForManager(manager, kreconcile.Options{
		FieldManager: operatorName,
		Cache:        kreconcile.Cache{Kinds: append(ownedKinds(), &App{})},
		DisableSSA:   opts.disableSSA,
		Observe:      observer{manager.GetEventRecorderFor(operatorName)}.observe,
	})
	if err != nil {
		return nil, err
	}
	builder := ctrl.NewControllerManagedBy(manager).For(&App{})
	for _, kind := range ownedKinds() {
		builder = builder.Owns(kind)
	}
	r := &reconciler{client: manager.GetClient(), applier: applier}
	return manager, builder.Complete(upgrader{r})
}

// ownedKinds are those of the members, and ConfigMap for the set's inventory.
func ownedKinds() []kreconcile.Object {
	return []kreconcile.Object{
		&corev1.Secret{}, &corev1.Service{}, &batchv1.Job{}, &appsv1.Deployment{}, &autoscalingv2.HorizontalPodAutoscaler{},
		&corev1.ConfigMap{},
	}
}

// cacheOptions keeps others' objects, above all their Secrets, out of memory. It leaves
// managedFields in, without which the Applier has to ask the server more often.
func cacheOptions(namespace string) cache.Options {
	opts := cache.Options{ByObject: map[client.Object]cache.ByObject{}}
	for _, kind := range ownedKinds() {
		opts.ByObject[kind] = cache.ByObject{Label: labels.SelectorFromSet(managedLabels())}
	}
	if namespace != "" {
		opts.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return opts
}

func metricsAddress(port uint) string {
	if port == 0 {
		return "0" // no listener
	}
	return fmt.Sprintf("127.0.0.1:%d", port)
}

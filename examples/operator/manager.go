package main

import (
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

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
	r, err := newReconciler(manager.GetConfig(), manager.GetClient(), manager.GetEventRecorderFor(operatorName), opts.disableSSA)
	if err != nil {
		return nil, err
	}
	builder := ctrl.NewControllerManagedBy(manager).For(&App{})
	for _, kind := range childKinds() {
		builder = builder.Owns(kind)
	}
	return manager, builder.Complete(r)
}

// cacheOptions keeps others' objects, above all their Secrets, out of memory. It leaves
// managedFields in, without which the Applier has to ask the server more often.
func cacheOptions(namespace string) cache.Options {
	opts := cache.Options{ByObject: map[client.Object]cache.ByObject{}}
	for _, kind := range childKinds() {
		opts.ByObject[kind] = cache.ByObject{Label: labels.SelectorFromSet(labels.Set{managedByLabel: operatorName})}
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

package main

import (
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func newManager(cfg *rest.Config, opts options, log logr.Logger) (ctrl.Manager, error) {
	settings := ctrl.Options{
		Scheme:  scheme,
		Logger:  log,
		Metrics: metricsserver.Options{BindAddress: metricsAddress(opts.metricsPort)},
		// The tests start many managers in one process, each with a controller of the same name.
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	}
	if opts.namespace != "" {
		settings.Cache.DefaultNamespaces = map[string]cache.Config{opts.namespace: {}}
	}
	manager, err := ctrl.NewManager(cfg, settings)
	if err != nil {
		return nil, err
	}
	return manager, newController(opts).SetupWithManager(manager)
}

func metricsAddress(port uint) string {
	if port == 0 {
		return "0" // no listener
	}
	return fmt.Sprintf("127.0.0.1:%d", port)
}

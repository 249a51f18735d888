package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// The ConfigMap of this name says which release the operator keeps installed.
const wishNamespace, wishName = "kube-system", "greeter"

// operator names no kind of a member. It watches each from its first use: the cluster-scoped ones, and
// Greetings once their CRD is there. Those can have no reference to a ConfigMap, so that gets a finalizer.
var operator = ctrlruntime.Controller[*corev1.ConfigMap]{
	Options: reconcile.Options{FieldManager: "greeter-operator"},
	Set:     greeter,
	Desired: func(_ context.Context, wish *corev1.ConfigMap, members *ctrlruntime.Members) error {
		release := wish.Data["release"]
		if !slices.Contains(releases, release) {
			return fmt.Errorf("there is no release %q; set the key release to one of %q", release, releases)
		}
		objects, err := manifestsOf(release)
		for _, obj := range objects {
			members.Add(obj)
		}
		return err
	},
}

// operate runs until ctx ends.
func operate(ctx context.Context, cfg *rest.Config) error {
	onlyTheWish := cache.Config{FieldSelector: fields.OneTermEqualSelector("metadata.name", wishName)}
	manager, err := ctrl.NewManager(cfg, ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{wishNamespace: onlyTheWish}},
		Metrics: metricsserver.Options{BindAddress: "0"},
		// The tests start several managers in one process.
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	})
	if err != nil {
		return err
	}
	if err := operator.SetupWithManager(manager); err != nil {
		return err
	}
	return manager.Start(ctx)
}

package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// announcer also labels a Site's namespace, once the Site is ready.
type announcer struct {
	client  client.Client
	applier *kreconcile.Applier
}

func setUpAnnouncer(manager ctrl.Manager) error {
	applier, members, err := ctrlruntime.Watch(manager, &Site{}, kreconcile.Options{FieldManager: "site-operator"})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).For(&Site{}).WatchesRawSource(members).
		Complete(&announcer{client: manager.GetClient(), applier: applier})
}

func (r *announcer) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.client.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	set := kreconcile.Set{Parent: site}
	set.Add(settingsFor(site))
	set.Add(deploymentFor(site))
	result, err := r.applier.ApplySet(ctx, set, kreconcile.WithOwner(site))

	if result.Done && site.DeletionTimestamp == nil {
		label := metav1.ObjectMeta{Name: site.Namespace, Labels: map[string]string{"sites.example/serving": "true"}}
		_, err = r.applier.ApplyFields(ctx, &corev1.Namespace{ObjectMeta: label})
	}

	meta.SetStatusCondition(&site.Status.Conditions, result.Condition("Ready"))
	status, statusErr := r.applier.ApplyStatus(ctx, site)
	return ctrlruntime.Result(errors.Join(err, client.IgnoreNotFound(statusErr)), result.RequeueAfter, status.RequeueAfter)
}

// A reconciler that does more than a set, on an in-memory cluster.
func ExampleWatch() {
	var namespace corev1.Namespace
	runUntilReady(setUpAnnouncer, client.ObjectKey{Name: "default"}, &namespace)
	fmt.Println(namespace.Labels["sites.example/serving"])
	// Output: true
}

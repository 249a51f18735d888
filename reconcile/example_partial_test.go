package reconcile_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kconverge/kconverge/reconcile"
)

func ExampleApplier_ApplyStatus() {
	cluster, applier, user := twoManagers(reconcile.Options{})
	defer cluster.Close()
	services := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Services("default")
	must(user.Apply(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}))

	for range 2 {
		service := must(services.Get(ctx, "web", metav1.GetOptions{}))
		meta.SetStatusCondition(&service.Status.Conditions, metav1.Condition{Type: "Routed", Status: metav1.ConditionTrue, Reason: "RouteAdded"})
		result, err := applier.ApplyStatus(ctx, service)
		fmt.Println(result.Action, err)
	}
	// Output:
	// updated <nil>
	// unchanged <nil>
}

func ExampleApplier_ApplyFields() {
	cluster, applier, user := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(user.Apply(ctx, settings(map[string]string{"colour": "red"})))

	label := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: "settings", Labels: map[string]string{"backup": "daily"},
	}}
	result, err := applier.ApplyFields(ctx, label)
	fmt.Println(result.Object.GetLabels(), result.Object.Object["data"], err)
	// Output: map[backup:daily] map[colour:red] <nil>
}

func ExampleApplier_ReleaseFields() {
	cluster, applier, user := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(user.Apply(ctx, settings(map[string]string{"colour": "red"})))
	must(applier.ApplyFields(ctx, settings(map[string]string{"endpoint": "db:5432"})))

	result, err := applier.ReleaseFields(ctx, settings(nil))
	fmt.Println(result.Object.Object["data"], err)
	// Output: map[colour:red] <nil>
}

// The finalizer holds a deleted object until the clean-up is done.
func ExampleApplier_ReleaseFields_finalizer() {
	cluster, applier, user := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(user.Apply(ctx, settings(nil)))
	cleanUp := func() error { return nil }

	reconcileOnce := func(obj *corev1.ConfigMap) (reconcile.Result, error) {
		if obj.DeletionTimestamp == nil {
			held := metav1.ObjectMeta{Namespace: obj.Namespace, Name: obj.Name, UID: obj.UID, Finalizers: []string{"shop.example/cleanup"}}
			return applier.ApplyFields(ctx, &corev1.ConfigMap{ObjectMeta: held})
		}
		if err := cleanUp(); err != nil {
			return reconcile.Result{}, err
		}
		return applier.ReleaseFields(ctx, obj)
	}

	live := settings(nil)
	for range 2 {
		if err := applier.Get(ctx, live); err != nil {
			panic(err)
		}
		must(reconcileOnce(live))
		must(user.Delete(ctx, settings(nil)))
		fmt.Println("gone:", apierrors.IsNotFound(applier.Get(ctx, live)))
	}
	// Output:
	// gone: false
	// gone: true
}

// Under one field manager, the second call would remove the key of the first.
func ExampleWithFieldManager() {
	cluster, applier, user := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(user.Apply(ctx, settings(nil)))

	must(applier.ApplyFields(ctx, settings(map[string]string{"backup": "daily"}), reconcile.WithFieldManager("shop-backup")))
	result := must(applier.ApplyFields(ctx, settings(map[string]string{"plan": "gold"}), reconcile.WithFieldManager("shop-billing")))
	fmt.Println(result.Object.Object["data"])
	// Output: map[backup:daily plan:gold]
}

package reconcile_test

import (
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile"
)

// clusterWithParent returns a cluster, an Applier, and an object that stands for your custom resource.
func clusterWithParent() (*fake.Cluster, *reconcile.Applier, *corev1.ConfigMap) {
	cluster := must(fake.Start(fake.Options{}))
	parent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	parent = must(kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default").Create(ctx, parent, metav1.CreateOptions{}))
	return cluster, must(reconcile.NewForConfig(cluster.Config(), reconcile.Options{FieldManager: "shop"})), parent
}

func secretNamed(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func deploymentReading(secret string) *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	source := corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web:1", EnvFrom: []corev1.EnvFromSource{source}}}},
			},
		},
	}
}

// A Secret gets a new name. The old one stays until the Deployment no longer needs it.
func ExampleApplier_ApplySet() {
	cluster, applier, app := clusterWithParent()
	defer cluster.Close()

	reconcileApp := func(secret string) {
		set := reconcile.Set{Parent: app}
		set.Add(secretNamed(secret))
		set.Add(deploymentReading(secret))
		result, err := applier.ApplySet(ctx, set, reconcile.WithOwner(app))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Condition("Ready").Reason, result.Removed)
	}

	reconcileApp("keys-1")
	reconcileApp("keys-2")
	if err := cluster.SetReady(deploymentReading("keys-2")); err != nil {
		panic(err)
	}
	reconcileApp("keys-2")
	// Output:
	// Progressing []
	// Progressing [Secret default/keys-1, blocked: its turn to be removed has not come]
	// Ready [Secret default/keys-1 deleted, gone]
}

// The inventory knows the members, so the set needs only its name.
func ExampleApplier_DeleteSet() {
	cluster, applier, _ := clusterWithParent()
	defer cluster.Close()

	set := reconcile.Set{Name: "addon", Namespace: "addon"}
	set.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "addon"}})
	set.Add(secretNamed("keys"))
	must(applier.ApplySet(ctx, set))

	result := must(applier.DeleteSet(ctx, reconcile.Set{Name: "addon", Namespace: "addon"}))
	for _, removed := range result.Removed {
		fmt.Println(removed.Ref, removed.State)
	}
	fmt.Println("done:", result.Done)
	// Output:
	// Secret addon/keys gone
	// Namespace addon released
	// done: true
}

// A member moves to another set, and is not deleted on the way.
func ExampleWithTakeOver() {
	cluster, applier, app := clusterWithParent()
	defer cluster.Close()

	before := reconcile.Set{Parent: app, Name: "everything"}
	before.Add(secretNamed("keys"))
	must(applier.ApplySet(ctx, before))

	after := reconcile.Set{Parent: app, Name: "secrets"}
	after.Add(secretNamed("keys"), reconcile.WithTakeOver(before))
	fmt.Println(must(applier.ApplySet(ctx, after)).Members[0])
	fmt.Println(must(applier.DeleteSet(ctx, before)).Removed[0].Message)
	// Output:
	// Secret default/keys updated (ssa), ready
	// it is dropped from the set and not touched, because it is a member of another set
}

// A ClusterRole can have no reference to a namespaced owner, so an event handler asks its marker.
func ExampleParentOf() {
	cluster, applier, app := clusterWithParent()
	defer cluster.Close()

	set := reconcile.Set{Parent: app, Finalizer: "shop.example/cleanup"}
	set.Add(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "shop-reader"}})
	role := must(applier.ApplySet(ctx, set, reconcile.WithOwner(app))).Members[0].Object

	fmt.Println(reconcile.ParentOf(role))
	// Output: ConfigMap default/shop true
}

func ExampleReadinessOf() {
	job := &batchv1.Job{}
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: "BackoffLimitExceeded"}}
	state, why := reconcile.ReadinessOf(job)
	fmt.Printf("%s: %s\n", state, why)
	// Output: failed: it has failed (BackoffLimitExceeded)
}

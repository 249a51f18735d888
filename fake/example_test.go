package fake_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake"
)

func TestASeededSecretHasItsData(t *testing.T) {
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
			StringData: map[string]string{"user": "web"},
		},
	}})
	c, err := client.New(cluster.Config(), client.Options{})
	if err != nil {
		t.Fatal(err)
	}

	var secret corev1.Secret
	if err := c.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "db"}, &secret); err != nil {
		t.Fatal(err)
	}
	if got := string(secret.Data["user"]); got != "web" {
		t.Errorf("user is %q", got)
	}
}

func ExampleNew() {
	// In a test file, this is func TestSomething(t *testing.T).
	_ = func(t *testing.T) {
		cluster := fake.New(t, fake.Options{})
		clients := kubernetes.NewForConfigOrDie(cluster.Config())
		if _, err := clients.CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{}); err != nil {
			t.Fatal(err)
		}
	}
}

func ExampleStart() {
	cluster, err := fake.Start(fake.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	services := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Services("default")
	web, err := services.Create(context.Background(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	fmt.Println(web.Spec.Type, web.Spec.Ports[0].Protocol, err)

	web.Spec.ClusterIP = corev1.ClusterIPNone
	_, err = services.Update(context.Background(), web, metav1.UpdateOptions{})
	fmt.Println(err)
	// Output:
	// ClusterIP TCP <nil>
	// Service "web" is invalid: spec.clusterIPs[0]: Invalid value: ["None"]: may not change once set
}

func start(opts fake.Options) *fake.Cluster {
	cluster, err := fake.Start(opts)
	if err != nil {
		log.Fatal(err)
	}
	return cluster
}

func ExampleCluster_ConfigAs() {
	cluster, ctx := start(fake.Options{}), context.Background()
	defer cluster.Close()
	ours := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default")
	blue := corev1ac.ConfigMap("paint", "default").WithData(map[string]string{"colour": "blue"})
	red := corev1ac.ConfigMap("paint", "default").WithData(map[string]string{"colour": "red"})

	theirs := kubernetes.NewForConfigOrDie(cluster.ConfigAs("on-call")).CoreV1().ConfigMaps("default")
	if _, err := theirs.Apply(ctx, blue, metav1.ApplyOptions{}); err != nil {
		panic(err)
	}
	_, err := ours.Apply(ctx, red, metav1.ApplyOptions{FieldManager: "operator"})
	fmt.Println(err)
	// Output: Apply failed with 1 conflict: conflict with "on-call": .data.colour
}

func ExampleCluster_Requests() {
	cluster, ctx := start(fake.Options{}), context.Background()
	defer cluster.Close()
	c, err := client.New(cluster.Config(), client.Options{})
	if err != nil {
		panic(err)
	}
	paint := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "paint"}}
	if err := errors.Join(c.Create(ctx, paint), c.Delete(ctx, paint, client.DryRunAll)); err != nil {
		panic(err)
	}

	for _, r := range cluster.Requests() {
		if !r.IsDiscovery() {
			fmt.Println(r, r.IsWrite())
		}
	}
	// Output:
	// create configmaps default/paint true
	// delete configmaps default/paint (dry run) false
}

func ExampleOptions_failingARequest() {
	cluster, err := fake.Start(fake.Options{Intercept: func(r fake.Request) error {
		if r.IsWrite() && r.Resource == "secrets" {
			return apierrors.NewForbidden(corev1.Resource(r.Resource), r.Name, errors.New("denied by policy"))
		}
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	secrets := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Secrets("default")
	_, err = secrets.Create(context.Background(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, metav1.CreateOptions{})
	fmt.Println(err)
	// Output: secrets "db" is forbidden: denied by policy
}

func ExampleOptions_racingARequest() {
	ctx := context.Background()
	paint := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "paint"}}

	var cluster *fake.Cluster
	race := sync.OnceValue(func() error {
		theirs := kubernetes.NewForConfigOrDie(cluster.ConfigAs("other")).CoreV1().ConfigMaps("default")
		_, err := theirs.Create(ctx, paint, metav1.CreateOptions{})
		return err
	})
	cluster, err := fake.Start(fake.Options{Intercept: func(r fake.Request) error {
		if r.IsWrite() {
			return race()
		}
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	ours := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default")
	_, err = ours.Create(ctx, paint, metav1.CreateOptions{})
	fmt.Println(err)
	// Output: configmaps "paint" already exists
}

func ExampleCluster_SetReady() {
	web, ctx := deployment("web"), context.Background()
	cluster := start(fake.Options{Objects: []runtime.Object{web}})
	defer cluster.Close()

	if err := cluster.SetReady(web); err != nil {
		panic(err)
	}
	live, err := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default").Get(ctx, "web", metav1.GetOptions{})
	fmt.Println(live.Status.AvailableReplicas, live.Status.Conditions[1].Reason, err)
	// Output: 3 NewReplicaSetAvailable <nil>
}

func ExampleCluster_SetFailed() {
	web, ctx := deployment("web"), context.Background()
	cluster := start(fake.Options{Objects: []runtime.Object{web}, AutoReady: true})
	defer cluster.Close()

	// The rollout has succeeded by itself, and now it fails.
	if err := cluster.SetFailed(web); err != nil {
		panic(err)
	}
	live, err := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default").Get(ctx, "web", metav1.GetOptions{})
	fmt.Println(live.Status.AvailableReplicas, live.Status.Conditions[1].Reason, err)
	// Output: 0 ProgressDeadlineExceeded <nil>
}

func ExampleCluster_PauseWatches() {
	cluster, ctx := start(fake.Options{}), context.Background()
	defer cluster.Close()
	maps := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default")
	watch, err := maps.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		panic(err)
	}

	resume := cluster.PauseWatches()
	_, err = maps.Create(ctx, configMap("paint"), metav1.CreateOptions{})
	// No cache sees the ConfigMap here.
	resume()
	fmt.Println((<-watch.ResultChan()).Type, err)
	// Output: ADDED <nil>
}

func ExampleCluster_Kubeconfig() {
	cluster := start(fake.Options{})
	defer cluster.Close()

	// Write it to a file for kubectl, or read it as here.
	kubeconfig, err := cluster.Kubeconfig()
	if err != nil {
		panic(err)
	}
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		panic(err)
	}
	fmt.Println(kubernetes.NewForConfigOrDie(cfg).ServerVersion())
	// Output: v1.34.3+fake <nil>
}

func ExampleOptions_disableSSA() {
	cluster := start(fake.Options{DisableSSA: true})
	defer cluster.Close()

	maps := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default")
	_, err := maps.Apply(context.Background(), corev1ac.ConfigMap("paint", "default"), metav1.ApplyOptions{FieldManager: "operator"})
	fmt.Println(apierrors.IsUnsupportedMediaType(err))
	// Output: true
}

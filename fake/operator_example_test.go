package fake_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

func load(patterns ...string) (objects []runtime.Object) {
	found, err := manifest.ReadFS(os.DirFS("testdata/config"), patterns...)
	if err != nil {
		log.Fatal(err)
	}
	for _, obj := range found {
		objects = append(objects, obj)
	}
	return objects
}

func createWidget(cluster *fake.Cluster, size int64) error {
	widget := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "test.example/v1", "kind": "Widget", "metadata": map[string]any{"name": "a"}, "spec": map[string]any{"size": size},
	}}
	_, err := dynamic.NewForConfigOrDie(cluster.Config()).Resource(widgets).Namespace("default").Create(context.Background(), widget, metav1.CreateOptions{})
	return err
}

func ExampleOptions_envtest() {
	cluster, err := fake.Start(fake.Options{Envtest: true})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	testEnv := &envtest.Environment{
		UseExistingCluster: ptr.To(true),
		Config:             cluster.Config(),
		CRDDirectoryPaths:  []string{"testdata/config/crd"},
	}
	if _, err := testEnv.Start(); err != nil {
		panic(err)
	}

	fmt.Println(createWidget(cluster, 1), testEnv.Stop())
	// Output: <nil> <nil>
}

func ExampleOptions_loadingCRDs() {
	cluster, err := fake.Start(fake.Options{Objects: load("crd/*.yaml")})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	fmt.Println(createWidget(cluster, 11))
	// Output: Widget.test.example "a" is invalid: spec.size: Invalid value: 11: spec.size in body should be less than or equal to 9
}

func ExampleCluster_ConfigForServiceAccount() {
	cluster, err := fake.Start(fake.Options{Objects: load("rbac/role.yaml", "rbac/role_binding.yaml")})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	cfg := cluster.ConfigForServiceAccount("system", "controller-manager")

	_, err = configMaps(cfg).Create(context.Background(), configMap("paint"), metav1.CreateOptions{})
	fmt.Println(err)
	fmt.Println(configMaps(cfg).Delete(context.Background(), "paint", metav1.DeleteOptions{}))
	// Output:
	// <nil>
	// configmaps "paint" is forbidden: User "system:serviceaccount:system:controller-manager" cannot delete resource "configmaps" in API group "" in the namespace "default"
}

func ExampleOptions_webhooks() {
	validator := admission.HandlerFunc(func(_ context.Context, r admission.Request) admission.Response {
		return admission.ValidationResponse(r.Name != "rust", "that is no paint")
	})
	hooks := http.NewServeMux()
	hooks.Handle("/validate-configmap", &admission.Webhook{Handler: validator})
	cluster, err := fake.Start(fake.Options{Webhooks: hooks, Objects: load("webhook/manifests.yaml")})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	_, err = configMaps(cluster.Config()).Create(context.Background(), configMap("rust"), metav1.CreateOptions{})
	fmt.Println(err)
	// Output: admission webhook "configmaps.test.example" denied the request: that is no paint
}

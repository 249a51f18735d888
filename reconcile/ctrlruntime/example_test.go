package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// This file is the README's operator.

// Site is a custom resource that asks for a web server.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image  string `json:"image"`
		Public bool   `json:"public,omitempty"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

func (s *Site) DeepCopyObject() runtime.Object {
	out := *s
	s.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(s.Status.Conditions)
	return &out
}

type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Site `json:"items"`
}

func (l *SiteList) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = make([]Site, len(l.Items))
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Site)
	}
	return &out
}

func siteScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "sites.example", Version: "v1"}
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}

func publicSite() *Site {
	site := &Site{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}}
	site.Spec.Image, site.Spec.Public = "web:1", true
	return site
}

// SiteReconciler is written by hand, and works with any Applier.
type SiteReconciler struct {
	client  client.Client
	applier *kreconcile.Applier
}

func (r *SiteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.client.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	set := kreconcile.Set{Parent: site}
	set.Add(settingsFor(site))
	set.Add(deploymentFor(site))
	if site.Spec.Public {
		set.Add(serviceFor(site)) // deleted once Public is off and the rest is ready
	}
	result, err := r.applier.ApplySet(ctx, set, kreconcile.WithOwner(site))

	meta.SetStatusCondition(&site.Status.Conditions, result.Condition("Ready"))
	status, statusErr := r.applier.ApplyStatus(ctx, site)
	return ctrlruntime.Result(errors.Join(err, client.IgnoreNotFound(statusErr)), result.RequeueAfter, status.RequeueAfter)
}

func settingsFor(site *Site) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: site.Name}, Data: map[string]string{"PUBLIC": strconv.FormatBool(site.Spec.Public)}}
}

func deploymentFor(site *Site) *appsv1.Deployment {
	labels := map[string]string{"site": site.Name}
	settings := []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}}}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: site.Spec.Image, EnvFrom: settings}}},
			},
		},
	}
}

func serviceFor(site *Site) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name}, // the namespace is the parent's
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"site": site.Name}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

// +kubebuilder:rbac:groups=sites.example,resources=sites,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=sites.example,resources=sites/status,verbs=patch;update
// +kubebuilder:rbac:groups=sites.example,resources=sites/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch;update;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;update;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;update;delete

var sites = ctrlruntime.Controller[*Site]{
	Options: kreconcile.Options{FieldManager: "site-operator"},
	Desired: func(_ context.Context, site *Site, members *ctrlruntime.Members) error {
		settings := settingsFor(site) // a plain *corev1.ConfigMap
		members.Add(settings)
		members.Add(deploymentFor(site), kreconcile.WithRestartOn(settings))
		if site.Spec.Public {
			members.Add(serviceFor(site)) // deleted once Public is off and the rest is ready
		}
		return nil
	},
}

func setUp(manager ctrl.Manager) error { return sites.SetupWithManager(manager) }

func TestASiteBecomesReady(t *testing.T) {
	site, scheme := publicSite(), siteScheme()
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{site}, AutoReady: true})
	c, err := client.New(cluster.Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	r, err := sites.Reconciler(c)
	require.NoError(t, err)
	key := client.ObjectKeyFromObject(site)

	for range 2 { // the first pass creates the Deployment, and the second sees it rolled out
		_, err = r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
		require.NoError(t, err)
	}
	require.NoError(t, c.Get(t.Context(), key, site))
	require.True(t, meta.IsStatusConditionTrue(site.Status.Conditions, "Ready"))
}

func TestAPublicSiteHasAService(t *testing.T) {
	site := publicSite()
	c := crfake.NewClientBuilder().WithScheme(siteScheme()).WithObjects(site).WithStatusSubresource(site).Build()
	r, err := sites.Reconciler(c)
	require.NoError(t, err)
	key := client.ObjectKeyFromObject(site)

	_, err = r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
	require.NoError(t, err)
	require.NoError(t, c.Get(t.Context(), key, &corev1.Service{}))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// runUntilReady runs an operator on an in-memory cluster that has one Site, and then reads an object.
func runUntilReady(setUp func(ctrl.Manager) error, key client.ObjectKey, into client.Object) {
	site, scheme := publicSite(), siteScheme()
	cluster := must(kfake.Start(kfake.Options{Scheme: scheme, Objects: []runtime.Object{site}, AutoReady: true}))
	defer cluster.Close()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	options := ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}}
	options.Controller.SkipNameValidation = ptr.To(true) // so that one process can run this twice
	manager := must(ctrl.NewManager(cluster.Config(), options))
	utilruntime.Must(setUp(manager))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(ctx) }()

	for !meta.IsStatusConditionTrue(site.Status.Conditions, "Ready") {
		time.Sleep(10 * time.Millisecond)
		utilruntime.Must(manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(site), site))
	}
	utilruntime.Must(manager.GetAPIReader().Get(ctx, key, into))
	stop()
	utilruntime.Must(<-stopped)
}

// A whole operator, on an in-memory cluster.
func ExampleController() {
	var settings corev1.ConfigMap
	runUntilReady(setUp, client.ObjectKeyFromObject(publicSite()), &settings)
	fmt.Println(settings.Data)
	// Output: map[PUBLIC:true]
}

// A reconciler that keeps its own watches, and the manager's cache.
func ExampleForManager() {
	setUp := func(manager ctrl.Manager) error {
		// A set lists its members in a ConfigMap.
		kinds := []kreconcile.Object{&Site{}, &appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{}}
		applier, err := ctrlruntime.ForManager(manager, kreconcile.Options{FieldManager: "site-operator", Cache: kreconcile.Cache{Kinds: kinds}})
		if err != nil {
			return err
		}
		return ctrl.NewControllerManagedBy(manager).For(&Site{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).Owns(&corev1.ConfigMap{}).
			Complete(&SiteReconciler{client: manager.GetClient(), applier: applier})
	}
	var site Site
	runUntilReady(setUp, client.ObjectKeyFromObject(publicSite()), &site)
	fmt.Println(site.Status.Conditions[0].Reason)
	// Output: Ready
}

// On controller-runtime's fake no workload becomes ready by itself.
func ExampleForClient() {
	ctx, site := context.Background(), publicSite()
	c := crfake.NewClientBuilder().WithScheme(siteScheme()).WithObjects(site).WithStatusSubresource(site).Build()
	applier := must(ctrlruntime.ForClient(c, kreconcile.Options{FieldManager: "site-operator"}))
	r := &SiteReconciler{client: c, applier: applier}

	key := client.ObjectKeyFromObject(site)
	must(r.Reconcile(ctx, ctrl.Request{NamespacedName: key}))
	utilruntime.Must(c.Get(ctx, key, site))
	fmt.Println(site.Status.Conditions[0].Reason)
	fmt.Println(c.Get(ctx, key, &corev1.Service{}))
	// Output:
	// Progressing
	// <nil>
}

func ExampleResult() {
	result, err := ctrlruntime.Result(nil, 0, time.Hour, 5*time.Second)
	fmt.Println(result.RequeueAfter, err)

	// An object without a name is a fault that no retry can mend.
	applier := must(ctrlruntime.ForClient(crfake.NewFakeClient(), kreconcile.Options{FieldManager: "site-operator"}))
	_, err = applier.Apply(context.Background(), &corev1.ConfigMap{})
	_, err = ctrlruntime.Result(err)
	fmt.Println(errors.Is(err, crreconcile.TerminalError(nil)))
	// Output:
	// 5s <nil>
	// true
}

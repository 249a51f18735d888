package ctrlruntime_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// This file is the operator of docs/controllers.md.

type Dashboard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image string `json:"image"`
	} `json:"spec"`
	Status struct {
		Conditions    []metav1.Condition `json:"conditions,omitempty"`
		ReadyReplicas int32              `json:"readyReplicas,omitempty"`
	} `json:"status"`
}

func (d *Dashboard) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &out
}

func dashboardScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "demo.example", Version: "v1"}
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(version, &Dashboard{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}

var dashboards = ctrlruntime.Controller[*Dashboard]{
	Options: kreconcile.Options{FieldManager: "dashboard-operator"},
	Desired: dashboardMembers,
	Status:  dashboardStatus,
}

func dashboardMembers(_ context.Context, d *Dashboard, members *ctrlruntime.Members) error {
	if d.Spec.Image == "" {
		return reconcile.TerminalError(errors.New("spec.image is empty"))
	}
	login := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name}, // in the parent's namespace
		Data:       map[string][]byte{"password": []byte(rand.Text())},
	}
	members.Add(login, kreconcile.WithSetIfAbsent("data.password"))
	members.Add(dashboardDeployment(d), kreconcile.WithRestartOn(login))
	members.Add(&rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "dashboard:" + d.Namespace + ":" + d.Name},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list"}}},
	})
	return nil
}

func dashboardDeployment(d *Dashboard) *appsv1.Deployment {
	labels := map[string]string{"dashboard": d.Name}
	login := corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: d.Name}}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: d.Spec.Image, EnvFrom: []corev1.EnvFromSource{login}}}},
			},
		},
	}
}

func dashboardStatus(_ context.Context, d *Dashboard, result kreconcile.SetResult) error {
	var live appsv1.Deployment
	if member, ok := result.Member(dashboardDeployment(d)); ok && member.Into(&live) == nil {
		d.Status.ReadyReplicas = live.Status.ReadyReplicas
	} else if result.Done { // the Deployment is no longer a member, and is gone
		d.Status.ReadyReplicas = 0
	}
	return nil
}

// +kubebuilder:rbac:groups=demo.example,resources=dashboards,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=demo.example,resources=dashboards/status,verbs=patch;update
// +kubebuilder:rbac:groups=demo.example,resources=dashboards/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch;update;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;update;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;update;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,verbs=get;list;watch;create;patch;update;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=list

package main

import (
	"crypto/rand"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Each member is built anew from the App, with only the fields that the operator cares about.
// Nothing here reads the cluster.

func memberMeta(app *App, directives map[string]string) metav1.ObjectMeta {
	labels := map[string]string{"app.kubernetes.io/managed-by": operatorName}
	return metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name, Labels: labels, Annotations: directives}
}

// secret has a new token every time. As it is set only if absent, only the first is ever stored.
func secret(app *App) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: memberMeta(app, nil),
		StringData: map[string]string{
			"TOKEN": rand.Text(),
			"URL":   fmt.Sprintf("http://%s.%s.svc:%d", app.Name, app.Namespace, app.Spec.Port),
		},
	}
}

// service is replaced when it exposes anything else, since a patch leaves what others have added.
func service(app *App) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: memberMeta(app, map[string]string{
			// It is deleted before group 0, the workloads, so that traffic stops before the pods do.
			"eno.azure.io/deletion-group": "-1",
			"eno.azure.io/replace-when": `has(self.spec.externalIPs) ||
				self.spec.?ports.orValue([]).exists(p, p.port != desired.spec.ports[0].port || p.protocol != "TCP")`,
		}),
		Spec: corev1.ServiceSpec{
			Type:     corev1.ServiceTypeClusterIP,
			Selector: podLabels(app, "web"),
			Ports:    []corev1.ServicePort{{Name: "http", Port: app.Spec.Port, TargetPort: intstr.FromInt32(app.Spec.Port)}},
		},
	}
}

func deployment(app *App) *appsv1.Deployment {
	directives := map[string]string{}
	if app.Spec.Autoscaling != nil {
		directives["eno.azure.io/ignore-fields"] = "spec.replicas"
	}
	template := podTemplate(app, "web")
	// The port has no name. If someone changed its number, that port would be theirs and stay beside
	// ours, and the server refuses two ports of one name.
	template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: app.Spec.Port}}
	return &appsv1.Deployment{
		ObjectMeta: memberMeta(app, directives),
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To(app.Spec.Replicas),
			Selector: &metav1.LabelSelector{MatchLabels: podLabels(app, "web")},
			Template: template,
		},
	}
}

func autoscaler(app *App) *autoscalingv2.HorizontalPodAutoscaler {
	scaling := app.Spec.Autoscaling
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: app.Name},
		MinReplicas:    ptr.To(scaling.MinReplicas),
		MaxReplicas:    scaling.MaxReplicas,
	}
	if scaling.CooldownSeconds != nil {
		spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{
			ScaleDown: &autoscalingv2.HPAScalingRules{StabilizationWindowSeconds: scaling.CooldownSeconds},
		}
	}
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: autoscalerMeta(app), Spec: spec}
}

// autoscalerMeta has an empty deletion-strategy, which overrides one that the App lends. An orphaned
// autoscaler would go on scaling.
func autoscalerMeta(app *App) metav1.ObjectMeta {
	return memberMeta(app, map[string]string{"eno.azure.io/deletion-strategy": ""})
}

// migration is recreated when it changes, since a Job's template is immutable.
func migration(app *App) *batchv1.Job {
	job := &batchv1.Job{
		ObjectMeta: memberMeta(app, map[string]string{"eno.azure.io/recreate": "true"}),
		Spec:       batchv1.JobSpec{Template: podTemplate(app, "migrate")},
	}
	job.Name += "-migrate"
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job.Spec.Template.Spec.Containers[0].Command = app.Spec.Migrate
	return job
}

func podLabels(app *App, component string) map[string]string {
	return map[string]string{"app.kubernetes.io/instance": app.Name, "app.kubernetes.io/component": component}
}

func podTemplate(app *App, component string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: podLabels(app, component)},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:      component,
			Image:     app.Spec.Image,
			EnvFrom:   []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Name}}}},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
		}}},
	}
}

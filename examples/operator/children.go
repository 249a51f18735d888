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

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// Each child is built anew from the App, with only the fields that the operator cares about.
// Nothing here reads the cluster.

const managedByLabel = "app.kubernetes.io/managed-by"

func childKinds() []kreconcile.Object {
	return []kreconcile.Object{
		&corev1.Secret{}, &corev1.Service{}, &appsv1.Deployment{}, &autoscalingv2.HorizontalPodAutoscaler{}, &batchv1.Job{},
	}
}

func childMeta(app *App, directives map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: app.Namespace, Name: app.Name,
		Labels:      map[string]string{managedByLabel: operatorName},
		Annotations: directives,
	}
}

// secret has a new token every time. As the field is ignored, only the first is ever stored.
func secret(app *App) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: childMeta(app, map[string]string{"eno.azure.io/ignore-fields": "data.TOKEN"}),
		StringData: map[string]string{
			"TOKEN": rand.Text(),
			"URL":   fmt.Sprintf("http://%s.%s.svc:%d", app.Name, app.Namespace, app.Spec.Port),
		},
	}
}

// service is replaced when it exposes anything else, since a patch leaves what others have added.
func service(app *App) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: childMeta(app, map[string]string{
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
	// A port that someone renumbers counts as theirs and stays, so a name would then stand twice.
	template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: app.Spec.Port}}
	return &appsv1.Deployment{
		ObjectMeta: childMeta(app, directives),
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To(app.Spec.Replicas),
			Selector: &metav1.LabelSelector{MatchLabels: podLabels(app, "web")},
			Template: template,
		},
	}
}

// autoscaler has only its name if autoscaling is off, which is all that Delete needs.
func autoscaler(app *App) *autoscalingv2.HorizontalPodAutoscaler {
	scaling := app.Spec.Autoscaling
	if scaling == nil {
		// The blank hides the App's strategy: an orphaned autoscaler would go on scaling.
		return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: childMeta(app, map[string]string{"eno.azure.io/deletion-strategy": ""})}
	}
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
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: childMeta(app, nil), Spec: spec}
}

// migration is recreated when it changes, since a Job's template is immutable.
func migration(app *App) *batchv1.Job {
	job := &batchv1.Job{
		ObjectMeta: childMeta(app, map[string]string{"eno.azure.io/recreate": "true"}),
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

package shop

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// App is a Deployment with its Service and its ConfigMap. Two revisions differ in one field of each.
type App struct {
	Namespace, Name string
	Revision        int32
}

// Objects builds all three anew.
func (a App) Objects() []client.Object {
	return []client.Object{a.deployment(), a.service(), a.configMap()}
}

func (a App) selector() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "shop", "app.kubernetes.io/instance": a.Name}
}

func (a App) labels() map[string]string {
	labels := a.selector()
	labels["app.kubernetes.io/component"] = "backend"
	labels[ManagedByLabel] = FieldManager
	return labels
}

func (a App) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.Namespace, Name: a.Name, Labels: a.labels()}
}

func (a App) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: a.meta(),
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](3),
			Selector: &metav1.LabelSelector{MatchLabels: a.selector()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: a.labels(), Annotations: map[string]string{"prometheus.io/port": "9090"}},
				Spec: corev1.PodSpec{
					ServiceAccountName: "shop",
					SecurityContext:    &corev1.PodSecurityContext{RunAsNonRoot: ptr.To(true)},
					Containers:         []corev1.Container{a.server(), exporter()},
					Volumes: []corev1.Volume{
						{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
							LocalObjectReference: corev1.LocalObjectReference{Name: a.Name},
						}}},
						{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
					},
				},
			},
		},
	}
}

func (a App) server() corev1.Container {
	return corev1.Container{
		Name:  "server",
		Image: fmt.Sprintf("example.com/shop/server:1.%d.0", a.Revision),
		Args:  []string{"--config=/etc/shop/config.yaml", "--listen=:8080"},
		Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		Env: []corev1.EnvVar{
			{Name: "INSTANCE", Value: a.Name},
			{Name: "GOMEMLIMIT", Value: "400MiB"},
			{Name: "POD_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
			{Name: "DB_PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: "db"}, Key: "password",
			}}},
		},
		Resources:       resources("250m", "512Mi"),
		LivenessProbe:   probe("/healthz"),
		ReadinessProbe:  probe("/readyz"),
		VolumeMounts:    []corev1.VolumeMount{{Name: "config", MountPath: "/etc/shop", ReadOnly: true}, {Name: "tmp", MountPath: "/tmp"}},
		SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: ptr.To(false), ReadOnlyRootFilesystem: ptr.To(true)},
	}
}

func exporter() corev1.Container {
	return corev1.Container{
		Name:      "exporter",
		Image:     "example.com/shop/exporter:2.4.1",
		Ports:     []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9090}},
		Resources: resources("10m", "32Mi"),
	}
}

func resources(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)},
	}
}

func probe(path string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}},
		InitialDelaySeconds: 5,
	}
}

func (a App) service() *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: a.meta(),
		Spec: corev1.ServiceSpec{
			Selector: a.selector(),
			Ports: []corev1.ServicePort{
				{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080 + a.Revision)},
				{Name: "metrics", Port: 9090, TargetPort: intstr.FromString("metrics")},
			},
		},
	}
}

func (a App) configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: a.meta(),
		Data: map[string]string{
			"config.yaml": "routes:\n" + strings.Repeat("  - {path: /api/v1/orders, upstream: orders, timeout: 30s}\n", 20),
			"database":    "postgres://db:5432/" + a.Name,
			"features":    "checkout,search,reviews",
			"log-level":   "info",
			"workers":     fmt.Sprint(4 + a.Revision),
		},
	}
}

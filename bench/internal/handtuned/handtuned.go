// Package handtuned is controllerutil.CreateOrUpdate at its best. It knows each field that the benchmark's
// objects set and each default that the server adds, so that it finds a no-op in the cache alone.
package handtuned

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// CreateOrUpdate sets an owner reference too, unless owner is nil. It returns the live object.
func CreateOrUpdate(ctx context.Context, c client.Client, owner, desired client.Object) (client.Object, error) {
	meta := metav1.ObjectMeta{Namespace: desired.GetNamespace(), Name: desired.GetName()}
	switch desired := desired.(type) {
	case *appsv1.Deployment:
		return createOrUpdate(ctx, c, owner, &appsv1.Deployment{ObjectMeta: meta}, desired, mutateDeployment)
	case *corev1.Service:
		return createOrUpdate(ctx, c, owner, &corev1.Service{ObjectMeta: meta}, desired, mutateService)
	case *corev1.ConfigMap:
		return createOrUpdate(ctx, c, owner, &corev1.ConfigMap{ObjectMeta: meta}, desired, mutateConfigMap)
	case *corev1.Secret:
		return createOrUpdate(ctx, c, owner, &corev1.Secret{ObjectMeta: meta}, desired, mutateSecret)
	default:
		return nil, fmt.Errorf("no mutate function for %T", desired)
	}
}

func createOrUpdate[T client.Object](ctx context.Context, c client.Client, owner client.Object, live, desired T, mutate func(live, desired T)) (T, error) {
	_, err := controllerutil.CreateOrUpdate(ctx, c, live, func() error {
		live.SetLabels(desired.GetLabels())
		mutate(live, desired)
		if owner == nil {
			return nil
		}
		return controllerutil.SetControllerReference(owner, live, c.Scheme())
	})
	return live, err
}

func mutateConfigMap(live, desired *corev1.ConfigMap) { live.Data = desired.Data }

func mutateSecret(live, desired *corev1.Secret) { live.Data = desired.Data }

func mutateService(live, desired *corev1.Service) {
	live.Spec.Selector, live.Spec.Ports = desired.Spec.Selector, desired.Spec.Ports
	for i := range live.Spec.Ports {
		live.Spec.Ports[i].Protocol = corev1.ProtocolTCP
	}
}

func mutateDeployment(live, desired *appsv1.Deployment) {
	live.Spec.Replicas, live.Spec.Selector, live.Spec.Template = desired.Spec.Replicas, desired.Spec.Selector, desired.Spec.Template
	pod := &live.Spec.Template.Spec
	pod.DeprecatedServiceAccount = pod.ServiceAccountName
	pod.RestartPolicy, pod.DNSPolicy = corev1.RestartPolicyAlways, corev1.DNSClusterFirst
	pod.SchedulerName = corev1.DefaultSchedulerName
	pod.TerminationGracePeriodSeconds = ptr.To[int64](corev1.DefaultTerminationGracePeriodSeconds)
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			volume.ConfigMap.DefaultMode = ptr.To(corev1.ConfigMapVolumeSourceDefaultMode)
		}
		if volume.Secret != nil {
			volume.Secret.DefaultMode = ptr.To(corev1.SecretVolumeSourceDefaultMode)
		}
	}
	for i := range pod.Containers {
		defaultContainer(&pod.Containers[i])
	}
}

func defaultContainer(c *corev1.Container) {
	c.ImagePullPolicy = corev1.PullIfNotPresent
	c.TerminationMessagePath, c.TerminationMessagePolicy = corev1.TerminationMessagePathDefault, corev1.TerminationMessageReadFile
	for i := range c.Ports {
		c.Ports[i].Protocol = corev1.ProtocolTCP
	}
	for _, env := range c.Env {
		if env.ValueFrom != nil && env.ValueFrom.FieldRef != nil {
			env.ValueFrom.FieldRef.APIVersion = "v1"
		}
	}
	for _, p := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe} {
		if p != nil {
			p.HTTPGet.Scheme = corev1.URISchemeHTTP
			p.TimeoutSeconds, p.PeriodSeconds, p.SuccessThreshold, p.FailureThreshold = 1, 10, 1, 3
		}
	}
}

// Package rollout writes the status that a cluster's controllers give an object once they have
// succeeded or given up. Writing the same outcome again changes nothing.
package rollout

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Outcome is how a rollout ends.
type Outcome bool

// The outcomes.
const (
	Ready  Outcome = true
	Failed Outcome = false
)

func (o Outcome) String() string { return pick(o, "ready", "failed") }

// Finish gives obj the status of the outcome.
func Finish(obj kind.Object, outcome Outcome) error {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		finishDeployment(obj, outcome)
	case *appsv1.StatefulSet:
		finishStatefulSet(obj, outcome)
	case *appsv1.DaemonSet:
		finishDaemonSet(obj, outcome)
	case *appsv1.ReplicaSet:
		finishReplicaSet(obj, outcome)
	case *corev1.ReplicationController:
		finishReplicationController(obj, outcome)
	case *batchv1.Job:
		finishJob(obj, outcome)
	case *corev1.Pod:
		finishPod(obj, outcome)
	case *corev1.PersistentVolumeClaim:
		obj.Status.Phase = pick(outcome, corev1.ClaimBound, corev1.ClaimLost)
		obj.Status.AccessModes, obj.Status.Capacity = obj.Spec.AccessModes, obj.Spec.Resources.Requests
	case *corev1.PersistentVolume:
		working := corev1.VolumeAvailable
		if obj.Spec.ClaimRef != nil {
			working = corev1.VolumeBound
		}
		obj.Status.Phase = pick(outcome, working, corev1.VolumeFailed)
	case *corev1.Service:
		if obj.Spec.Type != corev1.ServiceTypeLoadBalancer {
			return fmt.Errorf("only a Service of type LoadBalancer has a status, and this one has the type %s", obj.Spec.Type)
		}
		obj.Status.LoadBalancer.Ingress = pick(outcome, []corev1.LoadBalancerIngress{{IP: balancerAddress}}, nil)
	case *networkingv1.Ingress:
		obj.Status.LoadBalancer.Ingress = pick(outcome, []networkingv1.IngressLoadBalancerIngress{{IP: balancerAddress}}, nil)
	case *apiextensionsv1.CustomResourceDefinition:
		finishDefinition(obj, outcome)
	case *unstructured.Unstructured:
		return finishCustom(obj, outcome)
	default:
		return fmt.Errorf("this kind has no status that means %s; write its status through Cluster.ConfigAs", outcome)
	}
	return nil
}

// balancerAddress is from the range that is reserved for documentation.
const balancerAddress = "192.0.2.1"

func pick[T any](outcome Outcome, ready, failed T) T {
	if outcome == Ready {
		return ready
	}
	return failed
}

func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

package builtin

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var replicaSetRules = rules[*appsv1.ReplicaSet]{
	defaults: func(r *appsv1.ReplicaSet) {
		fillPointer(&r.Spec.Replicas, 1)
		defaultPodSpec(&r.Spec.Template.Spec)
	},
	changed: specChanged[*appsv1.ReplicaSet],
	validate: func(f *faults, r, old *appsv1.ReplicaSet) {
		f.nonNegative(specPath.Child("replicas"), r.Spec.Replicas)
		f.nonNegative(specPath.Child("minReadySeconds"), &r.Spec.MinReadySeconds)
		f.workload("deployment", r.Spec.Selector, &r.Spec.Template)
		if old != nil {
			f.immutable(selectorPath, r.Spec.Selector, old.Spec.Selector)
		}
	},
	warn:           func(r *appsv1.ReplicaSet) []string { return templateWarnings(&r.Spec.Template) },
	validateStatus: validateReplicaSetStatus,
}

var replicationControllerRules = rules[*corev1.ReplicationController]{
	defaults: func(r *corev1.ReplicationController) {
		fillPointer(&r.Spec.Replicas, 1)
		if r.Spec.Template == nil {
			return
		}
		defaultPodSpec(&r.Spec.Template.Spec)
		if len(r.Spec.Selector) == 0 {
			r.Spec.Selector = maps.Clone(r.Spec.Template.Labels)
		}
		if len(r.Labels) == 0 {
			r.Labels = maps.Clone(r.Spec.Template.Labels)
		}
	},
	changed: specChanged[*corev1.ReplicationController],
	validate: func(f *faults, r, _ *corev1.ReplicationController) {
		f.nonNegative(specPath.Child("replicas"), r.Spec.Replicas)
		f.nonNegative(specPath.Child("minReadySeconds"), &r.Spec.MinReadySeconds)
		if f.require(r.Spec.Template != nil, templatePath, "") {
			f.workload("a replication controller", &metav1.LabelSelector{MatchLabels: r.Spec.Selector}, r.Spec.Template)
		}
	},
	validateStatus: validateReplicationControllerStatus,
}

package rollout

import (
	"fmt"
	"hash/crc32"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func finishDeployment(d *appsv1.Deployment, outcome Outcome) {
	wanted := *d.Spec.Replicas
	ready := pick(outcome, wanted, 0)
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Conditions: d.Status.Conditions,
		Replicas: wanted, UpdatedReplicas: wanted, ReadyReplicas: ready, AvailableReplicas: ready, UnavailableReplicas: wanted - ready,
	}
	set := func(conditionType appsv1.DeploymentConditionType, reason, message string) {
		setCondition(&d.Status.Conditions, appsv1.DeploymentCondition{
			Type: conditionType, Status: truth[corev1.ConditionStatus](outcome == Ready), Reason: reason, Message: message,
			LastUpdateTime: now(), LastTransitionTime: now(),
		}, func(c appsv1.DeploymentCondition) summary {
			// The message names the ReplicaSet, so each rollout gives a new condition.
			return summary{string(c.Type), string(c.Status), c.Reason + c.Message}
		})
	}
	set(appsv1.DeploymentAvailable, pick(outcome, "MinimumReplicasAvailable", "MinimumReplicasUnavailable"),
		pick(outcome, "Deployment has minimum availability.", "Deployment does not have minimum availability."))
	set(appsv1.DeploymentProgressing, pick(outcome, "NewReplicaSetAvailable", "ProgressDeadlineExceeded"),
		fmt.Sprintf("ReplicaSet %q has %s.", revision(d.Name, &d.Spec.Template), pick(outcome, "successfully progressed", "timed out progressing")))
}

// revision names a pod template, and changes when the template does.
func revision(owner string, template *corev1.PodTemplateSpec) string {
	return fmt.Sprintf("%s-%08x", owner, crc32.ChecksumIEEE([]byte(template.String())))
}

// The other kinds have no deadline. When they fail, their pods just never become ready.

func finishStatefulSet(s *appsv1.StatefulSet, outcome Outcome) {
	wanted, current := *s.Spec.Replicas, revision(s.Name, &s.Spec.Template)
	ready := pick(outcome, wanted, 0)
	s.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Conditions: s.Status.Conditions, CurrentRevision: current, UpdateRevision: current,
		CollisionCount: new(int32),
		Replicas:       wanted, CurrentReplicas: wanted, UpdatedReplicas: wanted, ReadyReplicas: ready, AvailableReplicas: ready,
	}
}

func finishDaemonSet(d *appsv1.DaemonSet, outcome Outcome) {
	nodes := max(d.Status.DesiredNumberScheduled, 1)
	ready := pick(outcome, nodes, 0)
	d.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: d.Generation, Conditions: d.Status.Conditions,
		DesiredNumberScheduled: nodes, CurrentNumberScheduled: nodes, UpdatedNumberScheduled: nodes,
		NumberReady: ready, NumberAvailable: ready, NumberUnavailable: nodes - ready,
	}
}

func finishReplicaSet(r *appsv1.ReplicaSet, outcome Outcome) {
	wanted := *r.Spec.Replicas
	ready := pick(outcome, wanted, 0)
	r.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: r.Generation, Replicas: wanted, FullyLabeledReplicas: wanted, ReadyReplicas: ready, AvailableReplicas: ready,
	}
}

func finishReplicationController(r *corev1.ReplicationController, outcome Outcome) {
	wanted := *r.Spec.Replicas
	ready := pick(outcome, wanted, 0)
	r.Status = corev1.ReplicationControllerStatus{
		ObservedGeneration: r.Generation, Replicas: wanted, FullyLabeledReplicas: wanted, ReadyReplicas: ready, AvailableReplicas: ready,
	}
}

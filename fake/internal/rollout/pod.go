package rollout

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func finishPod(pod *corev1.Pod, outcome Outcome) {
	status := &pod.Status
	status.Phase, status.ObservedGeneration = pick(outcome, corev1.PodRunning, corev1.PodFailed), pod.Generation
	if status.StartTime == nil {
		status.StartTime = ptr.To(now())
	}
	set := func(conditionType corev1.PodConditionType, holds bool) {
		setCondition(&status.Conditions,
			corev1.PodCondition{Type: conditionType, Status: truth[corev1.ConditionStatus](holds), LastTransitionTime: now()},
			func(c corev1.PodCondition) summary { return summary{string(c.Type), string(c.Status), c.Reason} })
	}
	set(corev1.PodScheduled, true)
	set(corev1.PodInitialized, true)
	set(corev1.ContainersReady, outcome == Ready)
	set(corev1.PodReady, outcome == Ready)
	for _, gate := range pod.Spec.ReadinessGates {
		set(gate.ConditionType, outcome == Ready)
	}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		state := containerStatus(c, outcome, *status.StartTime)
		if isSidecar := c.RestartPolicy != nil; !isSidecar {
			state.Ready, state.Started = true, ptr.To(false)
			state.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, state)
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, outcome, *status.StartTime))
	}
}

func containerStatus(c corev1.Container, outcome Outcome, started metav1.Time) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: c.Name, Image: c.Image, Ready: outcome == Ready, Started: ptr.To(outcome == Ready),
		State: pick(outcome,
			corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}},
			corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: started}}),
	}
}

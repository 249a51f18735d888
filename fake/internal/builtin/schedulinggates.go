package builtin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// markGated says in a new pod's status that its scheduling gates hold it back.
func markGated(pod *corev1.Pod) {
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
			Reason: corev1.PodReasonSchedulingGated, Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
}

// gatedUpdate lets gates go, and lets a pod that still has one be told where to run.
// It puts those fields back in spec.
func (f *faults) gatedUpdate(spec, old *corev1.PodSpec) {
	for i, gate := range spec.SchedulingGates {
		f.forbid(!slices.Contains(old.SchedulingGates, gate), specPath.Child("schedulingGates").Index(i).Child("name"),
			fmt.Sprintf("only deletion is allowed, but found new scheduling gate '%s'", gate.Name))
	}
	spec.SchedulingGates = old.SchedulingGates
	if len(old.SchedulingGates) == 0 {
		return
	}
	onlyAdds := true
	for key, value := range old.NodeSelector {
		onlyAdds = onlyAdds && spec.NodeSelector[key] == value
	}
	f.check(onlyAdds, specPath.Child("nodeSelector"), spec.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)")
	spec.NodeSelector = old.NodeSelector

	affinity, before := ptr.Deref(spec.Affinity, corev1.Affinity{}), ptr.Deref(old.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = before.NodeAffinity
	if same(affinity, before) {
		spec.Affinity = old.Affinity
	}
}

package columns

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var deployment = append([]kind.Column{
	text("Ready", func(d *appsv1.Deployment) string { return ratio(d.Status.ReadyReplicas, *d.Spec.Replicas) }),
	number("Up-to-date", func(d *appsv1.Deployment) int32 { return d.Status.UpdatedReplicas }),
	number("Available", func(d *appsv1.Deployment) int32 { return d.Status.AvailableReplicas }), age,
}, template(func(d *appsv1.Deployment) pods { return pods{d.Spec.Template, d.Spec.Selector} })...)

var statefulSet = append([]kind.Column{
	text("Ready", func(s *appsv1.StatefulSet) string { return ratio(s.Status.ReadyReplicas, *s.Spec.Replicas) }), age,
}, template(func(s *appsv1.StatefulSet) pods { return pods{template: s.Spec.Template} })[:2]...)

var daemonSet = append([]kind.Column{
	number("Desired", func(d *appsv1.DaemonSet) int32 { return d.Status.DesiredNumberScheduled }),
	number("Current", func(d *appsv1.DaemonSet) int32 { return d.Status.CurrentNumberScheduled }),
	number("Ready", func(d *appsv1.DaemonSet) int32 { return d.Status.NumberReady }),
	number("Up-to-date", func(d *appsv1.DaemonSet) int32 { return d.Status.UpdatedNumberScheduled }),
	number("Available", func(d *appsv1.DaemonSet) int32 { return d.Status.NumberAvailable }),
	text("Node Selector", func(d *appsv1.DaemonSet) string { return labels.FormatLabels(d.Spec.Template.Spec.NodeSelector) }), age,
}, template(func(d *appsv1.DaemonSet) pods { return pods{d.Spec.Template, d.Spec.Selector} })...)

var replicaSet = append([]kind.Column{
	number("Desired", func(r *appsv1.ReplicaSet) int32 { return *r.Spec.Replicas }),
	number("Current", func(r *appsv1.ReplicaSet) int32 { return r.Status.Replicas }),
	number("Ready", func(r *appsv1.ReplicaSet) int32 { return r.Status.ReadyReplicas }), age,
}, template(func(r *appsv1.ReplicaSet) pods { return pods{r.Spec.Template, r.Spec.Selector} })...)

var job = append([]kind.Column{
	text("Status", jobStatus),
	text("Completions", func(j *batchv1.Job) string { return ratio(j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1)) }),
	text("Duration", func(j *batchv1.Job) string {
		if j.Status.StartTime == nil {
			return ""
		}
		return duration.HumanDuration(ptr.Deref(j.Status.CompletionTime, metav1.Now()).Sub(j.Status.StartTime.Time))
	}), age,
}, template(func(j *batchv1.Job) pods { return pods{j.Spec.Template, j.Spec.Selector} })...)

var cronJob = append([]kind.Column{
	text("Schedule", func(c *batchv1.CronJob) string { return c.Spec.Schedule }),
	text("Timezone", func(c *batchv1.CronJob) string { return orNone(ptr.Deref(c.Spec.TimeZone, "")) }),
	column("Suspend", "boolean", func(c *batchv1.CronJob) string {
		if *c.Spec.Suspend {
			return "True"
		}
		return "False"
	}),
	number("Active", func(c *batchv1.CronJob) int { return len(c.Status.Active) }),
	text("Last Schedule", func(c *batchv1.CronJob) string {
		if c.Status.LastScheduleTime == nil {
			return orNone()
		}
		return since(*c.Status.LastScheduleTime)
	}), age,
}, template(func(c *batchv1.CronJob) pods {
	return pods{c.Spec.JobTemplate.Spec.Template, c.Spec.JobTemplate.Spec.Selector}
})...)

var pod = []kind.Column{
	text("Ready", func(p *corev1.Pod) string {
		ready := slices.DeleteFunc(slices.Clone(p.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool { return !c.Ready || c.State.Running == nil })
		return ratio(len(ready), len(p.Spec.Containers))
	}),
	text("Status", podStatus),
	text("Restarts", func(p *corev1.Pod) string {
		var restarts int32
		for _, c := range p.Status.ContainerStatuses {
			restarts += c.RestartCount
		}
		return fmt.Sprint(restarts)
	}), age,
	wide(text("IP", func(p *corev1.Pod) string { return orNone(p.Status.PodIP) })),
	wide(text("Node", func(p *corev1.Pod) string { return orNone(p.Spec.NodeName) })),
	wide(text("Nominated Node", func(p *corev1.Pod) string { return orNone(p.Status.NominatedNodeName) })),
	wide(text("Readiness Gates", readinessGates)),
}

func ratio[N int | int32](part, whole N) string { return fmt.Sprintf("%d/%d", part, whole) }

// pods is what a workload runs.
type pods struct {
	template corev1.PodTemplateSpec
	selector *metav1.LabelSelector
}

// template returns the columns Containers, Images and Selector.
func template[T kind.Object](of func(T) pods) []kind.Column {
	each := func(name string, part func(corev1.Container) string) kind.Column {
		return wide(text(name, func(obj T) string {
			var parts []string
			for _, c := range of(obj).template.Spec.Containers {
				parts = append(parts, part(c))
			}
			return strings.Join(parts, ",")
		}))
	}
	return []kind.Column{
		each("Containers", func(c corev1.Container) string { return c.Name }),
		each("Images", func(c corev1.Container) string { return c.Image }),
		wide(text("Selector", func(obj T) string { return metav1.FormatLabelSelector(of(obj).selector) })),
	}
}

func jobStatus(j *batchv1.Job) string {
	first := func(types ...batchv1.JobConditionType) string {
		for _, t := range types {
			if slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == t && c.Status == corev1.ConditionTrue }) {
				return string(t)
			}
		}
		return ""
	}
	unfinished := cmp.Or(first(batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet), "Running")
	return cmp.Or(first(batchv1.JobComplete, batchv1.JobFailed), unlessTerminating(j, unfinished))
}

// podStatus is the reason for which the first container does not run, or else the pod's phase.
func podStatus(p *corev1.Pod) string {
	status := cmp.Or(p.Status.Reason, string(p.Status.Phase))
	for _, c := range slices.Backward(p.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil {
			status = cmp.Or(waiting.Reason, status)
		} else if ended := c.State.Terminated; ended != nil {
			status = cmp.Or(ended.Reason, fmt.Sprint("ExitCode:", ended.ExitCode))
		}
	}
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return status
	}
	return unlessTerminating(p, status)
}

func readinessGates(p *corev1.Pod) string {
	if len(p.Spec.ReadinessGates) == 0 {
		return orNone()
	}
	open := slices.DeleteFunc(slices.Clone(p.Status.Conditions), func(c corev1.PodCondition) bool {
		return c.Status != corev1.ConditionTrue || !slices.Contains(p.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: c.Type})
	})
	return ratio(len(open), len(p.Spec.ReadinessGates))
}

package builtin

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var podRules = rules[*corev1.Pod]{
	defaults: defaultPod,
	prepare:  preparePod,
	changed:  specChanged[*corev1.Pod],
	validate: func(f *faults, pod, old *corev1.Pod) {
		f.podSpec(specPath, &pod.Spec)
		f.appArmorAnnotations(annotationsPath, pod.Annotations, &pod.Spec)
		for i, c := range pod.Spec.Containers {
			// A template may have such an image, and then its pods are refused.
			f.check(c.Image == strings.TrimSpace(c.Image), specPath.Child("containers").Index(i).Child("image"), c.Image, "must not have leading or trailing whitespace")
		}
		if old != nil {
			f.appArmorUpdate(pod, old)
			f.podUpdate(pod.Spec.DeepCopy(), &old.Spec)
		}
	},
	warn: func(pod *corev1.Pod) []string {
		return append(podWarnings(specPath, &pod.Spec), appArmorWarnings(pod)...)
	},
	prepareStatus: func(pod, old *corev1.Pod) { fill(&pod.Status.QOSClass, old.Status.QOSClass) },
}

var podTemplateRules = rules[*corev1.PodTemplate]{
	defaults: func(t *corev1.PodTemplate) { defaultPodSpec(&t.Template.Spec) },
	changed:  func(t, old *corev1.PodTemplate) bool { return !same(t.Template, old.Template) },
	validate: func(f *faults, t, _ *corev1.PodTemplate) { f.podTemplate(field.NewPath("template"), &t.Template) },
}

func defaultPod(pod *corev1.Pod) {
	defaultPodSpec(&pod.Spec)
	fillPointer(&pod.Spec.EnableServiceLinks, true)
	// podIP is the first of podIPs, and prevails if they differ.
	if status := &pod.Status; status.PodIP == "" && len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	} else if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	for _, c := range containers(&pod.Spec) {
		c.Resources.Requests = withDefaults(c.Resources.Requests, c.Resources.Limits)
		if pod.Spec.HostNetwork {
			for i := range c.Ports {
				fill(&c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
}

// withDefaults adds to list what only defaults has.
func withDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	for name, quantity := range defaults {
		if list == nil {
			list = corev1.ResourceList{}
		}
		if _, ok := list[name]; !ok {
			list[name] = quantity.DeepCopy()
		}
	}
	return list
}

// preparePod also does the work of the Priority and DefaultTolerationSeconds admission plugins.
func preparePod(c kind.Cluster, pod, old *corev1.Pod) error {
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		tolerated := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			// An empty key or effect stands for all.
			coversKey, coversEffect := t.Key == taint || t.Key == "", t.Effect == corev1.TaintEffectNoExecute || t.Effect == ""
			return coversKey && coversEffect
		})
		if !tolerated {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](300),
			})
		}
	}
	if old != nil {
		fill(&pod.Spec.Priority, old.Spec.Priority)
		fill(&pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
		return nil
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&pod.Spec)}
	markGated(pod)
	copyAppArmorAnnotations(pod)
	return setPriority(c, pod)
}

// SystemPriorities holds the values of the priority classes that every cluster has.
var SystemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func setPriority(c kind.Cluster, pod *corev1.Pod) error {
	priority, known := SystemPriorities[pod.Spec.PriorityClassName]
	known = known || pod.Spec.PriorityClassName == ""
	policy := corev1.PreemptLowerPriority
	for _, obj := range c.All(schedulingv1.Resource("priorityclasses")) {
		class := obj.(*schedulingv1.PriorityClass)
		appliesByDefault := class.GlobalDefault && pod.Spec.PriorityClassName == ""
		if class.Name == pod.Spec.PriorityClassName || appliesByDefault {
			pod.Spec.PriorityClassName, priority, policy, known = class.Name, class.Value, *class.PreemptionPolicy, true
		}
	}
	if !known {
		return apierrors.NewForbidden(corev1.Resource("pods"), pod.Name,
			fmt.Errorf("no PriorityClass with name %s was found", pod.Spec.PriorityClassName))
	}
	pod.Spec.Priority, pod.Spec.PreemptionPolicy = &priority, &policy
	return nil
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	asks, guaranteed := false, true
	for _, c := range containers(spec) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			asks = asks || !request.IsZero() || !limit.IsZero()
			guaranteed = guaranteed && !limit.IsZero() && request.Equal(limit)
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// podUpdate puts back in spec what may change, and refuses any difference that is left.
func (f *faults) podUpdate(spec, old *corev1.PodSpec) {
	if len(spec.Containers) != len(old.Containers) || len(spec.InitContainers) != len(old.InitContainers) {
		f.forbid(true, specPath.Child("containers"), "pod updates may not add or remove containers")
		return
	}
	before := containers(old)
	for i, c := range containers(spec) {
		c.Image = before[i].Image
	}
	for _, toleration := range old.Tolerations {
		f.forbid(!slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }),
			specPath.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds")
	}
	f.gatedUpdate(spec, old)
	spec.ActiveDeadlineSeconds, spec.Tolerations = old.ActiveDeadlineSeconds, old.Tolerations
	f.forbid(!same(spec, old), specPath, "pod updates may not change fields other than `spec.containers[*].image`,"+
		"`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
		"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)")
}

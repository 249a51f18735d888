package builtin

import (
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var autoscalerRules = rules[*autoscalingv2.HorizontalPodAutoscaler]{
	defaults: defaultAutoscaler,
	validate: func(f *faults, a, _ *autoscalingv2.HorizontalPodAutoscaler) {
		spec, target := &a.Spec, specPath.Child("scaleTargetRef")
		if *spec.MinReplicas < 1 {
			f.invalid(specPath.Child("minReplicas"), *spec.MinReplicas, "must be greater than or equal to 1")
		}
		if spec.MaxReplicas < 1 {
			f.invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than 0")
		}
		if spec.MaxReplicas < *spec.MinReplicas {
			f.invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
		}
		f.require(spec.ScaleTargetRef.Kind != "", target.Child("kind"), "")
		f.require(spec.ScaleTargetRef.Name != "", target.Child("name"), "")
		if ref := spec.ScaleTargetRef; !strings.Contains(ref.APIVersion, "/") && ref.Kind != "ReplicationController" {
			f.invalid(target.Child("apiVersion"), ref.APIVersion, "apiVersion must specify API group")
		}
		for i, metric := range spec.Metrics {
			f.metric(specPath.Child("metrics").Index(i), metric)
		}
	},
}

func (f *faults) metric(path *field.Path, metric autoscalingv2.MetricSpec) {
	if !f.require(metric.Type != "", path.Child("type"), "must specify a metric source type") {
		return
	}
	oneOf(f, path.Child("type"), metric.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	source := strings.ToLower(string(metric.Type[:1])) + string(metric.Type[1:])
	set := slices.DeleteFunc(setFields(metric), func(name string) bool { return name == "type" })
	f.require(slices.Contains(set, source), path.Child(source), "must populate information for the given metric source")
	for _, name := range set {
		f.forbid(name != source && len(set) > 1, path.Child(name), "must populate the given metric source only")
	}
	if r, at := metric.Resource, path.Child("resource"); r != nil {
		f.require(r.Name != "", at.Child("name"), "must specify a resource name")
		f.require(r.Target.Type != "", at.Child("target", "type"), "must specify a metric target type")
		f.require(r.Target.AverageUtilization != nil || r.Target.AverageValue != nil,
			at.Child("target", "averageUtilization"), "must set either a target raw value or a target utilization")
	}
}

func defaultAutoscaler(a *autoscalingv2.HorizontalPodAutoscaler) {
	fillPointer(&a.Spec.MinReplicas, 1)
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{
				Name:   corev1.ResourceCPU,
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: ptr.To[int32](80)},
			},
		}}
	}
	if behavior := a.Spec.Behavior; behavior != nil {
		double := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
		four := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
		defaultScaling(&behavior.ScaleUp, four, double)
		defaultScaling(&behavior.ScaleDown, double)
		fillPointer(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	}
}

func defaultScaling(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	fillPointer(rules, autoscalingv2.HPAScalingRules{})
	fillPointer(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}

var budgetRules = rules[*policyv1.PodDisruptionBudget]{
	changed: specChanged[*policyv1.PodDisruptionBudget],
	validate: func(f *faults, b, _ *policyv1.PodDisruptionBudget) {
		if b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil {
			f.invalid(specPath, b.Spec, "minAvailable and maxUnavailable cannot be both set")
		}
		f.selector(selectorPath, b.Spec.Selector)
	},
}

var priorityClassRules = rules[*schedulingv1.PriorityClass]{
	defaults: func(c *schedulingv1.PriorityClass) { fillPointer(&c.PreemptionPolicy, corev1.PreemptLowerPriority) },
	changed:  func(_, _ *schedulingv1.PriorityClass) bool { return false },
	validate: func(f *faults, c, old *schedulingv1.PriorityClass) {
		if old != nil {
			f.forbid(c.Value != old.Value, field.NewPath("value"), "may not be changed in an update.")
			f.immutable(field.NewPath("preemptionPolicy"), c.PreemptionPolicy, old.PreemptionPolicy)
		}
	},
}

package builtin

import (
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
	},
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

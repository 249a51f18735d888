package builtin

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var budgetRules = rules[*policyv1.PodDisruptionBudget]{
	changed: specChanged[*policyv1.PodDisruptionBudget],
	validate: func(f *faults, b, _ *policyv1.PodDisruptionBudget) {
		if b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil {
			f.invalid(specPath, b.Spec, "minAvailable and maxUnavailable cannot be both set")
		}
		f.share(specPath.Child("minAvailable"), b.Spec.MinAvailable)
		f.share(specPath.Child("maxUnavailable"), b.Spec.MaxUnavailable)
		oneOfIfSet(f, specPath.Child("unhealthyPodEvictionPolicy"), b.Spec.UnhealthyPodEvictionPolicy, "AlwaysAllow", "IfHealthyBudget")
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

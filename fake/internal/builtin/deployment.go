package builtin

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var deploymentRules = rules[*appsv1.Deployment]{
	defaults: func(d *appsv1.Deployment) {
		fillPointer(&d.Spec.Replicas, 1)
		fillPointer(&d.Spec.RevisionHistoryLimit, 10)
		fillPointer(&d.Spec.ProgressDeadlineSeconds, 600)
		strategy := &d.Spec.Strategy
		fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
		if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
			fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
			fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
			fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		}
		defaultPodSpec(&d.Spec.Template.Spec)
	},
	// Annotations count, since they are copied to the ReplicaSets.
	changed: func(d, old *appsv1.Deployment) bool {
		return specChanged(d, old) || !same(d.Annotations, old.Annotations)
	},
	validate: func(f *faults, d, old *appsv1.Deployment) {
		f.nonNegative(specPath.Child("replicas"), d.Spec.Replicas)
		f.nonNegative(specPath.Child("minReadySeconds"), &d.Spec.MinReadySeconds)
		f.nonNegative(specPath.Child("revisionHistoryLimit"), d.Spec.RevisionHistoryLimit)
		deadline := *d.Spec.ProgressDeadlineSeconds
		f.check(deadline > d.Spec.MinReadySeconds && deadline >= 0, specPath.Child("progressDeadlineSeconds"), deadline, "must be greater than minReadySeconds")
		f.workload("deployment", d.Spec.Selector, &d.Spec.Template)
		f.deploymentStrategy(specPath.Child("strategy"), d.Spec.Strategy)
		if old != nil {
			f.immutable(selectorPath, d.Spec.Selector, old.Spec.Selector)
		}
	},
	warn:           func(d *appsv1.Deployment) []string { return templateWarnings(&d.Spec.Template) },
	validateStatus: validateDeploymentStatus,
}

func (f *faults) deploymentStrategy(path *field.Path, strategy appsv1.DeploymentStrategy) {
	switch rolling := strategy.RollingUpdate; strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		f.forbid(rolling != nil, path.Child("rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'")
	case appsv1.RollingUpdateDeploymentStrategyType:
		f.share(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable)
		f.amount(path.Child("rollingUpdate", "maxSurge"), rolling.MaxSurge)
		if isZero(rolling.MaxUnavailable) && isZero(rolling.MaxSurge) {
			f.invalid(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		f.add(field.NotSupported(path, strategy, []string{"Recreate", "RollingUpdate"}))
	}
}

package builtin

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	selectorPath = specPath.Child("selector")
	templatePath = specPath.Child("template")
)

var deploymentRules = rules[*appsv1.Deployment]{
	defaults: func(d *appsv1.Deployment) {
		fillPointer(&d.Spec.Replicas, 1)
		fillPointer(&d.Spec.RevisionHistoryLimit, 10)
		fillPointer(&d.Spec.ProgressDeadlineSeconds, 600)
		strategy := &d.Spec.Strategy
		if fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType); strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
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
		if isZero(rolling.MaxUnavailable) && isZero(rolling.MaxSurge) {
			f.invalid(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		f.add(field.NotSupported(path, strategy, []string{"Recreate", "RollingUpdate"}))
	}
}

func isZero(amount *intstr.IntOrString) bool {
	return amount.String() == "0" || amount.String() == "0%"
}

// workload checks a selector and the template of the long-running pods that it selects.
func (f *faults) workload(what string, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	if f.require(selector != nil, selectorPath, "") && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		f.invalid(selectorPath, selector, "empty selector is invalid for "+what)
	}
	f.selects(selector, template)
	f.podTemplate(templatePath, template)
	oneOf(f, templatePath.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
}

func (f *faults) selects(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	f.selector(selectorPath, selector)
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && !parsed.Matches(labels.Set(template.Labels)) {
		f.invalid(templatePath.Child("metadata", "labels"), template.Labels, "`selector` does not match template `labels`")
	}
}

func (f *faults) selector(path *field.Path, selector *metav1.LabelSelector) {
	f.add(metav1validation.ValidateLabelSelector(selector, metav1validation.LabelSelectorValidationOptions{}, path)...)
}

func templateWarnings(template *corev1.PodTemplateSpec) []string {
	return podWarnings(templatePath.Child("spec"), &template.Spec)
}

var replicaSetRules = rules[*appsv1.ReplicaSet]{
	defaults: func(r *appsv1.ReplicaSet) {
		fillPointer(&r.Spec.Replicas, 1)
		defaultPodSpec(&r.Spec.Template.Spec)
	},
	changed: specChanged[*appsv1.ReplicaSet],
	validate: func(f *faults, r, old *appsv1.ReplicaSet) {
		f.nonNegative(specPath.Child("replicas"), r.Spec.Replicas)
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
		if f.require(r.Spec.Template != nil, templatePath, "") {
			f.workload("a replication controller", &metav1.LabelSelector{MatchLabels: r.Spec.Selector}, r.Spec.Template)
		}
	},
	validateStatus: validateReplicationControllerStatus,
}

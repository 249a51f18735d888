package builtin

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	selectorPath = specPath.Child("selector")
	templatePath = specPath.Child("template")
)

// workload checks a selector and the template of the long-running pods that it selects.
func (f *faults) workload(what string, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	if f.require(selector != nil, selectorPath, "") && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		f.invalid(selectorPath, selector, "empty selector is invalid for "+what)
	}
	f.selects(selector, template)
	f.podTemplate(templatePath, template)
	oneOf(f, templatePath.Child("spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	f.forbid(template.Spec.ActiveDeadlineSeconds != nil, templatePath.Child("spec", "activeDeadlineSeconds"), "is only for pods that end, as a Job's do")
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

package builtin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// placement checks the fields that tell the scheduler where a pod may go.
func (f *faults) placement(path *field.Path, spec *corev1.PodSpec) {
	f.add(metav1validation.ValidateLabels(spec.NodeSelector, path.Child("nodeSelector"))...)
	f.optional(path.Child("nodeName"), spec.NodeName, validation.IsDNS1123Subdomain)
	for i, toleration := range spec.Tolerations {
		f.toleration(path.Child("tolerations").Index(i), toleration)
	}
	f.topologySpread(path.Child("topologySpreadConstraints"), spec.TopologySpreadConstraints)
	if spec.Affinity == nil {
		return
	}
	at := path.Child("affinity")
	if a := spec.Affinity.NodeAffinity; a != nil {
		f.nodeAffinity(at.Child("nodeAffinity"), a)
	}
	if a := spec.Affinity.PodAffinity; a != nil {
		f.podAffinity(at.Child("podAffinity"), a)
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		f.podAffinity(at.Child("podAntiAffinity"), (*corev1.PodAffinity)(a))
	}
}

func (f *faults) toleration(path *field.Path, t corev1.Toleration) {
	operator, effect := path.Child("operator"), path.Child("effect")
	f.optional(path.Child("key"), t.Key, validation.IsQualifiedName)
	f.check(t.Key != "" || t.Operator == corev1.TolerationOpExists, operator, t.Operator, "must be Exists when `key` is empty")
	switch t.Operator {
	case "", corev1.TolerationOpEqual:
		// A server blames the operator for a bad value.
		f.matches(operator, t.Value, validation.IsValidLabelValue)
	case corev1.TolerationOpExists:
		f.check(t.Value == "", operator, t.Value, "value must be empty when `operator` is 'Exists'")
	default:
		oneOf(f, operator, t.Operator, "Equal", "Exists")
	}
	f.check(t.TolerationSeconds == nil || t.Effect == corev1.TaintEffectNoExecute, effect, t.Effect, "must be 'NoExecute' when `tolerationSeconds` is set")
	if t.Effect != "" {
		oneOf(f, effect, t.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
	}
}

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (f *faults) nodeAffinity(path *field.Path, affinity *corev1.NodeAffinity) {
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		at := path.Child(requiredTerms, "nodeSelectorTerms")
		f.require(len(required.NodeSelectorTerms) > 0, at, "must have at least one node selector term")
		for i, term := range required.NodeSelectorTerms {
			f.nodeTerm(at.Index(i), term)
			// A server checks the values only of a term that is required.
			for j, requirement := range term.MatchExpressions {
				for k, value := range requirement.Values {
					f.matches(at.Index(i).Child("matchExpressions").Index(j).Child("values").Index(k), value, validation.IsValidLabelValue)
				}
			}
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child(preferredTerms).Index(i)
		between(f, at.Child("weight"), &term.Weight, 1, 100)
		f.nodeTerm(at.Child("preference"), term.Preference)
	}
}

func (f *faults) nodeTerm(path *field.Path, term corev1.NodeSelectorTerm) {
	for i, requirement := range term.MatchExpressions {
		at := path.Child("matchExpressions").Index(i)
		f.matches(at.Child("key"), requirement.Key, validation.IsQualifiedName)
		switch count := len(requirement.Values); requirement.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			f.require(count > 0, at.Child("values"), "must be specified when `operator` is 'In' or 'NotIn'")
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			f.forbid(count > 0, at.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			f.require(count == 1, at.Child("values"), "must be one value when `operator` is 'Lt' or 'Gt'")
		default:
			f.invalid(at.Child("operator"), requirement.Operator, "not a valid selector operator")
		}
	}
	for i, requirement := range term.MatchFields {
		at := path.Child("matchFields").Index(i)
		if requirement.Operator == corev1.NodeSelectorOpIn || requirement.Operator == corev1.NodeSelectorOpNotIn {
			f.require(len(requirement.Values) == 1, at.Child("values"), "must be one value")
		} else {
			f.invalid(at.Child("operator"), requirement.Operator, "must be 'In' or 'NotIn'")
		}
		if requirement.Key != metav1.ObjectNameField {
			f.invalid(at.Child("key"), requirement.Key, "must be "+metav1.ObjectNameField)
			continue
		}
		for j, name := range requirement.Values {
			f.matches(at.Child("values").Index(j), name, validation.IsDNS1123Subdomain)
		}
	}
}

func (f *faults) podAffinity(path *field.Path, affinity *corev1.PodAffinity) {
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		f.podTerm(path.Child(requiredTerms).Index(i), term)
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child(preferredTerms).Index(i)
		between(f, at.Child("weight"), &term.Weight, 1, 100)
		f.podTerm(at.Child("podAffinityTerm"), term.PodAffinityTerm)
	}
}

func (f *faults) podTerm(path *field.Path, term corev1.PodAffinityTerm) {
	f.selector(path.Child("labelSelector"), term.LabelSelector)
	f.selector(path.Child("namespaceSelector"), term.NamespaceSelector)
	for _, namespace := range term.Namespaces {
		f.matches(path.Child("namespace"), namespace, validation.IsDNS1123Label)
	}
	f.labelKeys(path.Child("matchLabelKeys"), term.MatchLabelKeys, term.LabelSelector)
	f.labelKeys(path.Child("mismatchLabelKeys"), term.MismatchLabelKeys, term.LabelSelector)
	for i, key := range term.MatchLabelKeys {
		f.check(!slices.Contains(term.MismatchLabelKeys, key), path.Child("matchLabelKeys").Index(i), key, "is also in mismatchLabelKeys")
	}
	f.require(term.TopologyKey != "", path.Child("topologyKey"), "can not be empty")
	f.matches(path.Child("topologyKey"), term.TopologyKey, validation.IsQualifiedName)
}

// labelKeys checks the labels whose values a pod adds to a selector.
func (f *faults) labelKeys(path *field.Path, keys []string, selector *metav1.LabelSelector) {
	if selector == nil {
		f.forbid(len(keys) > 0, path, "must not be specified when labelSelector is not set")
		return
	}
	for i, key := range keys {
		f.matches(path.Index(i), key, validation.IsQualifiedName)
	}
}

func (f *faults) topologySpread(path *field.Path, constraints []corev1.TopologySpreadConstraint) {
	for i, c := range constraints {
		at := path.Index(i)
		atLeast(f, at.Child("maxSkew"), &c.MaxSkew, 1)
		f.require(c.TopologyKey != "", at.Child("topologyKey"), "can not be empty")
		oneOf(f, at.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, "DoNotSchedule", "ScheduleAnyway")
		if slices.ContainsFunc(constraints[i+1:], func(later corev1.TopologySpreadConstraint) bool {
			return later.TopologyKey == c.TopologyKey && later.WhenUnsatisfiable == c.WhenUnsatisfiable
		}) {
			f.add(field.Duplicate(at.Child("{topologyKey, whenUnsatisfiable}"), fmt.Sprintf("{%s, %s}", c.TopologyKey, c.WhenUnsatisfiable)))
		}
		atLeast(f, at.Child("minDomains"), c.MinDomains, 1)
		f.check(c.MinDomains == nil || c.WhenUnsatisfiable == corev1.DoNotSchedule, at.Child("minDomains"), c.MinDomains, "needs whenUnsatisfiable=DoNotSchedule")
		oneOfIfSet(f, at.Child("nodeAffinityPolicy"), c.NodeAffinityPolicy, "Honor", "Ignore")
		oneOfIfSet(f, at.Child("nodeTaintsPolicy"), c.NodeTaintsPolicy, "Honor", "Ignore")
		f.labelKeys(at.Child("matchLabelKeys"), c.MatchLabelKeys, c.LabelSelector)
		f.selector(at.Child("labelSelector"), c.LabelSelector)
	}
}

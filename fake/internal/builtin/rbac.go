package builtin

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var roleRules = rules[*rbacv1.Role]{
	validate: func(f *faults, role, _ *rbacv1.Role) {
		f.policyRules(role.Rules)
		for i, rule := range role.Rules {
			f.check(len(rule.NonResourceURLs) == 0, rulesPath.Index(i).Child("nonResourceURLs"), rule.NonResourceURLs, "only a ClusterRole can have them")
		}
	},
}

var clusterRoleRules = rules[*rbacv1.ClusterRole]{
	validate: func(f *faults, role, _ *rbacv1.ClusterRole) {
		f.policyRules(role.Rules)
		if role.AggregationRule != nil {
			f.aggregation(role.AggregationRule.ClusterRoleSelectors)
		}
	},
}

var roleBindingRules = rules[*rbacv1.RoleBinding]{
	defaults: func(b *rbacv1.RoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) },
	validate: func(f *faults, b, old *rbacv1.RoleBinding) {
		f.binding(b.RoleRef, b.Subjects, "Role", "ClusterRole")
		if old != nil {
			f.roleRefUpdate(b.RoleRef, old.RoleRef)
		}
	},
}

var clusterRoleBindingRules = rules[*rbacv1.ClusterRoleBinding]{
	defaults: func(b *rbacv1.ClusterRoleBinding) { defaultBinding(&b.RoleRef, b.Subjects) },
	validate: func(f *faults, b, old *rbacv1.ClusterRoleBinding) {
		f.binding(b.RoleRef, b.Subjects, "ClusterRole")
		for i, subject := range b.Subjects {
			f.require(subject.Kind != rbacv1.ServiceAccountKind || subject.Namespace != "", subjectsPath.Index(i).Child("namespace"), "")
		}
		if old != nil {
			f.roleRefUpdate(b.RoleRef, old.RoleRef)
		}
	},
}

var (
	rulesPath    = field.NewPath("rules")
	roleRefPath  = field.NewPath("roleRef")
	subjectsPath = field.NewPath("subjects")
)

func (f *faults) aggregation(selectors []metav1.LabelSelector) {
	path := field.NewPath("aggregationRule", "clusterRoleSelectors")
	f.require(len(selectors) > 0, path, "")
	for i, selector := range selectors {
		f.selector(path.Index(i), &selector)
		_, err := metav1.LabelSelectorAsSelector(&selector)
		f.check(err == nil, path.Index(i), selector, "invalid label selector")
	}
}

func (f *faults) policyRules(rules []rbacv1.PolicyRule) {
	for i, rule := range rules {
		at := rulesPath.Index(i)
		f.require(len(rule.Verbs) > 0, at.Child("verbs"), "verbs must contain at least one value")
		if len(rule.NonResourceURLs) == 0 {
			f.require(len(rule.APIGroups) > 0, at.Child("apiGroups"), "resource rules must supply at least one api group")
			f.require(len(rule.Resources) > 0, at.Child("resources"), "resource rules must supply at least one resource")
		} else {
			f.check(len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) == 0,
				at.Child("nonResourceURLs"), rule.NonResourceURLs, "a rule cannot have both resources and non-resource URLs")
		}
	}
}

func defaultBinding(ref *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill(&ref.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func (f *faults) binding(ref rbacv1.RoleRef, subjects []rbacv1.Subject, kinds ...string) {
	oneOf(f, roleRefPath.Child("kind"), ref.Kind, kinds...)
	oneOf(f, roleRefPath.Child("apiGroup"), ref.APIGroup, rbacv1.GroupName)
	f.required(roleRefPath.Child("name"), ref.Name, isPathSegment)
	for i, subject := range subjects {
		at := subjectsPath.Index(i)
		f.require(subject.Name != "", at.Child("name"), "")
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			f.optional(at.Child("name"), subject.Name, validation.IsDNS1123Subdomain)
			oneOf(f, at.Child("apiGroup"), subject.APIGroup, "")
		case rbacv1.UserKind, rbacv1.GroupKind:
			oneOf(f, at.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)
		default:
			oneOf(f, at.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		}
	}
}

func (f *faults) roleRefUpdate(ref, old rbacv1.RoleRef) {
	if ref != old {
		f.invalid(roleRefPath, ref, "cannot change roleRef")
	}
}

package builtin

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var roleRules = rules[*rbacv1.Role]{
	validate: func(f *faults, role, _ *rbacv1.Role) { f.policyRules(role.Rules) },
}

var clusterRoleRules = rules[*rbacv1.ClusterRole]{
	validate: func(f *faults, role, _ *rbacv1.ClusterRole) { f.policyRules(role.Rules) },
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

var roleRefPath, subjectsPath = field.NewPath("roleRef"), field.NewPath("subjects")

func (f *faults) policyRules(rules []rbacv1.PolicyRule) {
	for i, rule := range rules {
		at := field.NewPath("rules").Index(i)
		f.require(len(rule.Verbs) > 0, at.Child("verbs"), "verbs must contain at least one value")
		if len(rule.NonResourceURLs) == 0 {
			f.require(len(rule.APIGroups) > 0, at.Child("apiGroups"), "resource rules must supply at least one api group")
			f.require(len(rule.Resources) > 0, at.Child("resources"), "resource rules must supply at least one resource")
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
	f.require(ref.Name != "", roleRefPath.Child("name"), "")
	for i, subject := range subjects {
		f.require(subject.Name != "", subjectsPath.Index(i).Child("name"), "")
		oneOf(f, subjectsPath.Index(i).Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
	}
}

func (f *faults) roleRefUpdate(ref, old rbacv1.RoleRef) {
	if ref != old {
		f.invalid(roleRefPath, ref, "cannot change roleRef")
	}
}

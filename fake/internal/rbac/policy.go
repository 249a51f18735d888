// Package rbac decides what a user may do, as Kubernetes' role-based access control does.
package rbac

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Policy is the roles and bindings of a cluster.
type Policy struct {
	Objects kind.Objects
	// Implied adds what a whole cluster has and the fake does not store: the default roles and
	// bindings, and the rules that a controller aggregates into a ClusterRole.
	Implied bool
}

// IsAdministrator reports whether no role limits the user.
func IsAdministrator(who authenticationv1.UserInfo) bool {
	return slices.Contains(who.Groups, user.SystemPrivilegedGroup)
}

// Allows reports whether the user may take an action, and gives a server's reason, if it has one.
func (p Policy) Allows(who authenticationv1.UserInfo, action Action) (allowed bool, reason string) {
	if IsAdministrator(who) {
		return true, ""
	}
	grants, err := p.grants(who, action.Namespace)
	for _, g := range grants {
		if slices.ContainsFunc(g.rules, action.permittedBy) {
			return true, "RBAC: allowed by " + g.source
		}
	}
	if err != nil {
		return false, "RBAC: " + err.Error()
	}
	return false, ""
}

// Check returns a server's 403 unless the user may take the action.
func (p Policy) Check(who authenticationv1.UserInfo, action Action) error {
	if allowed, reason := p.Allows(who, action); !allowed {
		return action.forbidden(who.Username, reason)
	}
	return nil
}

// Rules returns all that the user's roles permit in a namespace. The error names roles that are bound and missing.
func (p Policy) Rules(who authenticationv1.UserInfo, namespace string) (rules []rbacv1.PolicyRule, err error) {
	grants, err := p.grants(who, namespace)
	for _, g := range grants {
		rules = append(rules, g.rules...)
	}
	return rules, err
}

// grant is what one binding gives a user.
type grant struct {
	source string
	rules  []rbacv1.PolicyRule
}

func (p Policy) grants(who authenticationv1.UserInfo, namespace string) (grants []grant, err error) {
	var missing []error
	add := func(bindingKind string, binding metav1.ObjectMeta, ref rbacv1.RoleRef, subjects []rbacv1.Subject) {
		subject, bound := boundSubject(who, subjects, binding.Namespace)
		if !bound {
			return
		}
		rules, err := p.role(ref, binding.Namespace)
		if err != nil {
			missing = append(missing, err)
		}
		name := strings.TrimSuffix(binding.Name+"/"+binding.Namespace, "/")
		grants = append(grants, grant{fmt.Sprintf("%s %q of %s %q to %s", bindingKind, name, ref.Kind, ref.Name, subject), rules})
	}
	for _, b := range all[*rbacv1.ClusterRoleBinding](p, "clusterrolebindings") {
		add("ClusterRoleBinding", b.ObjectMeta, b.RoleRef, b.Subjects)
	}
	for _, b := range all[*rbacv1.RoleBinding](p, "rolebindings") {
		if b.Namespace == namespace {
			add("RoleBinding", b.ObjectMeta, b.RoleRef, b.Subjects)
		}
	}
	return grants, utilerrors.NewAggregate(missing)
}

// boundSubject describes the first subject that stands for the user.
func boundSubject(who authenticationv1.UserInfo, subjects []rbacv1.Subject, namespace string) (string, bool) {
	for _, subject := range subjects {
		name, matches := subject.Name, false
		switch subject.Kind {
		case rbacv1.UserKind:
			matches = who.Username == name
		case rbacv1.GroupKind:
			matches = slices.Contains(who.Groups, name)
		case rbacv1.ServiceAccountKind:
			home := cmp.Or(subject.Namespace, namespace)
			name, matches = name+"/"+home, who.Username == serviceaccount.MakeUsername(home, name)
		}
		if matches {
			return fmt.Sprintf("%s %q", subject.Kind, name), true
		}
	}
	return "", false
}

func (p Policy) role(ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	if ref.Kind == "Role" {
		for _, role := range all[*rbacv1.Role](p, "roles") {
			if role.Namespace == namespace && role.Name == ref.Name {
				return role.Rules, nil
			}
		}
		return nil, apierrors.NewNotFound(rbacv1.Resource("role"), ref.Name)
	}
	roles := all[*rbacv1.ClusterRole](p, "clusterroles")
	for _, role := range roles {
		if role.Name == ref.Name {
			return p.aggregated(role, roles, map[string]bool{}), nil
		}
	}
	return nil, apierrors.NewNotFound(rbacv1.Resource("clusterrole"), ref.Name)
}

// aggregated returns the rules of a ClusterRole. seen stops roles that select each other.
func (p Policy) aggregated(role *rbacv1.ClusterRole, roles []*rbacv1.ClusterRole, seen map[string]bool) (rules []rbacv1.PolicyRule) {
	seen[role.Name] = true
	if !p.Implied || role.AggregationRule == nil {
		return role.Rules
	}
	for _, selector := range role.AggregationRule.ClusterRoleSelectors {
		parsed, err := metav1.LabelSelectorAsSelector(&selector)
		for _, part := range roles {
			if err == nil && !seen[part.Name] && parsed.Matches(labels.Set(part.Labels)) {
				rules = append(rules, p.aggregated(part, roles, seen)...)
			}
		}
	}
	return rules
}

// all returns the objects of one of RBAC's resources, the stored ones before the implied.
func all[T kind.Object](p Policy, resource string) (found []T) {
	objects := p.Objects.All(rbacv1.Resource(resource))
	if p.Implied {
		objects = append(objects, Defaults()...)
	}
	for _, obj := range objects {
		if typed, ok := obj.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

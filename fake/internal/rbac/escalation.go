package rbac

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var everything = []rbacv1.PolicyRule{
	{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
	{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
}

// CheckGrant refuses a role or a binding that grants more than its writer has, unless the writer
// has the verb "escalate" or "bind". It lets every other kind pass. old is nil on a create.
func (p Policy) CheckGrant(who authenticationv1.UserInfo, obj, old kind.Object) error {
	if IsAdministrator(who) {
		return nil
	}
	// A create has no name in its URL, so a rule with resourceNames cannot permit it.
	escalate := Action{Verb: "escalate", Group: rbacv1.GroupName, Namespace: obj.GetNamespace()}
	if old != nil {
		if onlyCollectorFieldsDiffer(obj, old) {
			return nil
		}
		escalate.Name = obj.GetName()
	}
	switch obj := obj.(type) {
	case *rbacv1.Role:
		escalate.Resource = "roles"
		return p.checkRole(who, escalate, obj.Name, obj.Rules, false)
	case *rbacv1.ClusterRole:
		escalate.Resource = "clusterroles"
		return p.checkRole(who, escalate, obj.Name, obj.Rules, obj.AggregationRule != nil)
	case *rbacv1.RoleBinding:
		return p.checkBinding(who, "rolebindings", obj, obj.RoleRef)
	case *rbacv1.ClusterRoleBinding:
		return p.checkBinding(who, "clusterrolebindings", obj, obj.RoleRef)
	}
	return nil
}

// onlyCollectorFieldsDiffer reports whether an update changes only what the garbage collector writes, which grants nothing.
func onlyCollectorFieldsDiffer(obj, old kind.Object) bool {
	obj = kind.Copy(obj)
	obj.SetFinalizers(old.GetFinalizers())
	obj.SetOwnerReferences(old.GetOwnerReferences())
	obj.SetManagedFields(old.GetManagedFields())
	return equality.Semantic.DeepEqual(obj, old)
}

func (p Policy) checkRole(who authenticationv1.UserInfo, escalate Action, name string, rules []rbacv1.PolicyRule, aggregates bool) error {
	if allowed, _ := p.Allows(who, escalate); allowed {
		return nil
	}
	err := p.holds(who, escalate.Namespace, rules)
	if err == nil && aggregates && p.holds(who, "", everything) != nil {
		err = errors.New("must have cluster-admin privileges to use the aggregationRule")
	}
	if err != nil {
		return apierrors.NewForbidden(rbacv1.Resource(escalate.Resource), name, err)
	}
	return nil
}

func (p Policy) checkBinding(who authenticationv1.UserInfo, resource string, binding kind.Object, ref rbacv1.RoleRef) error {
	namespace := binding.GetNamespace()
	bind := Action{Verb: "bind", Group: rbacv1.GroupName, Resource: strings.ToLower(ref.Kind) + "s", Namespace: namespace, Name: ref.Name}
	if allowed, _ := p.Allows(who, bind); allowed {
		return nil
	}
	rules, err := p.role(ref, namespace)
	if err != nil {
		return apierrors.NewNotFound(rbacv1.Resource(resource), ref.Name)
	}
	if err := p.holds(who, namespace, rules); err != nil {
		return apierrors.NewForbidden(rbacv1.Resource(resource), binding.GetName(), err)
	}
	return nil
}

// holds returns an error that lists what rules permit and the user's own do not.
func (p Policy) holds(who authenticationv1.UserInfo, namespace string, rules []rbacv1.PolicyRule) error {
	own, unresolved := p.Rules(who, namespace)
	lacking := map[Action][]string{} // verbs, by what they act on
	for _, action := range actionsOf(rules) {
		verb := action.Verb
		if !slices.ContainsFunc(own, action.permittedBy) {
			action.Verb = ""
			lacking[action] = append(lacking[action], verb)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	var lines []string
	for target, verbs := range lacking {
		lines = append(lines, describe(target, verbs))
	}
	slices.Sort(lines)
	message := fmt.Sprintf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
		who.Username, who.Groups, strings.Join(lines, "\n"))
	if unresolved != nil {
		message += fmt.Sprintf("; resolution errors: [%v]", unresolved)
	}
	return errors.New(message)
}

// actionsOf spells out each action that the rules permit. A wildcard stays one.
func actionsOf(rules []rbacv1.PolicyRule) (actions []Action) {
	for _, rule := range rules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, verb := range rule.Verbs {
			for _, url := range rule.NonResourceURLs {
				actions = append(actions, Action{Verb: verb, Path: url})
			}
			for _, group := range rule.APIGroups {
				for _, resource := range rule.Resources {
					resource, subresource, _ := strings.Cut(resource, "/")
					for _, name := range names {
						actions = append(actions, Action{Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name})
					}
				}
			}
		}
	}
	return actions
}

func describe(target Action, verbs []string) string {
	if target.Path != "" {
		return fmt.Sprintf("{NonResourceURLs:[%q], Verbs:%q}", target.Path, verbs)
	}
	names := ""
	if target.Name != "" {
		names = fmt.Sprintf(" ResourceNames:[%q],", target.Name)
	}
	return fmt.Sprintf("{APIGroups:[%q], Resources:[%q],%s Verbs:%q}", target.Group, path.Join(target.Resource, target.Subresource), names, verbs)
}

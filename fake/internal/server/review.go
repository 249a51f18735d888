package server

import (
	"cmp"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kconverge/kconverge/fake/internal/rbac"
)

func subjectOf(spec authorizationv1.SubjectAccessReviewSpec) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{Username: spec.User, Groups: spec.Groups}
}

func (s *Server) reviewAccess(
	who authenticationv1.UserInfo, resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes,
) (status authorizationv1.SubjectAccessReviewStatus) {
	var action rbac.Action
	if resource != nil {
		action = rbac.Action{
			Verb: resource.Verb, Group: resource.Group, Resource: resource.Resource, Subresource: resource.Subresource,
			Namespace: resource.Namespace, Name: resource.Name,
		}
	} else {
		action = rbac.Action{Verb: path.Verb, Path: cmp.Or(path.Path, "/")}
	}
	status.Allowed, status.Reason = s.policy().Allows(who, action)
	return status
}

func (c *call) reviewRules(namespace string) (status authorizationv1.SubjectRulesReviewStatus) {
	rules, err := c.policy().Rules(c.user, namespace)
	if err != nil {
		status.EvaluationError = err.Error()
	}
	for _, rule := range rules {
		if len(rule.Resources) > 0 {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
		if len(rule.NonResourceURLs) > 0 {
			status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{
				Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs,
			})
		}
	}
	return status
}

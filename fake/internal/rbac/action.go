package rbac

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Action is what a user asks to do: to a resource, or else to a Path such as /version.
type Action struct {
	Verb                         string
	Group, Resource, Subresource string
	Namespace, Name              string
	Path                         string
}

func (a Action) permittedBy(rule rbacv1.PolicyRule) bool {
	if !lists(rule.Verbs, a.Verb) {
		return false
	}
	if a.Path != "" {
		return slices.ContainsFunc(rule.NonResourceURLs, func(url string) bool {
			prefix, wildcard := strings.CutSuffix(url, "*")
			return url == a.Path || (wildcard && strings.HasPrefix(a.Path, prefix))
		})
	}
	onEveryResource := a.Subresource != "" && slices.Contains(rule.Resources, "*/"+a.Subresource)
	resource := lists(rule.Resources, path.Join(a.Resource, a.Subresource)) || onEveryResource
	name := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.Name)
	return lists(rule.APIGroups, a.Group) && resource && name
}

func lists(allowed []string, value string) bool {
	return slices.Contains(allowed, value) || slices.Contains(allowed, "*")
}

func (a Action) forbidden(username, reason string) error {
	message := fmt.Sprintf("User %q cannot %s ", username, a.Verb)
	resource := fmt.Sprintf("resource %q in API group %q", path.Join(a.Resource, a.Subresource), a.Group)
	switch {
	case a.Path != "":
		message += fmt.Sprintf("path %q", a.Path)
	case a.Namespace != "":
		message += fmt.Sprintf("%s in the namespace %q", resource, a.Namespace)
	default:
		message += resource + " at the cluster scope"
	}
	if reason != "" {
		message += ": " + reason
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.Group, Resource: a.Resource}, a.Name, errors.New(message))
}

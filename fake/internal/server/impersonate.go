package server

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kconverge/kconverge/fake/internal/rbac"
)

// impersonate makes the call that of the user whom its headers name, if its sender may pose as that user.
func (c *call) impersonate() error {
	header := c.http.Header
	target := authenticationv1.UserInfo{
		Username: header.Get(authenticationv1.ImpersonateUserHeader),
		UID:      header.Get(authenticationv1.ImpersonateUIDHeader),
		Groups:   slices.Clone(header.Values(authenticationv1.ImpersonateGroupHeader)),
		Extra:    impersonatedExtra(header),
	}
	if target.Username == "" {
		if len(target.Groups) > 0 || len(target.Extra) > 0 || target.UID != "" {
			return apierrors.NewBadRequest("a request may impersonate groups, a uid or extra fields only together with a user")
		}
		return nil
	}
	for _, action := range impersonating(target) {
		action.Verb = "impersonate"
		if err := c.policy().Check(c.user, action); err != nil {
			return err
		}
	}
	if namespace, _, err := serviceaccount.SplitUsername(target.Username); err == nil && len(target.Groups) == 0 {
		target.Groups = serviceaccount.MakeGroupNames(namespace)
	}
	everyone := user.AllAuthenticated
	if target.Username == user.Anonymous {
		everyone = user.AllUnauthenticated
	}
	if !slices.Contains(target.Groups, everyone) && !slices.Contains(target.Groups, user.AllUnauthenticated) {
		target.Groups = append(target.Groups, everyone)
	}
	c.user = target
	return nil
}

func impersonatedExtra(header http.Header) map[string]authenticationv1.ExtraValue {
	var extra map[string]authenticationv1.ExtraValue
	for name, values := range header {
		escaped, ok := strings.CutPrefix(name, authenticationv1.ImpersonateUserExtraHeaderPrefix)
		if !ok {
			continue
		}
		if extra == nil {
			extra = map[string]authenticationv1.ExtraValue{}
		}
		key, _ := url.PathUnescape(strings.ToLower(escaped))
		extra[cmp.Or(key, escaped)] = values
	}
	return extra
}

// impersonating lists the parts of a user, each of which needs a permission of its own.
func impersonating(target authenticationv1.UserInfo) []rbac.Action {
	actions := []rbac.Action{{Resource: "users", Name: target.Username}}
	if namespace, name, err := serviceaccount.SplitUsername(target.Username); err == nil {
		actions[0] = rbac.Action{Resource: "serviceaccounts", Namespace: namespace, Name: name}
	}
	for _, group := range target.Groups {
		actions = append(actions, rbac.Action{Resource: "groups", Name: group})
	}
	for key, values := range target.Extra {
		for _, value := range values {
			actions = append(actions, rbac.Action{Group: authenticationv1.GroupName, Resource: "userextras", Subresource: key, Name: value})
		}
	}
	if target.UID != "" {
		actions = append(actions, rbac.Action{Group: authenticationv1.GroupName, Resource: "uids", Name: target.UID})
	}
	return actions
}

package server

import (
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/rbac"
)

// Client is who sends a request.
type Client struct {
	// User is who the client is, unless it shows a token. Without a name, it must show one.
	User authenticationv1.UserInfo
	// Manager makes the writes that name no field manager.
	Manager string
}

// Administrator is the user that may do anything. It has the name that envtest gives it.
func Administrator() authenticationv1.UserInfo {
	return authenticationv1.UserInfo{Username: "admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}
}

// ServiceAccount is the user that a ServiceAccount's token stands for.
func ServiceAccount(namespace, name string) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{
		Username: serviceaccount.MakeUsername(namespace, name),
		Groups:   append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated),
	}
}

func (s *Server) policy() rbac.Policy { return rbac.Policy{Objects: s.store, Implied: !s.Envtest} }

// Authenticate finds out who sends a request, and refuses it if that is nobody.
func (s *Server) Authenticate(r *Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	bearer := strings.TrimPrefix(r.http.Header.Get("Authorization"), "Bearer ")
	if t, issued := s.tokens[bearer]; issued {
		// A token that is no longer valid stands for nobody.
		r.user, _ = s.userOf(t, []string{issuer})
	}
	if r.user.Username == "" {
		return apierrors.NewUnauthorized("Unauthorized")
	}
	return nil
}

// authorize refuses the call unless its user's roles permit it.
func (c *call) authorize() error {
	if c.Envtest {
		if err := c.impersonate(); err != nil {
			return err
		}
	}
	return c.policy().Check(c.user, c.action())
}

// action is the call as RBAC sees it, which is by its URL alone.
func (c *call) action() rbac.Action {
	if c.Verb == Discover {
		return rbac.Action{Verb: strings.ToLower(c.http.Method), Path: c.Path}
	}
	action := rbac.Action{
		Verb: c.Verb, Group: c.Resource.Group, Resource: c.Resource.Resource, Subresource: c.Subresource, Namespace: c.Namespace,
	}
	if c.named {
		action.Name = c.Name
	}
	switch c.Verb {
	case "apply":
		action.Verb = "patch"
	case "list", "watch":
		if selector, err := fields.ParseSelector(c.query.Get("fieldSelector")); err == nil {
			action.Name, _ = selector.RequiresExactMatch("metadata.name")
		}
	}
	if c.Resource.GroupResource() == kind.Namespaces && c.named {
		// A Namespace counts as lying in itself.
		action.Namespace = c.Name
	}
	return action
}

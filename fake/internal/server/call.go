package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// call is a request for a resource, on its way to a reply.
type call struct {
	*Server
	*Request
	kind     *kind.Kind
	shape    shape
	warnings []string
	// internal marks a write of the cluster's own, which no webhook sees.
	internal bool
	// seen is the stored object that the call started from, or nil.
	seen kind.Object
}

// The field managers under which the cluster itself writes.
const apiServer, controllerManager = "kube-apiserver", "kube-controller-manager"

// internalCall returns a call that the cluster itself makes, with every permission.
func (s *Server) internalCall(k *kind.Kind, key store.Key, manager string) *call {
	return &call{Server: s, kind: k, internal: true, Request: &Request{
		Namespace: key.Namespace, Name: key.Name, Manager: manager,
		user: Administrator(), http: &http.Request{}, query: url.Values{},
	}}
}

// route checks the call, and hands it to the code for its verb.
func (c *call) route() (reply, error) {
	if len(c.body) > maxBody {
		return reply{}, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBody))
	}
	if err := c.authorize(); err != nil {
		return reply{}, err
	}
	if c.Verb == Discover {
		return c.discover()
	}
	if err := c.resolve(); err != nil {
		return reply{}, err
	}
	switch c.Verb {
	case "get":
		return c.get()
	case "list":
		return c.list()
	case "watch":
		return c.watch()
	case "create":
		return c.post()
	case "update":
		return c.put()
	case "patch", "apply":
		return c.patch()
	case "delete":
		return c.deleteOne()
	default:
		return c.deleteCollection()
	}
}

// resolve finds the kind, and checks that it takes the verb at this path.
func (c *call) resolve() (err error) {
	c.kind = c.kinds.byResource(c.Resource)
	k := c.kind
	switch {
	case k == nil && c.Resource.Resource == "watch":
		return kind.NotModelled("the deprecated path %s, for which a server also takes watch=true", c.Path)
	case k == nil, c.Namespace != "" && !k.Is(kind.Namespaced):
		return errNoSuchPath
	case k.Is(kind.Unmodelled):
		return kind.NotModelled("%s at %s", k.Plural, k.GVK.GroupVersion())
	case c.Subresource != "" && !slices.Contains(k.Subresources(), c.Subresource):
		return c.unknownSubresource()
	case c.Namespace == "" && k.Is(kind.Namespaced) && c.named:
		return errNoSuchPath
	case !slices.Contains(c.verbs(), c.Verb):
		return errMethodNotAllowed
	}
	if k.Deprecation != "" {
		c.warn(k.Deprecation)
	}
	c.shape, err = c.acceptedShape()
	return err
}

func (c *call) unknownSubresource() error {
	switch {
	case c.kind.Is(kind.Custom):
		return apierrors.NewNotFound(c.kind.Resource(), c.Name)
	case c.Subresource == "status", c.Subresource == "scale":
		return errNoSuchPath
	}
	return kind.NotModelled("the subresource %s/%s", c.kind.Plural, c.Subresource)
}

// verbs lists those that the call's path takes.
func (c *call) verbs() []string {
	switch {
	case c.view().Is(kind.Command):
		return []string{"create"}
	case c.Subresource == "finalize":
		return []string{"update"}
	case c.Subresource != "":
		return []string{"get", "update", "patch", "apply"}
	case c.named:
		return []string{"get", "update", "patch", "apply", "delete"}
	case c.Namespace == "" && c.kind.Is(kind.Namespaced):
		return []string{"list", "watch"}
	case c.kind.Resource() == kind.Namespaces:
		return []string{"list", "watch", "create"}
	}
	return []string{"list", "watch", "create", "deletecollection"}
}

// view is the kind that the client sends and gets.
func (c *call) view() *kind.Kind {
	if c.Subresource == "scale" {
		return builtin.Scale()
	}
	if extra := c.kind.ExtraNamed(c.Subresource); extra != nil && extra.Command != nil {
		return extra.Command
	}
	return c.kind
}

// warn adds warnings to the reply, each once.
func (c *call) warn(messages ...string) {
	for _, message := range messages {
		if !slices.Contains(c.warnings, message) {
			c.warnings = append(c.warnings, message)
		}
	}
}

func (c *call) key() store.Key {
	return store.Key{Resource: c.kind.Storage(), Namespace: c.Namespace, Name: c.Name}
}

// live returns a copy of the object that the call names, or a NotFound error.
func (c *call) live() (kind.Object, error) {
	c.seen = c.store.Get(c.key())
	if c.seen == nil {
		return nil, apierrors.NewNotFound(c.kind.Resource(), c.Name)
	}
	return c.kind.Format.Load(c.seen)
}

func (c *call) get() (reply, error) {
	read := c.live
	if c.asOf() != 0 {
		read = c.past
	}
	obj, err := read()
	if err != nil {
		return reply{}, err
	}
	return c.show(http.StatusOK, obj)
}

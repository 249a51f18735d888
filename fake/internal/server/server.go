// Package server answers Kubernetes API requests from memory. It starts no goroutine that outlives a request.
package server

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
	"github.com/kconverge/kconverge/fake/internal/webhook"
)

// maxBody is a real server's limit on a request.
const maxBody = 3 << 20

// Options are those of the package fake, which describes them.
type Options struct {
	Scheme     *runtime.Scheme
	DisableSSA bool
	Envtest    bool
	Webhooks   http.Handler
	AutoReady  bool
}

// Server is an API server. It answers one request at a time, except while a request waits for a webhook.
type Server struct {
	Options
	webhooks  webhook.Caller
	closed    chan struct{}
	closeOnce sync.Once

	mu    sync.Mutex
	store *store.Store
	kinds *registry
	// settled is the revision up to which the controllers have acted.
	settled     uint64
	terminating map[store.Key]bool
	// seededStatus holds the seeds that came with a status, which AutoReady leaves alone.
	seededStatus map[types.UID]bool
	tokens       map[string]token
	pauses       []*pause
}

// New returns a server that holds nothing until it is seeded.
func New(opts Options) *Server {
	objects := store.New()
	s := &Server{
		Options: opts, closed: make(chan struct{}),
		store: objects, kinds: newRegistry(opts.Scheme), settled: objects.Revision(),
		terminating: map[store.Key]bool{}, seededStatus: map[types.UID]bool{}, tokens: map[string]token{},
	}
	s.webhooks = webhook.Caller{Services: opts.Webhooks, Loopback: opts.Envtest, Unlocked: s.unlocked}
	return s
}

// Close ends every watch.
func (s *Server) Close() { s.closeOnce.Do(func() { close(s.closed) }) }

// Closed reports whether Close was called.
func (s *Server) Closed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// call is a request for a resource, on its way to a reply.
type call struct {
	*Server
	*Request
	kind     *kind.Kind
	warnings []string
	// internal marks a write of the cluster's own, which no webhook sees.
	internal bool
	// seen is the stored object that the call started from, or nil.
	seen kind.Object
}

// The field managers under which the cluster itself writes.
const apiServer, controllerManager = "kube-apiserver", "kube-controller-manager"

func (s *Server) internalCall(k *kind.Kind, key store.Key, manager string) *call {
	return &call{Server: s, kind: k, internal: true, Request: &Request{
		Namespace: key.Namespace, Name: key.Name, Manager: manager,
		user: Administrator(), http: &http.Request{}, query: url.Values{},
	}}
}

// Serve answers a request.
func (s *Server) Serve(r *Request) (response *http.Response) {
	if s.Envtest {
		// This runs after the lock is released, so watches and other clients go on meanwhile.
		defer time.Sleep(r.latency())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		// The patch libraries panic on some malformed input. A real server survives that too.
		if fault := recover(); fault != nil {
			response = Refuse(r, apierrors.NewInternalError(fmt.Errorf("%s %s: %v", r.Verb, r.Path, fault))) //nolint:bodyclose // The caller does.
		}
	}()
	var c *call
	var out reply
	err := untilNotRaced(func() (err error) {
		// A call fills in its request, so each attempt gets a copy.
		c = &call{Server: s, Request: ptr.To(*r)}
		out, err = c.route()
		return err
	})
	// A request that fails may still have written, as when it deleted a part of a collection.
	if err := cmp.Or(err, s.settle()); err != nil {
		out = failure(err)
	}
	return out.response(r, c.warnings)
}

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
func (c *call) resolve() error {
	c.kind = c.kinds.byResource(c.Resource)
	k := c.kind
	switch {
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
	_, err := c.shape()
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
	if c.seen = c.store.Get(c.key()); c.seen == nil {
		return nil, apierrors.NewNotFound(c.kind.Resource(), c.Name)
	}
	return c.kind.Format.Load(c.seen)
}

func (c *call) get() (reply, error) {
	obj, err := c.live()
	if err != nil {
		return reply{}, err
	}
	return c.show(http.StatusOK, obj)
}

// Package server answers Kubernetes API requests from memory. It starts no goroutine that outlives a request.
package server

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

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
	// removed has the objects that have gone. An owner that is merely absent may be a test's invention.
	removed map[types.UID]bool
}

// New returns a server that holds nothing until it is seeded.
func New(opts Options) *Server {
	objects := store.New()
	s := &Server{
		Options: opts, closed: make(chan struct{}),
		store: objects, kinds: newRegistry(opts.Scheme), settled: objects.Revision(),
		terminating: map[store.Key]bool{}, seededStatus: map[types.UID]bool{}, tokens: map[string]token{}, removed: map[types.UID]bool{},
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

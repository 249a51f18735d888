package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/shape"
)

const (
	// maxAge is how long a document counts as current. Asking again costs one small request,
	// or without OpenAPI v3 a large one.
	maxAge = 2 * time.Minute
	// A new CRD reaches the document up to a second after discovery.
	publishTimeout  = 5 * time.Second
	publishInterval = 100 * time.Millisecond
)

// Schema is what the server publishes of a kind.
type Schema struct {
	// Type is nil if it publishes nothing.
	Type *shape.Type
	// Strict is true if the server refuses unknown fields itself.
	Strict bool
	// IsWithheld is true if the server shows us no OpenAPI at all, so that a nil Type says nothing of the kind.
	IsWithheld bool
}

// Schemas fetches OpenAPI documents on need. A nil Schemas knows none.
type Schemas struct {
	source source
	advice string
	groups sync.Map // schema.GroupVersion to *group
}

// SchemasFromClient returns Schemas that read from client-go's OpenAPI client.
func SchemasFromClient(client openapi.Client) *Schemas {
	return &Schemas{source: clientSource(client), advice: permissionAdvice + ", and " + cachedClientAdvice}
}

// SchemasFromREST returns Schemas that read from a server's root.
func SchemasFromREST(client rest.Interface) *Schemas {
	return &Schemas{source: restSource(client), advice: permissionAdvice}
}

const permissionAdvice = "allow GET on /openapi/*"

// Advice is the way out for a caller who needs a schema and gets none.
func (s *Schemas) Advice() string {
	if s == nil {
		return "use NewForConfig or set Options.OpenAPI"
	}
	return s.advice
}

type group struct {
	// turn is a lock that a context can give up on.
	turn     chan struct{}
	types    map[string]*shape.Type
	revision string
	strict   bool
	fetched  time.Time
	// awaited are the kinds that were waited for in vain.
	awaited map[string]bool
}

func (g *group) isWithheld() bool { return !g.strict && g.types == nil }

// Get returns the schema of a kind that discovery shows, waiting once for a new one to be published.
func (s *Schemas) Get(ctx context.Context, gvk schema.GroupVersionKind) (Schema, error) {
	return s.use(ctx, gvk, func(g *group) error {
		if g.types[gvk.Kind] == nil && !g.awaited[gvk.Kind] {
			return s.await(ctx, gvk, g)
		}
		if time.Since(g.fetched) < maxAge {
			return nil
		}
		// An old schema is better than none.
		if err := s.fetch(ctx, gvk.GroupVersion(), g); g.types[gvk.Kind] == nil {
			return err
		}
		return nil
	})
}

// Refresh returns the schema that the server publishes now.
func (s *Schemas) Refresh(ctx context.Context, gvk schema.GroupVersionKind) (Schema, error) {
	return s.use(ctx, gvk, func(g *group) error { return s.fetch(ctx, gvk.GroupVersion(), g) })
}

func (s *Schemas) use(ctx context.Context, gvk schema.GroupVersionKind, update func(*group) error) (Schema, error) {
	if s == nil {
		return Schema{}, nil
	}
	stored, _ := s.groups.LoadOrStore(gvk.GroupVersion(), &group{turn: make(chan struct{}, 1), awaited: map[string]bool{}})
	g := stored.(*group)
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return Schema{}, ctx.Err()
	}
	if err := update(g); err != nil {
		return Schema{}, fmt.Errorf("fetching the OpenAPI schema of %s: %w", gvk.GroupVersion(), err)
	}
	return Schema{Type: g.types[gvk.Kind], Strict: g.strict, IsWithheld: g.isWithheld()}, nil
}

func (s *Schemas) await(ctx context.Context, gvk schema.GroupVersionKind, g *group) error {
	deadline := time.Now().Add(publishTimeout)
	return wait.PollUntilContextCancel(ctx, publishInterval, true, func(ctx context.Context) (bool, error) {
		if err := s.fetch(ctx, gvk.GroupVersion(), g); err != nil || g.types[gvk.Kind] != nil {
			return true, err
		}
		g.awaited[gvk.Kind] = g.isWithheld() || time.Now().After(deadline)
		return g.awaited[gvk.Kind], nil
	})
}

func (s *Schemas) fetch(ctx context.Context, gv schema.GroupVersion, g *group) error {
	found, err := s.source(ctx, gv)
	if err != nil {
		return err
	}
	if found.download != nil && (found.revision == "" || found.revision != g.revision) {
		if err := g.download(found, gv); err != nil && !isAbsent(err) {
			return err
		}
	}
	// A server that no longer shows us its documents validates as it did before.
	g.strict, g.fetched = g.strict || found.v3, time.Now()
	return nil
}

func (g *group) download(found offer, gv schema.GroupVersion) error {
	document, err := found.download()
	if err != nil {
		return err
	}
	types, err := shape.FromOpenAPI(document, gv)
	if err == nil {
		g.types, g.revision = types, found.revision
	}
	return err
}

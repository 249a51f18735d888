package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/memory"
)

// Applier converges objects for one field manager. It is safe for concurrent use, starts no
// goroutine that outlives a call, and never changes its arguments. Make one and keep it: what it
// remembers is what makes later calls cheap.
type Applier struct {
	opts       Options
	directives annotations.Config
	// fails and yields test for the managers with that policy, and are nil if there are none.
	fails, yields func(manager string) bool

	client    dynamic.Interface
	resources *catalog.Resources
	schemas   *catalog.Schemas
	cached    map[schema.GroupVersionKind]cachedKind

	memory     memory.Memory
	ssaRefused sync.Map // schema.GroupKind to the time.Time of the last 415
}

// NewForConfig returns an Applier for a cluster. It fetches discovery and OpenAPI on need, and
// passes the server's warnings on in the Result. It makes no request itself.
func NewForConfig(cfg *rest.Config, opts Options) (*Applier, error) {
	if cfg == nil {
		return nil, errors.New("kconverge: the config is nil; pass the cluster's *rest.Config")
	}
	cfg = collectingWarnings(cfg)
	httpClient, err := rest.HTTPClientFor(dynamic.ConfigFor(cfg))
	if err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}
	client, clientErr := dynamic.NewForConfigAndClient(cfg, httpClient)
	root, rootErr := discovery.NewDiscoveryClientForConfigAndClient(cfg, httpClient)
	if err := cmp.Or(clientErr, rootErr); err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}
	return newApplier(client, catalog.FromDiscovery(root.RESTClient()), catalog.SchemasFromREST(root.RESTClient()), opts)
}

// New returns an Applier on a client and a mapper of the caller's. A mapper that can be reset is
// reset when it lacks a kind. Set Options.OpenAPI to merge the lists of custom resources by key.
func New(client dynamic.Interface, mapper meta.RESTMapper, opts Options) (*Applier, error) {
	if isNil(client) || isNil(mapper) {
		return nil, errors.New("kconverge: the client or the mapper is nil; pass both, or use NewForConfig")
	}
	return newApplier(client, catalog.FromMapper(mapper), nil, opts)
}

func newApplier(client dynamic.Interface, resources *catalog.Resources, schemas *catalog.Schemas, opts Options) (*Applier, error) {
	opts.Scheme, opts.DisableSSAFor = cmp.Or(opts.Scheme, scheme.Scheme), slices.Clone(opts.DisableSSAFor)
	if !isNil(opts.OpenAPI) {
		schemas = catalog.SchemasFromClient(opts.OpenAPI)
	}
	cached, err := opts.Cache.index(opts.Scheme)
	if err = errors.Join(opts.validate(), err); err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}
	return &Applier{
		opts: opts, directives: opts.directives(),
		fails: opts.Conflicts.choosing(Fail), yields: opts.Conflicts.choosing(Yield),
		client: client, resources: resources, schemas: schemas, cached: cached,
	}, nil
}

// Apply makes the live object match desired, and writes nothing if it already does.
//
// desired is a manifest: a struct that the program built, or an unstructured object. A field that
// an earlier call applied and desired lacks is removed, unless another manager holds it.
//
// After an error, the next call picks up from whatever state the object is in. [IsTerminal] says
// whether that can help.
func (a *Applier) Apply(ctx context.Context, desired Object, opts ...Option) (Result, error) {
	c := a.newCall(opts)
	return c.finish(ctx, c.apply(ctx, desired))
}

// Plan returns what Apply would, and stores nothing. Wherever something would change, it asks the
// server's dry run, so it needs the same permissions.
func (a *Applier) Plan(ctx context.Context, desired Object, opts ...Option) (Result, error) {
	c := a.newCall(opts)
	c.plan = true
	return c.finish(ctx, c.apply(ctx, desired))
}

// Delete deletes the live object that obj names, by its uid, and lets its dependents follow in the
// background. An absent object is [Unchanged], and one that is already being deleted is [Skipped].
//
// The directive deletion-strategy asks for foreground deletion, or for orphan, which removes our
// owner reference and leaves the object.
func (a *Applier) Delete(ctx context.Context, obj Object, opts ...Option) (Result, error) {
	c := a.newCall(opts)
	return c.finish(ctx, c.delete(ctx, obj))
}

// ssaRetryAfter is how long a 415 is believed. The server may be upgraded meanwhile.
const ssaRetryAfter = 10 * time.Minute

// whyNoSSA says why server-side apply is not available for a kind, or is "".
func (a *Applier) whyNoSSA(kind schema.GroupKind) string {
	if a.opts.DisableSSA || slices.Contains(a.opts.DisableSSAFor, kind) {
		return "server-side apply is disabled"
	}
	if refused, ok := a.ssaRefused.Load(kind); ok && time.Since(refused.(time.Time)) < ssaRetryAfter {
		return "the server refused server-side apply for this kind"
	}
	return ""
}

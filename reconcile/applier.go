package reconcile

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/set"
)

// Applier makes live objects match desired ones. Make one for your controller and keep it: what it
// remembers is what makes later calls cheap.
//
// It is safe for concurrent use, never changes its arguments, and starts no goroutine that outlives
// a call. The one exception is a request of Options.OpenAPI, which no context can cancel.
//
// It remembers one cluster's answers to one identity, so make one for each cluster and each tenant. Never
// give one that impersonates a tenant the operator's cache: RBAC is not asked for what the cache answers.
type Applier struct {
	opts      Options
	converger *converge.Converger
	sets      *set.Sets
}

// NewForConfig returns an Applier for a cluster. It makes no request itself: discovery and OpenAPI
// are fetched when a call needs them. The server's warnings are passed on in the [Result].
//
// A config that sets neither QPS nor a RateLimiter gets no client-side limit, as in controller-runtime.
//
// A request for discovery or OpenAPI ends after the config's Timeout, or else after 32 seconds.
func NewForConfig(cfg *rest.Config, opts Options) (*Applier, error) {
	if cfg == nil {
		return nil, errors.New("kconverge: the config is nil; pass the cluster's *rest.Config")
	}
	c, err := cluster.ForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}
	return newApplier(c, opts)
}

// New returns an Applier that uses your client and mapper. A mapper that can be reset is reset when
// it lacks a kind. Set Options.OpenAPI to merge the lists of custom resources by key.
//
// It also runs on client-go's dynamic fake, with Options.DisableSSA. That fake has no uids, defaults,
// validation or managedFields, and it would store a dry run. So nothing is remembered, [Applier.Plan] answers
// from the merge alone, and no field is immutable. To tell a wrapped fake from a server, the Applier may
// read one absent object, once.
func New(client dynamic.Interface, mapper meta.RESTMapper, opts Options) (*Applier, error) {
	if intent.IsNil(client) || intent.IsNil(mapper) {
		return nil, errors.New("kconverge: the client or the mapper is nil; pass both, or use NewForConfig")
	}
	return newApplier(cluster.ForDynamic(client, mapper), opts)
}

func newApplier(c *cluster.Cluster, opts Options) (*Applier, error) {
	opts.Scheme = cmp.Or(opts.Scheme, scheme.Scheme)
	if !intent.IsNil(opts.OpenAPI) {
		c.Schemas = cluster.SchemasFromClient(opts.OpenAPI)
	}
	observer, err := observe.New(opts.Cache.internal(), opts.Scheme)
	if err = errors.Join(opts.validate(), err); err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}
	converger := &converge.Converger{
		Cluster: c, Observer: observer, Policy: opts.policy(),
		Config: &intent.Config{Scheme: opts.Scheme, Directives: opts.directives(), Manager: opts.FieldManager},
	}
	return &Applier{opts: opts, converger: converger, sets: &set.Sets{Converger: converger}}, nil
}

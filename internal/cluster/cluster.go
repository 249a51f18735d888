package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// Cluster is a Client, and all that has been learned of the server behind it. It is safe for
// concurrent use.
type Cluster struct {
	Resources *Resources
	// Schemas is nil if there is no source of OpenAPI documents.
	Schemas *Schemas

	client Client
	// assured is what the client can do even if it turns out to be a fake.
	assured Capabilities
	signs   atomic.Uint32
	quirks  sync.Map // quirkOfKind to the time.Time when it was last seen
}

// New returns a Cluster. Capabilities beyond the assured ones count only once an API server is seen
// to answer the client's requests.
func New(client Client, resources *Resources, assured Capabilities) *Cluster {
	return &Cluster{Resources: resources, client: client, assured: assured}
}

// Get reads an object from the server.
func (c *Cluster) Get(ctx context.Context, at Address) (map[string]any, *Refusal) {
	obj, err := c.client.Get(ctx, at)
	if at.Subresource == "" {
		c.note(signOfRead(obj, err))
	}
	return obj, classify("read", at, err)
}

// List returns the objects of a kind in all namespaces. A limit of 0 is none.
func (c *Cluster) List(ctx context.Context, of Address, limit int64) ([]map[string]any, error) {
	of.Namespace = ""
	return c.client.List(ctx, of, metav1.ListOptions{Limit: limit})
}

// Search returns the objects with the address's kind, namespace and name, of which the last two may be
// empty for any. A limit of 0 is none.
func (c *Cluster) Search(ctx context.Context, of Address, limit int64) ([]map[string]any, error) {
	opts := metav1.ListOptions{Limit: limit}
	if of.Name != "" {
		opts.FieldSelector = fields.OneTermEqualSelector("metadata.name", of.Name).String()
	}
	found, err := c.client.List(ctx, of, opts)
	// A fake client may ignore the selector.
	return slices.DeleteFunc(found, func(obj map[string]any) bool {
		return of.Name != "" && jsonval.String(obj, "metadata", "name") != of.Name
	}), err
}

// CannotList is the error of a client that cannot make a list as it was asked for. To the caller that is
// the same as a role that does not allow it.
func CannotList(of Address, why string) error {
	return apierrors.NewForbidden(of.GroupVersionResource().GroupResource(), "", errors.New(why))
}

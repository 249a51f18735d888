package cluster

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Support says whether a kind has a subresource.
type Support int

// Discovery lists subresources. A RESTMapper does not, so there the answer starts as Unknown.
const (
	Unknown Support = iota
	Absent
	Present
)

// Resource is how a kind is served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
	// ScopeUnknown is true where nothing tells the scope. An object is then namespaced if it names
	// a namespace.
	ScopeUnknown  bool
	Scale, Status Support
	// Unreadable is true if discovery lists the kind's verbs and get is not one, as for a TokenReview.
	Unreadable bool
	// Replicas is the field behind a custom kind's scale subresource, once its CRD has been read.
	Replicas []string
}

// Directory is where resources are looked up.
type Directory interface {
	// LookUp returns an error for which meta.IsNoMatchError is true if it does not know the kind.
	LookUp(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error)
	// Reset makes the next LookUp current, and reports whether that is possible.
	Reset() bool
	// Versions lists the versions in which the server has a kind now. If there are none it returns
	// ErrNotInstalled, but only if that is certain.
	Versions(ctx context.Context, kind schema.GroupKind) ([]string, error)
}

// Resources finds the resource of a kind. It remembers only what it found, so a kind that is
// installed later is found then.
type Resources struct {
	directory Directory
	known     sync.Map // schema.GroupVersionKind to Resource
}

// ResourcesFrom returns Resources that ask a Directory.
func ResourcesFrom(directory Directory) *Resources { return &Resources{directory: directory} }

// Get returns the resource of a kind, as it was last found.
func (r *Resources) Get(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	if known, ok := r.known.Load(gvk); ok {
		return known.(Resource), nil
	}
	return r.Refresh(ctx, gvk)
}

// Refresh asks the directory again. That is a request to discovery, but a mapper may answer from
// its own cache unless Forget came first.
func (r *Resources) Refresh(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	found, err := r.directory.LookUp(ctx, gvk)
	if meta.IsNoMatchError(err) {
		r.known.Delete(gvk)
		return found, fmt.Errorf("%w; install its CRD, or correct apiVersion and kind", err)
	}
	if err != nil {
		return found, err
	}
	if known, ok := r.known.Load(gvk); ok {
		found = found.completedBy(known.(Resource))
	}
	r.known.Store(gvk, found)
	return found, nil
}

// completedBy keeps what was learned in other ways, where the directory says nothing against it.
func (r Resource) completedBy(earlier Resource) Resource {
	if r.Scale == Unknown {
		r.Scale = earlier.Scale
	}
	if r.Scale == Present {
		r.Replicas = earlier.Replicas
	}
	return r
}

// Amend stores what was learned of a kind in another way.
func (r *Resources) Amend(gvk schema.GroupVersionKind, resource Resource) {
	r.known.Store(gvk, resource)
}

// Forget drops what is known of a kind that the server no longer serves that way. It reports
// whether the next Get can be believed: a mapper that cannot be reset repeats its old answer.
func (r *Resources) Forget(gvk schema.GroupVersionKind) bool {
	r.known.Delete(gvk)
	return r.directory.Reset()
}

// Versions lists the versions in which the server has a kind now. See [Directory].
func (r *Resources) Versions(ctx context.Context, kind schema.GroupKind) ([]string, error) {
	return r.directory.Versions(ctx, kind)
}

// Package cluster is the library's one way to an API server. It makes the requests, learns how kinds
// are served and what their schemas are, knows what the client can do, and classifies each refusal once.
package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Address names an object, or one of its subresources.
type Address struct {
	Kind schema.GroupVersionKind
	// Resource is the kind's name in URLs, such as "deployments".
	Resource string
	// Namespace is empty for a cluster-scoped object.
	Namespace, Name string
	Subresource     string
}

// GroupVersionResource returns the resource that serves the object.
func (a Address) GroupVersionResource() schema.GroupVersionResource {
	return a.Kind.GroupVersion().WithResource(a.Resource)
}

// Sub returns the address of one of the object's subresources.
func (a Address) Sub(subresource string) Address {
	a.Subresource = subresource
	return a
}

// Client makes requests for objects, which it takes and returns as JSON values. It may change
// an object that it is given, as the wrappers of real clients do.
type Client interface {
	Get(ctx context.Context, at Address) (map[string]any, error)
	// List returns the objects of the address's kind in its namespace, or in all if it has none.
	List(ctx context.Context, of Address, opts metav1.ListOptions) ([]map[string]any, error)
	Create(ctx context.Context, at Address, obj map[string]any, opts metav1.CreateOptions) (map[string]any, error)
	Update(ctx context.Context, at Address, obj map[string]any, opts metav1.UpdateOptions) (map[string]any, error)
	Patch(ctx context.Context, at Address, kind types.PatchType, patch []byte, opts metav1.PatchOptions) (map[string]any, error)
	Delete(ctx context.Context, at Address, opts metav1.DeleteOptions) error
}

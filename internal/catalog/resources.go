// Package catalog learns from the server how kinds are served and what their schemas are.
package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Resource is how a kind is served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
	// Scalable says whether there is a scale subresource. It is nil where a mapper cannot tell.
	Scalable *bool
}

// Resources finds the resource of a kind. It remembers only what it found, so a kind that is
// installed later is found then.
type Resources struct {
	lookUp func(context.Context, schema.GroupVersionKind) (Resource, error)
	known  sync.Map // schema.GroupVersionKind to Resource
	reset  func()
}

// FromMapper returns Resources that ask a mapper, and reset it when it misses.
func FromMapper(mapper meta.RESTMapper) *Resources {
	reset := func() { meta.MaybeResetRESTMapper(mapper) }
	return &Resources{reset: reset, lookUp: func(_ context.Context, gvk schema.GroupVersionKind) (Resource, error) {
		mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
		if meta.IsNoMatchError(err) {
			reset()
			mapping, err = mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
		}
		if err != nil {
			return Resource{}, err
		}
		return Resource{GroupVersionResource: mapping.Resource, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}, nil
	}}
}

// FromDiscovery returns Resources that ask the server for one group and version at a time, so
// that a broken group holds up no other.
func FromDiscovery(client rest.Interface) *Resources {
	return &Resources{reset: func() {}, lookUp: func(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
		var list metav1.APIResourceList
		body, err := get(ctx, client, pathOf(gvk.GroupVersion()))
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return Resource{}, fmt.Errorf("discovering %s: %w", gvk.GroupVersion(), err)
		}
		return find(list.APIResources, gvk)
	}}
}

func find(served []metav1.APIResource, gvk schema.GroupVersionKind) (Resource, error) {
	for _, r := range served {
		if r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") {
			scalable := slices.ContainsFunc(served, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/scale" })
			return Resource{gvk.GroupVersion().WithResource(r.Name), r.Namespaced, &scalable}, nil
		}
	}
	return Resource{}, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

// Get returns the resource of a kind.
func (r *Resources) Get(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	if known, ok := r.known.Load(gvk); ok {
		return known.(Resource), nil
	}
	found, err := r.lookUp(ctx, gvk)
	if meta.IsNoMatchError(err) {
		return found, fmt.Errorf("%w; install its CRD, or correct apiVersion and kind", err)
	}
	if err == nil {
		r.known.Store(gvk, found)
	}
	return found, err
}

// Amend stores what was learned of a kind in another way.
func (r *Resources) Amend(gvk schema.GroupVersionKind, resource Resource) {
	r.known.Store(gvk, resource)
}

// Forget drops what is known of a kind that the server no longer serves that way.
func (r *Resources) Forget(gvk schema.GroupVersionKind) {
	r.known.Delete(gvk)
	r.reset()
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

func get(ctx context.Context, client rest.Interface, path string) ([]byte, error) {
	return client.Get().AbsPath("/"+path).SetHeader("Accept", "application/json").Do(ctx).Raw()
}

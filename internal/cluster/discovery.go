package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// ErrNotInstalled says that fresh discovery shows a kind in no version, so no object of it exists.
var ErrNotInstalled = errors.New("the kind is not installed")

// ResourcesFromDiscovery returns Resources that ask the server for one group and version at a time, so
// that a broken group holds up no other.
func ResourcesFromDiscovery(client rest.Interface) *Resources {
	return ResourcesFrom(discoveryDirectory{client})
}

type discoveryDirectory struct{ client rest.Interface }

func (d discoveryDirectory) LookUp(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	var served metav1.APIResourceList
	if err := d.read(ctx, pathOf(gvk.GroupVersion()), &served); err != nil {
		return Resource{}, fmt.Errorf("discovering %s: %w", gvk.GroupVersion(), err)
	}
	support := func(subresource string) Support {
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == subresource }) {
			return Present
		}
		return Absent
	}
	for _, r := range served.APIResources {
		if isSubresource := strings.Contains(r.Name, "/"); r.Kind == gvk.Kind && !isSubresource {
			return Resource{
				GroupVersionResource: gvk.GroupVersion().WithResource(r.Name), Namespaced: r.Namespaced,
				Scale: support(r.Name + "/scale"), Status: support(r.Name + "/status"),
				Unreadable: len(r.Verbs) > 0 && !slices.Contains(r.Verbs, "get"),
			}, nil
		}
	}
	return Resource{}, NoMatch(gvk)
}

// Reset has nothing to drop, since every LookUp asks the server.
func (discoveryDirectory) Reset() bool { return true }

func (d discoveryDirectory) Versions(ctx context.Context, kind schema.GroupKind) ([]string, error) {
	var group metav1.APIGroup
	if kind.Group == "" {
		group.Versions = []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	} else if err := d.read(ctx, "apis/"+kind.Group, &group); err != nil {
		return nil, fmt.Errorf("discovering %s: %w", kind.Group, err)
	}
	var versions []string
	for _, served := range group.Versions {
		_, err := d.LookUp(ctx, kind.WithVersion(served.Version))
		switch {
		case err == nil:
			versions = append(versions, served.Version)
		case !meta.IsNoMatchError(err):
			// The kind may be in the very version that does not answer.
			return nil, err
		}
	}
	if len(versions) == 0 {
		return nil, ErrNotInstalled
	}
	return versions, nil
}

// read decodes a discovery document, and leaves it empty if the server has none.
func (d discoveryDirectory) read(ctx context.Context, path string, document runtime.Object) error {
	body, err := getDocument(ctx, d.client, path)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, document)
}

// NoMatch returns the error for a kind that is not served in that version.
func NoMatch(gvk schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

func getDocument(ctx context.Context, client rest.Interface, path string) ([]byte, error) {
	return client.Get().AbsPath("/"+path).SetHeader("Accept", "application/json").Do(ctx).Raw()
}

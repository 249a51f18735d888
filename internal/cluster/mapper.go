package cluster

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Mapper is a Directory on a RESTMapper of the caller's.
type Mapper struct{ meta.RESTMapper }

// LookUp resets the mapper when it misses, since the kind may have been installed meanwhile.
func (m Mapper) LookUp(_ context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	mapping, err := m.RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) && m.Reset() {
		mapping, err = m.RESTMapping(gvk.GroupKind(), gvk.Version)
	}
	if err != nil {
		return Resource{}, err
	}
	return Resource{GroupVersionResource: mapping.Resource, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}, nil
}

// Reset resets a mapper that can be reset.
func (m Mapper) Reset() bool {
	resettable, can := m.RESTMapper.(meta.ResettableRESTMapper)
	if can {
		resettable.Reset()
	}
	return can
}

// Versions never returns ErrNotInstalled. A mapper also misses a kind that it was never told of,
// or whose group failed to answer.
func (m Mapper) Versions(_ context.Context, kind schema.GroupKind) ([]string, error) {
	mappings, err := m.RESTMappings(kind)
	if err != nil {
		return nil, err
	}
	if len(mappings) == 0 {
		return nil, &meta.NoKindMatchError{GroupKind: kind}
	}
	versions := make([]string, len(mappings))
	for i, mapping := range mappings {
		versions[i] = mapping.GroupVersionKind.Version
	}
	return versions, nil
}

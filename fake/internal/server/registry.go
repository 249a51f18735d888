package server

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/custom"
	"github.com/kconverge/kconverge/fake/internal/kind"
)

// registry knows which kinds are served.
type registry struct {
	fromScheme []*kind.Kind
	defined    map[string][]*kind.Kind // by the name of the CRD
	// all and groupVersions list what is served, the built-in kinds first.
	all           []*kind.Kind
	groupVersions []schema.GroupVersion
}

func newRegistry(scheme *runtime.Scheme) *registry {
	r := &registry{defined: map[string][]*kind.Kind{}}
	if scheme != nil {
		r.fromScheme = custom.FromScheme(scheme, func(group string) bool {
			return builtin.Scheme().IsGroupRegistered(group) || group == custom.APIService().GVK.Group
		})
	}
	r.rebuild()
	return r
}

// define sets the kinds that a CRD serves. They displace those guessed from the scheme, for good.
func (r *registry) define(name string, kinds []*kind.Kind) {
	r.defined[name] = kinds
	for _, k := range kinds {
		r.fromScheme = slices.DeleteFunc(r.fromScheme, func(guess *kind.Kind) bool {
			return guess.GVK.GroupKind() == k.GVK.GroupKind() || guess.Resource() == k.Resource()
		})
	}
	r.rebuild()
}

func (r *registry) rebuild() {
	r.all = slices.Concat(builtin.Kinds(), []*kind.Kind{custom.APIService()}, r.fromScheme)
	for _, name := range slices.Sorted(maps.Keys(r.defined)) {
		r.all = append(r.all, r.defined[name]...)
	}
	r.groupVersions = nil
	for _, k := range r.all {
		if gv := k.GVK.GroupVersion(); !slices.Contains(r.groupVersions, gv) {
			r.groupVersions = append(r.groupVersions, gv)
		}
	}
}

func (r *registry) byResource(gvr schema.GroupVersionResource) *kind.Kind {
	return r.first(func(k *kind.Kind) bool { return k.Plural == gvr.Resource && k.GVK.GroupVersion() == gvr.GroupVersion() })
}

func (r *registry) byKind(gvk schema.GroupVersionKind) *kind.Kind {
	return r.first(func(k *kind.Kind) bool { return k.GVK == gvk })
}

func (r *registry) first(match func(*kind.Kind) bool) *kind.Kind {
	if i := slices.IndexFunc(r.all, match); i >= 0 {
		return r.all[i]
	}
	return nil
}

func (r *registry) in(gv schema.GroupVersion) []*kind.Kind {
	return slices.DeleteFunc(slices.Clone(r.all), func(k *kind.Kind) bool { return k.GVK.GroupVersion() != gv })
}

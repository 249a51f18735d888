package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Pool is the fields whose values the server allocates from one cluster-wide range, such as node ports.
type Pool []objpath.Path

// In lists the values that an object takes from the pool.
func (p Pool) In(obj map[string]any) (values []any) {
	for _, path := range p {
		values = append(values, path.Get(obj)...)
	}
	return slices.DeleteFunc(values, func(v any) bool { return jsonval.IsZero(v) || v == "None" })
}

// Shared reports whether two objects take the same value from the pool.
func (p Pool) Shared(a, b map[string]any) bool { return len(p.Among(a, p.In(b))) > 0 }

// Among lists those of the given values that an object takes from the pool.
func (p Pool) Among(obj map[string]any, values []any) []any {
	return slices.DeleteFunc(p.In(obj), func(v any) bool { return !containsValue(values, v) })
}

// Gained lists the values that an object takes from the pool, and its predecessor does not.
func (p Pool) Gained(obj, predecessor map[string]any) []any {
	return slices.DeleteFunc(p.In(obj), func(v any) bool { return containsValue(p.In(predecessor), v) })
}

func containsValue(values []any, wanted any) bool {
	return slices.ContainsFunc(values, func(v any) bool { return jsonval.Equal(v, wanted) })
}

// Pools are what a kind allocates. A dry-run create finds a taken port, but not a taken address.
// See allocIPs and txnAllocNodePorts in https://github.com/kubernetes/kubernetes/blob/164276175fb2/pkg/registry/core/service/storage/alloc.go
type Pools struct{ Ports, Addresses Pool }

var pools = map[schema.GroupKind]Pools{service: {
	Ports:     paths("spec.ports[*].nodePort", "spec.healthCheckNodePort"),
	Addresses: paths("spec.clusterIP", "spec.clusterIPs[*]"),
}}

// PoolsOf returns what a kind allocates. Most kinds allocate nothing.
func PoolsOf(gk schema.GroupKind) Pools { return pools[gk] }

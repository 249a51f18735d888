// Package kinds holds all that the library knows of particular kinds, as tables.
package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Kinds that more than one table names.
var (
	Secret = schema.GroupKind{Kind: "Secret"}
	CRD    = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

	claim      = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volume     = schema.GroupKind{Kind: "PersistentVolume"}
	namespace  = schema.GroupKind{Kind: "Namespace"}
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	job        = schema.GroupKind{Group: "batch", Kind: "Job"}
)

// LastApplied is kubectl's copy of a manifest. On a Secret it holds the values.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// Pool is the fields that take their values from one pool of the whole cluster.
type Pool []objpath.Path

// In lists the values that an object takes from the pool.
func (p Pool) In(obj map[string]any) (values []any) {
	for _, path := range p {
		values = append(values, path.Get(obj)...)
	}
	return slices.DeleteFunc(values, func(v any) bool { return jsonval.IsZero(v) || v == "None" })
}

// Pools are what a kind allocates. A dry-run create finds a taken port, but not a taken address.
type Pools struct{ Ports, Addresses Pool }

var pools = map[schema.GroupKind]Pools{{Kind: "Service"}: {
	Ports:     paths("spec.ports[*].nodePort", "spec.healthCheckNodePort"),
	Addresses: paths("spec.clusterIP", "spec.clusterIPs[*]"),
}}

// PoolsOf returns what a kind allocates, which is mostly nothing.
func PoolsOf(gk schema.GroupKind) Pools { return pools[gk] }

// counters are annotations that the cluster counts up. In a manifest they can only be leftovers
// of an export, which would start a fight, and in a diff they are noise.
var counters = map[schema.GroupKind]string{
	deployment:                         "deployment.kubernetes.io/revision",
	{Group: "apps", Kind: "DaemonSet"}: "deprecated.daemonset.template.generation",
}

// Counter returns the annotation that the cluster counts up on the kind, or "".
func Counter(gk schema.GroupKind) string { return counters[gk] }

// ServerMetadata are the fields of metadata that only the server sets.
var ServerMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "selfLink", "managedFields",
}

func paths(texts ...string) []objpath.Path {
	parsed := make([]objpath.Path, len(texts))
	for i, text := range texts {
		parsed[i] = objpath.MustParse(text)
	}
	return parsed
}

// under returns the paths of keys in one map.
func under(parent string, keys ...string) []objpath.Path {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = parent + `["` + key + `"]`
	}
	return paths(texts...)
}

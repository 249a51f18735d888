// Package kinds holds all that the library knows of particular kinds, as tables.
package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// neverRecreated says what deleting an object of the kind would take with it.
var neverRecreated = map[schema.GroupKind]string{
	claim:     "its data",
	volume:    "its data",
	namespace: "everything in it",
	CRD:       "every object of its kind",
}

// LostOnDelete names what rules out recreating an object of the kind, or is "".
func LostOnDelete(gk schema.GroupKind) string { return neverRecreated[gk] }

var nodePorts = paths("spec.ports[*].nodePort", "spec.healthCheckNodePort")

// NodePorts lists the node ports of a Service.
func NodePorts(service map[string]any) []any {
	return append(nodePorts[0].Get(service), nodePorts[1].Get(service)...)
}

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

// defaults are constants that the server fills in and the compiled schema lacks, by Go type and
// field. Only those inside atomic values matter: each saves a dry run after a restart.
var defaults = map[[2]string]any{
	{"ObjectFieldSelector", "apiVersion"}: "v1",
	{"ResourceFieldSelector", "divisor"}:  "0",
	{"NetworkPolicyPort", "protocol"}:     "TCP",
	{"RuleWithOperations", "scope"}:       "*",
	{"NamedRuleWithOperations", "scope"}:  "*",
}

// Default returns the constant that the server gives a field of a built-in type, or nil.
func Default(goType, field string) any { return defaults[[2]string{goType, field}] }

func paths(texts ...string) []objpath.Path {
	parsed := make([]objpath.Path, len(texts))
	for i, text := range texts {
		var err error
		if parsed[i], err = objpath.Parse(text); err != nil {
			panic(err)
		}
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

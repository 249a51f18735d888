package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// This file has the fields that an update does not treat as a create does.

// Derived is a field that the server works out from others when it is unset, and that then stays as
// it is when those others change.
type Derived struct {
	Path []string
	// Value returns what a new object like this one would get.
	Value func(obj map[string]any) any
	// Mismatch says what is wrong with an object in which the field has another value, or is "".
	// isIntended is true if another manager may have chosen the value.
	Mismatch func(obj map[string]any, isIntended bool) string
}

// Sticky is a field whose live value the server puts back when an update leaves it out.
type Sticky struct {
	Path []string
	// Default returns what a new object would get, or nil if the live value is as good as any.
	// desired is the manifest, and target is the manifest merged into the live object.
	Default func(desired, target map[string]any) any
	// NeedsRecreate reports whether a live value is one that a new object would not get, and that no
	// update can change. It may be nil, like Default.
	NeedsRecreate func(live any, target map[string]any) bool
}

// Updates says how an update of a kind differs from a create.
type Updates struct {
	Derived []Derived
	Sticky  []Sticky
	// Retained are further fields that the server keeps when an update leaves them out, and that
	// nothing can be done about.
	Retained []objpath.Path
}

// UpdatesOf returns how an update of a kind differs from a create. For most kinds it does not.
func UpdatesOf(gk schema.GroupKind) Updates { return updates[gk] }

var updates = map[schema.GroupKind]Updates{
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {
		Derived: []Derived{{Path: []string{"spec", "policyTypes"}, Value: policyTypes, Mismatch: policyTypesMismatch}},
	},
	service: {
		Sticky: []Sticky{
			{Path: []string{"spec", "ipFamilyPolicy"}, Default: ipFamilyPolicy},
			{Path: []string{"spec", "clusterIP"}, NeedsRecreate: isHeadless},
		},
		Retained: paths("spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ports[*].nodePort", "spec.healthCheckNodePort"),
	},
	{Group: "certificates.k8s.io", Kind: "CertificateSigningRequest"}: {Retained: paths("spec")},
}

func hasEgressRules(policy map[string]any) bool {
	return !jsonval.IsZero(jsonval.Get(policy, "spec", "egress"))
}

// policyTypes returns what a new NetworkPolicy gets.
// See SetDefaults_NetworkPolicy in https://github.com/kubernetes/kubernetes/blob/0d173114bee8/pkg/apis/networking/v1/defaults.go
func policyTypes(policy map[string]any) any {
	if hasEgressRules(policy) {
		return []any{"Ingress", "Egress"}
	}
	return []any{"Ingress"}
}

func policyTypesMismatch(policy map[string]any, isIntended bool) string {
	enforced := jsonval.Contains(jsonval.Get(policy, "spec", "policyTypes"), func(v any) bool { return v == "Egress" })
	switch {
	case hasEgressRules(policy) && !enforced:
		return "lacks Egress, so the egress rules are not enforced"
	case !hasEgressRules(policy) && enforced && !isIntended:
		return "has Egress though there are no egress rules, so all egress is denied"
	default:
		return ""
	}
}

func isExternalName(service map[string]any) bool {
	return jsonval.String(service, "spec", "type") == "ExternalName"
}

// isHeadless is false for a Service that becomes an ExternalName, since the server clears its clusterIP.
// See ServiceSpec.ClusterIP in https://github.com/kubernetes/api/blob/v0.34.3/core/v1/types.go
func isHeadless(clusterIP any, target map[string]any) bool {
	return clusterIP == "None" && !isExternalName(target)
}

// ipFamilyPolicy returns what a new Service gets. An update that leaves the field out keeps the live value.
// See initIPFamilyFields in https://github.com/kubernetes/kubernetes/blob/164276175fb2/pkg/registry/core/service/storage/alloc.go
func ipFamilyPolicy(desired, target map[string]any) any {
	families, _ := jsonval.Get(desired, "spec", "ipFamilies").([]any)
	addresses, _ := jsonval.Get(desired, "spec", "clusterIPs").([]any)
	asksForTwoStacks := len(families) > 1 || len(addresses) > 1
	hasNoSelector := jsonval.IsZero(jsonval.Get(target, "spec", "selector"))
	switch {
	case isExternalName(target), asksForTwoStacks:
		return nil
	case jsonval.String(target, "spec", "clusterIP") == "None" && hasNoSelector:
		return "RequireDualStack"
	default:
		return "SingleStack"
	}
}

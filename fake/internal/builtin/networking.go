package builtin

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var networkPolicyRules = rules[*networkingv1.NetworkPolicy]{
	defaults: func(p *networkingv1.NetworkPolicy) {
		for _, rule := range p.Spec.Ingress {
			defaultPolicyPorts(rule.Ports)
		}
		for _, rule := range p.Spec.Egress {
			defaultPolicyPorts(rule.Ports)
		}
		if len(p.Spec.PolicyTypes) > 0 {
			return
		}
		p.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(p.Spec.Egress) > 0 {
			p.Spec.PolicyTypes = append(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	},
	// A real server tells an empty list from none here, so every write of `ingress: []` is a change.
	changed: func(p, old *networkingv1.NetworkPolicy) bool { return !reflect.DeepEqual(p.Spec, old.Spec) },
	validate: func(f *faults, p, _ *networkingv1.NetworkPolicy) {
		f.selector(specPath.Child("podSelector"), &p.Spec.PodSelector)
	},
}

func defaultPolicyPorts(ports []networkingv1.NetworkPolicyPort) {
	for i := range ports {
		fillPointer(&ports[i].Protocol, corev1.ProtocolTCP)
	}
}

var ingressRules = rules[*networkingv1.Ingress]{
	changed: specChanged[*networkingv1.Ingress],
	validate: func(f *faults, ingress, _ *networkingv1.Ingress) {
		if len(ingress.Spec.Rules) == 0 && ingress.Spec.DefaultBackend == nil {
			f.invalid(specPath, ingress.Spec.Rules, "either `defaultBackend` or `rules` must be specified")
		}
		for i, rule := range ingress.Spec.Rules {
			if rule.HTTP == nil {
				continue
			}
			for j, path := range rule.HTTP.Paths {
				f.require(path.PathType != nil,
					specPath.Child("rules").Index(i).Child("http", "paths").Index(j).Child("pathType"), "pathType must be specified")
			}
		}
	},
}

var ingressClassRules = rules[*networkingv1.IngressClass]{
	defaults: func(c *networkingv1.IngressClass) {
		if c.Spec.Parameters != nil {
			fillPointer(&c.Spec.Parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
		}
	},
	changed: specChanged[*networkingv1.IngressClass],
	validate: func(f *faults, c, old *networkingv1.IngressClass) {
		if old != nil {
			f.immutable(specPath.Child("controller"), c.Spec.Controller, old.Spec.Controller)
		}
	},
}

var endpointSliceRules = rules[*discoveryv1.EndpointSlice]{
	defaults: func(s *discoveryv1.EndpointSlice) {
		for i := range s.Ports {
			fillPointer(&s.Ports[i].Name, "")
			fillPointer(&s.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	},
	changed: func(s, old *discoveryv1.EndpointSlice) bool {
		return !same(s.Endpoints, old.Endpoints) || !same(s.Ports, old.Ports) || !same(s.Labels, old.Labels)
	},
	validate: func(f *faults, s, old *discoveryv1.EndpointSlice) {
		if at := field.NewPath("addressType"); f.require(s.AddressType != "", at, "") && old != nil {
			f.immutable(at, s.AddressType, old.AddressType)
		}
	},
}

var endpointsRules = rules[*corev1.Endpoints]{ //nolint:staticcheck // Deprecated, and still served.
	defaults: func(e *corev1.Endpoints) { //nolint:staticcheck // As above.
		for _, subset := range e.Subsets {
			for i := range subset.Ports {
				fill(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		}
	},
}

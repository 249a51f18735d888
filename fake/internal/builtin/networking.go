package builtin

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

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

package builtin

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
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
	changed:  func(p, old *networkingv1.NetworkPolicy) bool { return !reflect.DeepEqual(p.Spec, old.Spec) },
	validate: func(f *faults, p, _ *networkingv1.NetworkPolicy) { f.networkPolicy(&p.Spec) },
}

func defaultPolicyPorts(ports []networkingv1.NetworkPolicyPort) {
	for i := range ports {
		fillPointer(&ports[i].Protocol, corev1.ProtocolTCP)
	}
}

func (f *faults) networkPolicy(spec *networkingv1.NetworkPolicySpec) {
	f.selector(specPath.Child("podSelector"), &spec.PodSelector)
	for i, rule := range spec.Ingress {
		f.trafficRule(specPath.Child("ingress").Index(i), rule.Ports, "from", rule.From)
	}
	for i, rule := range spec.Egress {
		f.trafficRule(specPath.Child("egress").Index(i), rule.Ports, "to", rule.To)
	}
	at := specPath.Child("policyTypes")
	if len(spec.PolicyTypes) > 2 {
		f.invalid(at, spec.PolicyTypes, "may not specify more than two policyTypes")
		return
	}
	for i, policyType := range spec.PolicyTypes {
		oneOf(f, at.Index(i), policyType, "Ingress", "Egress")
	}
}

func (f *faults) trafficRule(path *field.Path, ports []networkingv1.NetworkPolicyPort, direction string, peers []networkingv1.NetworkPolicyPeer) {
	for i, port := range ports {
		f.policyPort(path.Child("ports").Index(i), port)
	}
	for i, peer := range peers {
		at, hasSelector := path.Child(direction).Index(i), peer.PodSelector != nil || peer.NamespaceSelector != nil
		f.selector(at.Child("podSelector"), peer.PodSelector)
		f.selector(at.Child("namespaceSelector"), peer.NamespaceSelector)
		f.require(hasSelector || peer.IPBlock != nil, at, "must specify a peer")
		if peer.IPBlock != nil {
			f.forbid(hasSelector, at, "may not specify both ipBlock and another peer")
			f.ipBlock(at.Child("ipBlock"), peer.IPBlock)
		}
	}
}

func (f *faults) policyPort(path *field.Path, port networkingv1.NetworkPolicyPort) {
	f.protocol(path.Child("protocol"), *port.Protocol)
	if port.Port != nil {
		f.port(path.Child("port"), *port.Port)
	}
	switch at := path.Child("endPort"); {
	case port.EndPort == nil:
	case port.Port == nil || port.Port.Type == intstr.String:
		f.invalid(at, *port.EndPort, "needs a numeric `port`")
	default:
		between(f, at, port.EndPort, max(port.Port.IntVal, 1), 65535)
	}
}

func (f *faults) ipBlock(path *field.Path, block *networkingv1.IPBlock) {
	if !f.require(block.CIDR != "", path.Child("cidr"), "") {
		return
	}
	f.cidr(path.Child("cidr"), block.CIDR)
	_, outer, err := netutils.ParseCIDRSloppy(block.CIDR)
	if err != nil {
		return
	}
	outerBits, _ := outer.Mask.Size()
	for i, except := range block.Except {
		at := path.Child("except").Index(i)
		f.cidr(at, except)
		if _, inner, err := netutils.ParseCIDRSloppy(except); err == nil {
			innerBits, _ := inner.Mask.Size()
			f.check(outer.Contains(inner.IP) && innerBits > outerBits, at, except, "must be a strict subset of `cidr`")
		}
	}
}

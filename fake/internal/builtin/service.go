package builtin

import (
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"
)

var portsPath = specPath.Child("ports")

var serviceRules = rules[*corev1.Service]{
	defaults: defaultService,
	prepare:  prepareService,
	validate: func(f *faults, s, old *corev1.Service) {
		if old != nil && hasClusterIP(s) && hasClusterIP(old) && s.Spec.ClusterIP != old.Spec.ClusterIP {
			f.invalid(specPath.Child("clusterIPs").Index(0), s.Spec.ClusterIPs, "may not change once set")
		}
		if old != nil && isBalanced(s) && isBalanced(old) && !same(s.Spec.LoadBalancerClass, old.Spec.LoadBalancerClass) {
			f.invalid(specPath.Child("loadBalancerClass"), s.Spec.LoadBalancerClass, "may not change once set")
		}
		f.serviceType(s)
		f.servicePorts(s)
		f.serviceTraffic(s)
		f.loadBalancer(s)
		f.add(metav1validation.ValidateLabels(s.Spec.Selector, selectorPath)...)
	},
}

func hasClusterIP(s *corev1.Service) bool { return s.Spec.Type != corev1.ServiceTypeExternalName }
func isHeadless(s *corev1.Service) bool   { return s.Spec.ClusterIP == corev1.ClusterIPNone }
func isBalanced(s *corev1.Service) bool   { return s.Spec.Type == corev1.ServiceTypeLoadBalancer }
func hasNodePorts(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeNodePort || isBalanced(s)
}

func isExternal(s *corev1.Service) bool {
	hasExternalIPs := s.Spec.Type == corev1.ServiceTypeClusterIP && len(s.Spec.ExternalIPs) > 0
	return hasNodePorts(s) || hasExternalIPs
}

func hasHealthCheck(s *corev1.Service) bool {
	return isBalanced(s) && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func defaultService(s *corev1.Service) {
	spec := &s.Spec
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		fillPointer(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		fillPointer(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		fillPointer(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	} else {
		spec.SessionAffinityConfig = nil
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isExternal(s) {
		fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(s) {
		fillPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if isBalanced(s) {
		fillPointer(&spec.AllocateLoadBalancerNodePorts, true)
	}
	for i := range s.Status.LoadBalancer.Ingress {
		if ingress := &s.Status.LoadBalancer.Ingress[i]; ingress.IP != "" && isBalanced(s) {
			fillPointer(&ingress.IPMode, corev1.LoadBalancerIPModeVIP)
		}
	}
}

func (f *faults) serviceType(s *corev1.Service) {
	spec, ipsPath := &s.Spec, specPath.Child("clusterIPs")
	oneOf(f, specPath.Child("type"), spec.Type, "ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
	oneOf(f, specPath.Child("sessionAffinity"), spec.SessionAffinity, "ClientIP", "None")
	switch _, err := netip.ParseAddr(spec.ClusterIP); {
	case !hasClusterIP(s):
		f.forbid(len(spec.ClusterIPs) > 0, ipsPath, "may not be set for ExternalName services")
		f.forbid(len(spec.IPFamilies) > 0, specPath.Child("ipFamilies"), "may not be set for ExternalName services")
		f.forbid(spec.IPFamilyPolicy != nil, specPath.Child("ipFamilyPolicy"), "may not be set for ExternalName services")
		f.required(specPath.Child("externalName"), strings.TrimSuffix(spec.ExternalName, "."), validation.IsDNS1123Subdomain)
	case isHeadless(s) && hasNodePorts(s):
		f.invalid(ipsPath.Index(0), spec.ClusterIP, fmt.Sprintf("may not be set to 'None' for %s services", spec.Type))
	case !isHeadless(s) && err != nil:
		f.invalid(ipsPath.Index(0), spec.ClusterIP, "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)")
	}
	if spec.ExternalTrafficPolicy != "" && !isExternal(s) {
		f.invalid(specPath.Child("externalTrafficPolicy"), spec.ExternalTrafficPolicy, "may only be set for externally-accessible services")
	}
	f.forbid(spec.AllocateLoadBalancerNodePorts != nil && !isBalanced(s),
		specPath.Child("allocateLoadBalancerNodePorts"), "may only be used when `type` is 'LoadBalancer'")
}

func (f *faults) serviceTraffic(s *corev1.Service) {
	spec := &s.Spec
	if isExternal(s) {
		oneOf(f, specPath.Child("externalTrafficPolicy"), spec.ExternalTrafficPolicy, "Cluster", "Local")
	}
	oneOfIfSet(f, specPath.Child("internalTrafficPolicy"), spec.InternalTrafficPolicy, "Cluster", "Local")
	oneOfIfSet(f, specPath.Child("trafficDistribution"), spec.TrafficDistribution, "PreferClose", "PreferSameZone", "PreferSameNode")
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		between(f, specPath.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"), spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, 1, 86400)
	}
	for i, text := range spec.ExternalIPs {
		at, ip := specPath.Child("externalIPs").Index(i), netutils.ParseIPSloppy(text)
		f.address(at, text)
		isLocal := ip.IsUnspecified() || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast()
		f.check(!isLocal, at, text, "may not be unspecified, loopback or link-local")
	}
}

func (f *faults) loadBalancer(s *corev1.Service) {
	const onlyBalanced = "may only be used when `type` is 'LoadBalancer'"
	// A server spells this field as its Go type does.
	spec, rangesPath := &s.Spec, specPath.Child("LoadBalancerSourceRanges")
	f.forbid(len(spec.LoadBalancerSourceRanges) > 0 && !isBalanced(s), rangesPath, onlyBalanced)
	for i, cidr := range spec.LoadBalancerSourceRanges {
		f.cidr(rangesPath.Index(i), strings.TrimSpace(cidr))
	}
	if at := specPath.Child("loadBalancerClass"); isBalanced(s) {
		f.ifSet(at, spec.LoadBalancerClass, validation.IsQualifiedName)
	} else {
		f.forbid(spec.LoadBalancerClass != nil, at, onlyBalanced)
	}
	f.check(spec.HealthCheckNodePort == 0 || hasHealthCheck(s), specPath.Child("healthCheckNodePort"), spec.HealthCheckNodePort,
		"may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")
}

func (f *faults) servicePorts(s *corev1.Service) {
	f.require(len(s.Spec.Ports) > 0 || isHeadless(s) || !hasClusterIP(s), portsPath, "")
	names, numbers := map[string]bool{}, map[corev1.ServicePort]bool{}
	for i, port := range s.Spec.Ports {
		at := portsPath.Index(i)
		if port.Name != "" || len(s.Spec.Ports) > 1 {
			f.label(at.Child("name"), port.Name)
		}
		if port.Name != "" {
			unique(f, names, at.Child("name"), port.Name)
		}
		f.portNumber(at.Child("port"), port.Port)
		f.ifSet(at.Child("appProtocol"), port.AppProtocol, validation.IsQualifiedName)
		f.protocol(at.Child("protocol"), port.Protocol)
		f.port(at.Child("targetPort"), port.TargetPort)
		f.forbid(port.NodePort != 0 && s.Spec.Type == corev1.ServiceTypeClusterIP, at.Child("nodePort"), "may not be used when `type` is 'ClusterIP'")
		unique(f, numbers, at, corev1.ServicePort{Port: port.Port, Protocol: port.Protocol})
	}
}

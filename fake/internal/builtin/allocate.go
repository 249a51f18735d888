package builtin

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Allocation starts above the addresses and ports that manifests tend to name, as a server's does.
const (
	firstNodePort, firstDynamicPort, lastNodePort = 30000, 30086, 32767
	dynamicPorts                                  = lastNodePort - firstDynamicPort + 1
)

// prepareService gives a Service the address and the node ports that its type needs.
func prepareService(c kind.Cluster, s, old *corev1.Service) error {
	if old != nil {
		keepAllocations(s, old)
		dropUnneeded(s, old)
	}
	a := allocator{start: c.Revision(), ips: map[string]bool{}, ports: map[int32]bool{}}
	for _, obj := range c.All(corev1.Resource("services")) {
		if old == nil || obj.GetUID() != old.UID {
			a.reserve(obj.(*corev1.Service))
		}
	}
	hadClusterIP := old != nil && hasClusterIP(old)
	if c.DryRun || hadClusterIP {
		// A real dry run notices a node port that is taken, and not an address. Nor does an update
		// that may not change the address anyway.
		delete(a.ips, s.Spec.ClusterIP)
	}
	if hasClusterIP(s) {
		a.ipFamilies(s, old)
		a.clusterIP(s)
		if c.Envtest && !hadClusterIP {
			a.checkRange(s)
		}
	} else {
		s.Spec.InternalTrafficPolicy = nil
		if s.Spec.ClusterIP != "" {
			// Validation refuses the address under this name.
			s.Spec.ClusterIPs = []string{s.Spec.ClusterIP}
		}
	}
	if hasNodePorts(s) {
		a.nodePorts(s)
	}
	if len(a.faults) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, s.Name, field.ErrorList(a.faults))
	}
	return nil
}

// keepAllocations lets an update leave out what the server chose.
func keepAllocations(s, old *corev1.Service) {
	if hasClusterIP(s) && hasClusterIP(old) {
		fill(&s.Spec.ClusterIP, old.Spec.ClusterIP)
		fill(&s.Spec.IPFamilyPolicy, old.Spec.IPFamilyPolicy)
	}
	if hasHealthCheck(s) && hasHealthCheck(old) {
		fill(&s.Spec.HealthCheckNodePort, old.Spec.HealthCheckNodePort)
	}
	if !hasNodePorts(s) {
		return
	}
	named := nodePortsOf(s)
	for _, before := range old.Spec.Ports {
		i := slices.IndexFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == before.Name })
		if i >= 0 && !slices.Contains(named, before.NodePort) {
			fill(&s.Spec.Ports[i].NodePort, before.NodePort)
		}
	}
}

// dropUnneeded clears what the old type needed and the new one forbids, unless the update changes it.
func dropUnneeded(s, old *corev1.Service) {
	spec, before := &s.Spec, &old.Spec
	clearsOnlyTheFirst := spec.ClusterIP == "" && slices.Equal(spec.ClusterIPs, before.ClusterIPs)
	if !hasClusterIP(s) && (spec.ClusterIP == before.ClusterIP || clearsOnlyTheFirst) {
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy = "", nil, nil, nil
	}
	added := slices.ContainsFunc(nodePortsOf(s), func(port int32) bool { return !slices.Contains(nodePortsOf(old), port) })
	if !hasNodePorts(s) && !added {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if !hasHealthCheck(s) && spec.HealthCheckNodePort == before.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if !isExternal(s) && spec.ExternalTrafficPolicy == before.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
	if isBalanced(s) {
		return
	}
	s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	if same(spec.AllocateLoadBalancerNodePorts, before.AllocateLoadBalancerNodePorts) {
		spec.AllocateLoadBalancerNodePorts = nil
	}
	if same(spec.LoadBalancerClass, before.LoadBalancerClass) {
		spec.LoadBalancerClass = nil
	}
}

func nodePortsOf(s *corev1.Service) (ports []int32) {
	for _, port := range s.Spec.Ports {
		if port.NodePort != 0 {
			ports = append(ports, port.NodePort)
		}
	}
	return ports
}

// allocator hands out what no other Service holds.
type allocator struct {
	faults
	// start varies, so that a Service that is created again does not get back what it had.
	start uint64
	ips   map[string]bool
	ports map[int32]bool
}

func (a *allocator) reserve(s *corev1.Service) {
	a.ips[s.Spec.ClusterIP] = !isHeadless(s)
	for _, port := range append(nodePortsOf(s), s.Spec.HealthCheckNodePort) {
		a.ports[port] = port != 0
	}
}

func (a *allocator) clusterIP(s *corev1.Service) {
	spec := &s.Spec
	if spec.ClusterIP == "" && len(spec.ClusterIPs) > 0 {
		a.invalid(specPath.Child("clusterIPs"), spec.ClusterIPs, "must be empty when `clusterIP` is not specified")
	}
	if spec.ClusterIP == "" {
		ip := netip.AddrFrom4([4]byte{10, 0, byte(1 + a.start/250%250), byte(1 + a.start%250)})
		for a.ips[ip.String()] {
			ip = ip.Next()
		}
		spec.ClusterIP = ip.String()
	}
	spec.ClusterIPs = []string{spec.ClusterIP}
	if a.ips[spec.ClusterIP] {
		a.invalid(specPath.Child("clusterIPs"), spec.ClusterIPs,
			fmt.Sprintf("failed to allocate IP %s: provided IP is already allocated", spec.ClusterIP))
	}
}

// serviceRange holds every address that the fake allocates, and envtest's smaller range.
var serviceRange = netip.MustParsePrefix("10.0.0.0/16")

func (a *allocator) checkRange(s *corev1.Service) {
	if ip, err := netip.ParseAddr(s.Spec.ClusterIP); err == nil && ip.Is4() && !serviceRange.Contains(ip) {
		a.invalid(specPath.Child("clusterIPs"), s.Spec.ClusterIPs,
			fmt.Sprintf("failed to allocate IP %s: the provided network does not match the current range", ip))
	}
}

func (a *allocator) nodePorts(s *corev1.Service) {
	for i, port := range s.Spec.Ports {
		a.checkPort(portsPath.Index(i).Child("nodePort"), port.NodePort)
		isShared := slices.ContainsFunc(s.Spec.Ports[:i], func(other corev1.ServicePort) bool {
			return other.NodePort == port.NodePort && other.Port != port.Port && other.Protocol == port.Protocol
		})
		a.check(port.NodePort == 0 || !isShared, portsPath.Index(i).Child("nodePort"), port.NodePort, "provided port is already allocated")
	}
	a.checkPort(specPath.Child("healthCheckNodePort"), s.Spec.HealthCheckNodePort)
	a.reserve(s)
	// One port number under two protocols shares its node port.
	byNumber := map[int32]int32{}
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		if port.NodePort == 0 && ptr.Deref(s.Spec.AllocateLoadBalancerNodePorts, true) {
			port.NodePort = byNumber[port.Port]
			if port.NodePort == 0 {
				port.NodePort = a.freePort()
			}
		}
		byNumber[port.Port] = port.NodePort
	}
	if hasHealthCheck(s) && s.Spec.HealthCheckNodePort == 0 {
		s.Spec.HealthCheckNodePort = a.freePort()
	}
}

func (a *allocator) checkPort(path *field.Path, port int32) {
	if a.ports[port] {
		a.invalid(path, port, "provided port is already allocated")
	} else if port != 0 && (port < firstNodePort || port > lastNodePort) {
		a.invalid(path, port, fmt.Sprintf(
			"provided port is not in the valid range. The range of valid ports is %d-%d", firstNodePort, lastNodePort))
	}
}

func (a *allocator) freePort() int32 {
	for i := range uint64(dynamicPorts) {
		if port := int32(firstDynamicPort + (a.start+i)%dynamicPorts); !a.ports[port] {
			a.ports[port] = true
			return port
		}
	}
	a.invalid(portsPath, 0, "failed to allocate a nodePort: range is full")
	return 0
}

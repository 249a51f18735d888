package builtin

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ipFamilies completes and checks the IP families of a Service, for a cluster that has only IPv4.
func (f *faults) ipFamilies(s, old *corev1.Service) {
	spec, policyPath, familiesPath := &s.Spec, specPath.Child("ipFamilyPolicy"), specPath.Child("ipFamilies")
	// Nothing ties the endpoints of such a Service to the cluster's families.
	anyFamily := isHeadless(s) && len(spec.Selector) == 0
	if anyFamily {
		fillPointer(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	}
	fillPointer(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	policy := *spec.IPFamilyPolicy
	oneOf(f, policyPath, policy, "PreferDualStack", "RequireDualStack", "SingleStack")
	for i, family := range spec.IPFamilies {
		oneOf(f, familiesPath.Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)
	}

	if policy == corev1.IPFamilyPolicySingleStack && len(spec.IPFamilies) > 1 {
		// An update that changes only the policy gives up the second family.
		keptFamilies := old != nil && slices.Equal(spec.IPFamilies, old.Spec.IPFamilies)
		f.check(keptFamilies, policyPath, policy, "must be 'RequireDualStack' or 'PreferDualStack' when multiple IP families are specified")
		spec.IPFamilies = spec.IPFamilies[:1]
	}
	if len(spec.IPFamilies) == 0 {
		if ip, err := netip.ParseAddr(spec.ClusterIP); err == nil && ip.Is6() {
			f.invalid(specPath.Child("clusterIPs").Index(0), []string{spec.ClusterIP}, "IPv6 is not configured on this cluster")
		}
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	switch {
	case len(*f) > 0:
	case !anyFamily:
		f.check(policy != corev1.IPFamilyPolicyRequireDualStack, policyPath, policy, "this cluster is not configured for dual-stack services")
		for i, family := range spec.IPFamilies {
			f.check(family == corev1.IPv4Protocol, familiesPath.Index(i), family, "not configured on this cluster")
		}
	case policy != corev1.IPFamilyPolicySingleStack:
		for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
			if !slices.Contains(spec.IPFamilies, family) {
				spec.IPFamilies = append(spec.IPFamilies, family)
			}
		}
	}
}

package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// isExtended is true of a resource such as nvidia.com/gpu.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func isContainerResource(name string) []string {
	isStandard := slices.Contains([]string{"cpu", "memory", "ephemeral-storage"}, name) || isHugePages(corev1.ResourceName(name))
	hasDomain := strings.Contains(name, "/") && !strings.HasPrefix(name, corev1.DefaultResourceRequestsPrefix)
	return append(validation.IsQualifiedName(name), unless(isStandard || hasDomain, "must be a standard resource for containers, or have a domain")...)
}

func (f *faults) resources(path *field.Path, r corev1.ResourceRequirements) {
	f.resourceList(path.Child("limits"), r.Limits)
	f.resourceList(path.Child("requests"), r.Requests)
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request := r.Requests[name]
		limit, isLimited := r.Limits[name]
		switch canOvercommit := !isExtended(name) && !isHugePages(name); {
		case canOvercommit:
			f.check(!isLimited || request.Cmp(limit) <= 0,
				path.Child("requests"), request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit))
		case f.require(isLimited, path.Child("limits"), fmt.Sprintf("%s cannot be overcommitted, so it needs a limit", name)):
			f.check(request.Equal(limit), path.Child("requests"), request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, &limit))
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.Limits)), maps.Keys(r.Requests))
	hasCPUOrMemory := slices.Contains(names, corev1.ResourceCPU) || slices.Contains(names, corev1.ResourceMemory)
	f.forbid(slices.ContainsFunc(names, isHugePages) && !hasCPUOrMemory, path, "HugePages require cpu or memory")
}

func (f *faults) resourceList(path *field.Path, list corev1.ResourceList) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		at, quantity := path.Key(string(name)), list[name]
		f.matches(at, string(name), isContainerResource)
		f.check(quantity.Sign() >= 0, at, quantity.String(), "must be greater than or equal to 0")
		switch {
		case isHugePages(name):
			size, err := resource.ParseQuantity(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
			f.check(err == nil && size.Value() > 0 && quantity.Value()%size.Value() == 0, at, quantity.String(), "must be a whole number of pages")
		case isExtended(name):
			f.check(quantity.MilliValue()%1000 == 0, at, quantity.String(), "must be an integer")
		}
	}
}

// podResources checks the budget that the containers of a pod share.
func (f *faults) podResources(path *field.Path, spec *corev1.PodSpec) {
	if spec.Resources == nil {
		return
	}
	f.resources(path, *spec.Resources)
	isShared := func(at *field.Path, name corev1.ResourceName) {
		if !isHugePages(name) {
			oneOf(f, at.Key(string(name)), name, "cpu", "hugepages-", "memory")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Resources.Limits)) {
		isShared(path.Child("limits"), name)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Resources.Requests)) {
		isShared(path.Child("requests"), name)
		var needed resource.Quantity
		for _, c := range spec.Containers {
			needed.Add(c.Resources.Requests[name])
		}
		request := spec.Resources.Requests[name]
		f.check(request.Cmp(needed) >= 0, path.Child("requests").Key(string(name)), request.String(), "must cover the requests of the containers")
	}
}

func (f *faults) resizePolicies(path *field.Path, policies []corev1.ContainerResizePolicy, podPolicy corev1.RestartPolicy) {
	seen := map[corev1.ResourceName]bool{}
	for i, policy := range policies {
		unique(f, seen, path.Index(i), policy.ResourceName)
		requireOneOf(f, path, policy.ResourceName, "cpu", "memory")
		requireOneOf(f, path, policy.RestartPolicy, "NotRequired", "RestartContainer")
		f.check(podPolicy != corev1.RestartPolicyNever || policy.RestartPolicy == corev1.NotRequired,
			path, policy.RestartPolicy, "must be 'NotRequired' when `restartPolicy` is 'Never'")
	}
}

// resourceClaims checks the claims for devices that a pod declares.
func (f *faults) resourceClaims(path *field.Path, claims []corev1.PodResourceClaim) {
	names := map[string]bool{}
	for i, claim := range claims {
		at := path.Index(i)
		f.label(at.Child("name"), claim.Name)
		unique(f, names, at.Child("name"), claim.Name)
		f.check((claim.ResourceClaimName == nil) != (claim.ResourceClaimTemplateName == nil),
			at, claim, "must have exactly one of `resourceClaimName` and `resourceClaimTemplateName`")
		f.ifSet(at.Child("resourceClaimName"), claim.ResourceClaimName, validation.IsDNS1123Subdomain)
		f.ifSet(at.Child("resourceClaimTemplateName"), claim.ResourceClaimTemplateName, validation.IsDNS1123Subdomain)
	}
}

func (f *faults) resourceClaimUses(path *field.Path, uses []corev1.ResourceClaim, declared []corev1.PodResourceClaim) {
	seen := map[corev1.ResourceClaim]bool{}
	for i, use := range uses {
		unique(f, seen, path.Index(i), use)
		isDeclared := slices.ContainsFunc(declared, func(claim corev1.PodResourceClaim) bool { return claim.Name == use.Name })
		if f.require(use.Name != "", path.Index(i), "") && !isDeclared {
			f.add(field.NotFound(path.Index(i), use.Name))
		}
	}
}

package builtin

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (f *faults) podTemplate(path *field.Path, template *corev1.PodTemplateSpec) {
	f.add(metav1validation.ValidateLabels(template.Labels, path.Child("labels"))...)
	f.add(apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations"))...)
	f.appArmorAnnotations(path.Child("annotations"), template.Annotations, &template.Spec)
	f.podSpec(path.Child("spec"), &template.Spec)
	f.forbid(len(template.Spec.EphemeralContainers) > 0, path.Child("spec", "ephemeralContainers"), "ephemeral containers not allowed in pod template")
}

func (f *faults) podSpec(path *field.Path, spec *corev1.PodSpec) {
	f.containers(path, podContext{spec: spec, volumes: f.volumes(path.Child("volumes"), spec.Volumes)})
	f.resourceClaims(path.Child("resourceClaims"), spec.ResourceClaims)
	f.podResources(path.Child("resources"), spec)
	f.podSecurity(path, spec)
	f.placement(path, spec)
	f.podDNS(path, spec)
	oneOf(f, path.Child("restartPolicy"), spec.RestartPolicy, "Always", "OnFailure", "Never")
	if spec.PreemptionPolicy != nil {
		requireOneOf(f, path.Child("preemptionPolicy"), *spec.PreemptionPolicy, "PreemptLowerPriority", "Never")
	}
	between(f, path.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 1, math.MaxInt32)
	f.optional(path.Child("serviceAccountName"), spec.ServiceAccountName, validation.IsDNS1123Subdomain)
	f.optional(path.Child("priorityClassName"), spec.PriorityClassName, validation.IsDNS1123Subdomain)
	f.ifSet(path.Child("runtimeClassName"), spec.RuntimeClassName, validation.IsDNS1123Subdomain)
	for i, gate := range spec.ReadinessGates {
		f.matches(path.Child("readinessGates").Index(i).Child("conditionType"), string(gate.ConditionType), validation.IsQualifiedName)
	}
	gates := map[string]bool{}
	for i, gate := range spec.SchedulingGates {
		f.matches(path.Child("schedulingGates").Index(i), gate.Name, validation.IsQualifiedName)
		unique(f, gates, path.Child("schedulingGates").Index(i), gate.Name)
	}
	if spec.OS != nil && f.require(spec.OS.Name != "", path.Child("os", "name"), "") {
		oneOf(f, path.Child("os"), spec.OS.Name, "linux", "windows")
	}
}

func (f *faults) podDNS(path *field.Path, spec *corev1.PodSpec) {
	f.optional(path.Child("hostname"), spec.Hostname, validation.IsDNS1123Label)
	f.optional(path.Child("subdomain"), spec.Subdomain, validation.IsDNS1123Label)
	for i, alias := range spec.HostAliases {
		at := path.Child("hostAliases").Index(i)
		f.address(at.Child("ip"), alias.IP)
		for j, name := range alias.Hostnames {
			f.matches(at.Child("hostnames").Index(j), name, validation.IsDNS1123Subdomain)
		}
	}
	oneOf(f, path.Child("dnsPolicy"), spec.DNSPolicy, "ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")

	config, at, standsAlone := spec.DNSConfig, path.Child("dnsConfig"), spec.DNSPolicy == corev1.DNSNone
	if config == nil {
		f.require(!standsAlone, at, "must provide `dnsConfig` when `dnsPolicy` is None")
		return
	}
	f.require(!standsAlone || len(config.Nameservers) > 0, at.Child("nameservers"), "must provide at least one when `dnsPolicy` is None")
	f.check(len(config.Nameservers) <= 3, at.Child("nameservers"), config.Nameservers, "must not have more than 3 nameservers")
	for i, server := range config.Nameservers {
		f.address(at.Child("nameservers").Index(i), server)
	}
	f.check(len(config.Searches) <= 32, at.Child("searches"), config.Searches, "must not have more than 32 search paths")
	for i, search := range config.Searches {
		if search != "." {
			f.matches(at.Child("searches").Index(i), strings.TrimSuffix(search, "."), validation.IsDNS1123SubdomainWithUnderscore)
		}
	}
	for i, option := range config.Options {
		f.require(option.Name != "", at.Child("options").Index(i), "must not be empty")
	}
}

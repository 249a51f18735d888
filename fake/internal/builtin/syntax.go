package builtin

import (
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// unless makes a syntax's result from a condition.
func unless(holds bool, detail string) []string {
	if holds {
		return nil
	}
	return []string{detail}
}

func isAbsolute(path string) []string {
	return unless(strings.HasPrefix(path, "/"), "must be an absolute path")
}

func hasNoBacksteps(path string) []string {
	return unless(!slices.Contains(strings.Split(path, "/"), ".."), "must not contain '..'")
}

// isSubPath is for a path that must stay inside its volume.
func isSubPath(path string) []string {
	return append(unless(!strings.HasPrefix(path, "/"), "must be a relative path"), hasNoBacksteps(path)...)
}

// isFileInVolume also keeps clear of the kubelet's own files, such as ..data.
func isFileInVolume(path string) []string {
	return append(isSubPath(path), unless(!strings.HasPrefix(path, ".."), "must not start with '..'")...)
}

func isPathSegment(name string) []string { return anyName(name, false) }

// isHost allows a wildcard as the first label.
func isHost(host string) []string {
	if strings.Contains(host, "*") {
		return validation.IsWildcardDNS1123Subdomain(host)
	}
	return validation.IsDNS1123Subdomain(host)
}

func isNoAddress(host string) []string {
	_, err := netip.ParseAddr(host)
	return unless(err != nil, "must be a DNS name, not an IP address")
}

// label checks a required DNS label.
func (f *faults) label(path *field.Path, name string) {
	f.required(path, name, validation.IsDNS1123Label)
}

// address and cidr allow the ambiguous forms, such as leading zeros, about which a server only warns.
func (f *faults) address(path *field.Path, ip string) {
	f.add(validation.IsValidIPForLegacyField(path, ip, false, nil)...)
}

func (f *faults) cidr(path *field.Path, cidr string) {
	f.add(validation.IsValidCIDRForLegacyField(path, cidr, false, nil)...)
}

// amount checks an optional number of pods, which may be a percentage.
func (f *faults) amount(path *field.Path, amount *intstr.IntOrString) {
	switch {
	case amount == nil:
	case amount.Type == intstr.String:
		f.invalid(path, amount, validation.IsValidPercent(amount.StrVal)...)
	default:
		f.nonNegative(path, &amount.IntVal)
	}
}

// share is an amount of at most 100%.
func (f *faults) share(path *field.Path, amount *intstr.IntOrString) {
	f.amount(path, amount)
	if amount != nil && amount.Type == intstr.String {
		percent, _ := intstr.GetScaledValueFromIntOrPercent(amount, 100, false)
		f.check(percent <= 100, path, amount, "must not be greater than 100%")
	}
}

// isZero also holds for an amount that is malformed, as it does on a server.
func isZero(amount *intstr.IntOrString) bool {
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(amount, 100, false)
	return scaled == 0
}

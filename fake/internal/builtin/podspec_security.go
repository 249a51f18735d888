package builtin

import (
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// id checks that of a user or a group.
func (f *faults) id(path *field.Path, id *int64) { between(f, path, id, 0, math.MaxInt32) }

func (f *faults) containerSecurity(path *field.Path, sc *corev1.SecurityContext, pod *corev1.PodSpec) {
	if sc == nil {
		return
	}
	f.id(path.Child("runAsUser"), sc.RunAsUser)
	f.id(path.Child("runAsGroup"), sc.RunAsGroup)
	f.seccomp(path.Child("seccompProfile"), sc.SeccompProfile)
	f.appArmor(path.Child("appArmorProfile"), sc.AppArmorProfile)
	oneOfIfSet(f, path.Child("procMount"), sc.ProcMount, "Default", "Unmasked")
	f.check(ptr.Deref(sc.ProcMount, "") != corev1.UnmaskedProcMount || !ptr.Deref(pod.HostUsers, true),
		path.Child("procMount"), sc.ProcMount, "`hostUsers` must be false to use `Unmasked`")
	f.fitsOS(path, *sc, pod.OS)
	if !ptr.Deref(sc.AllowPrivilegeEscalation, true) {
		isAdmin := sc.Capabilities != nil && slices.Contains(sc.Capabilities.Add, "CAP_SYS_ADMIN")
		f.check(!ptr.Deref(sc.Privileged, false), path, sc, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
		f.check(!isAdmin, path, sc, "cannot set `allowPrivilegeEscalation` to false and add CAP_SYS_ADMIN")
	}
}

var sysctlName = regexp.MustCompile(`^[a-z0-9]([-_a-z0-9]*[a-z0-9])?([./][a-z0-9]([-_a-z0-9]*[a-z0-9])?)*$`)

func (f *faults) podSecurity(path *field.Path, spec *corev1.PodSpec) {
	sc, at := spec.SecurityContext, path.Child("securityContext")
	f.id(at.Child("fsGroup"), sc.FSGroup)
	f.id(at.Child("runAsUser"), sc.RunAsUser)
	f.id(at.Child("runAsGroup"), sc.RunAsGroup)
	for i, group := range sc.SupplementalGroups {
		f.id(at.Child("supplementalGroups").Index(i), &group)
	}
	oneOfIfSet(f, at.Child("fsGroupChangePolicy"), sc.FSGroupChangePolicy, "Always", "OnRootMismatch")
	oneOfIfSet(f, at.Child("supplementalGroupsPolicy"), sc.SupplementalGroupsPolicy, "Merge", "Strict")
	f.seccomp(at.Child("seccompProfile"), sc.SeccompProfile)
	f.appArmor(at.Child("appArmorProfile"), sc.AppArmorProfile)
	f.sysctls(at.Child("sysctls"), spec)
	f.fitsOS(at, *sc, spec.OS)

	// These paths are not those of the API. They are what a server reports.
	f.check(!spec.HostPID || !ptr.Deref(spec.ShareProcessNamespace, false),
		at.Child("shareProcessNamespace"), true, "may not be true beside hostPID")
	if !ptr.Deref(spec.HostUsers, true) {
		const detail = "when `hostUsers` is false"
		f.forbid(spec.HostNetwork, path.Child("hostNetwork"), detail)
		f.forbid(spec.HostPID, path.Child("HostPID"), detail)
		f.forbid(spec.HostIPC, path.Child("HostIPC"), detail)
	}
}

// fitsOS refuses the fields of a security context that are for another operating system than the pod's.
func (f *faults) fitsOS(path *field.Path, securityContext any, os *corev1.PodOS) {
	if os == nil {
		return
	}
	for _, name := range setFields(securityContext) {
		isForWindows := name == "windowsOptions"
		isForLinux := !isForWindows && name != "runAsNonRoot"
		f.forbid((os.Name == corev1.Linux && isForWindows) || (os.Name == corev1.Windows && isForLinux),
			path.Child(name), "cannot be set for a "+string(os.Name)+" pod")
	}
}

func (f *faults) sysctls(path *field.Path, spec *corev1.PodSpec) {
	names := map[string]bool{}
	for i, sysctl := range spec.SecurityContext.Sysctls {
		at := path.Index(i).Child("name")
		if f.require(sysctl.Name != "", at, "") {
			f.check(sysctlName.MatchString(sysctl.Name), at, sysctl.Name, "must be a kernel parameter, such as net.core.somaxconn")
			unique(f, names, at, sysctl.Name)
		}
		isOfNetwork := strings.HasPrefix(sysctl.Name, "net.") || strings.HasPrefix(sysctl.Name, "net/")
		f.check(!isOfNetwork || !spec.HostNetwork, at, sysctl.Name, "may not be specified when 'hostNetwork' is true")
	}
}

const onlyLocalhost = "can only be set when the type is Localhost"

var profileTypes = []string{"Localhost", "RuntimeDefault", "Unconfined"}

func (f *faults) seccomp(path *field.Path, profile *corev1.SeccompProfile) {
	if profile == nil {
		return
	}
	requireOneOf(f, path.Child("type"), string(profile.Type), profileTypes...)
	if file, at := profile.LocalhostProfile, path.Child("localhostProfile"); profile.Type != corev1.SeccompProfileTypeLocalhost {
		f.check(file == nil, at, file, onlyLocalhost)
	} else if f.require(file != nil, at, "must be set when the type is Localhost") {
		f.matches(at, *file, isSubPath)
	}
}

func (f *faults) appArmor(path *field.Path, profile *corev1.AppArmorProfile) {
	if profile == nil {
		return
	}
	requireOneOf(f, path.Child("type"), string(profile.Type), profileTypes...)
	switch profile.Type {
	case corev1.AppArmorProfileTypeLocalhost:
		f.require(ptr.Deref(profile.LocalhostProfile, "") != "", path.Child("localhostProfile"), "must be set when the type is Localhost")
	case corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined:
		f.check(profile.LocalhostProfile == nil, path.Child("localhostProfile"), profile.LocalhostProfile, onlyLocalhost)
	}
}

package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const appArmorPrefix = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix

var annotationsPath = field.NewPath("metadata", "annotations")

func appArmorKeys(pod *corev1.Pod) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pod.Annotations)), func(key string) bool { return !strings.HasPrefix(key, appArmorPrefix) })
}

// copyAppArmorAnnotations gives each container of a new pod the profile that its annotation names.
func copyAppArmorAnnotations(pod *corev1.Pod) {
	for _, c := range containers(&pod.Spec) {
		var profile corev1.AppArmorProfile
		value := pod.Annotations[appArmorPrefix+c.Name]
		switch name, local := strings.CutPrefix(value, corev1.DeprecatedAppArmorBetaProfileNamePrefix); {
		case local:
			profile = corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
		case value == corev1.DeprecatedAppArmorBetaProfileRuntimeDefault:
			profile.Type = corev1.AppArmorProfileTypeRuntimeDefault
		case value == corev1.DeprecatedAppArmorBetaProfileNameUnconfined:
			profile.Type = corev1.AppArmorProfileTypeUnconfined
		default:
			continue
		}
		fillPointer(&c.SecurityContext, corev1.SecurityContext{})
		fillPointer(&c.SecurityContext.AppArmorProfile, profile)
	}
}

func appArmorWarnings(pod *corev1.Pod) (warnings []string) {
	for _, key := range appArmorKeys(pod) {
		warnings = append(warnings, fmt.Sprintf(`%s: deprecated since v1.30; use the "appArmorProfile" field instead`, annotationsPath.Key(key)))
	}
	return warnings
}

func (f *faults) appArmorAnnotations(path *field.Path, annotations map[string]string, spec *corev1.PodSpec) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		container, isAppArmor := strings.CutPrefix(key, appArmorPrefix)
		if !isAppArmor {
			continue
		}
		profile := annotations[key]
		isKnown := slices.Contains([]string{"", "runtime/default", "unconfined"}, profile) || strings.HasPrefix(profile, "localhost/")
		f.check(isKnown, path.Key(key), profile, "must be runtime/default, unconfined or localhost/NAME")
		f.check(hasContainer(spec, container), path.Key(key), container, "container not found")
	}
}

func (f *faults) appArmorUpdate(pod, old *corev1.Pod) {
	for _, key := range appArmorKeys(old) {
		f.forbid(pod.Annotations[key] != old.Annotations[key], annotationsPath.Key(key), "may not remove or update AppArmor annotations")
	}
	for _, key := range appArmorKeys(pod) {
		_, had := old.Annotations[key]
		f.forbid(!had, annotationsPath.Key(key), "may not add AppArmor annotations")
	}
}

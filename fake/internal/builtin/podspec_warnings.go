package builtin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// podWarnings names the duplicates that a server lets through.
func podWarnings(path *field.Path, spec *corev1.PodSpec) (warnings []string) {
	for i, alias := range spec.HostAliases {
		if slices.ContainsFunc(spec.HostAliases[:i], func(other corev1.HostAlias) bool { return other.IP == alias.IP }) {
			warnings = append(warnings, fmt.Sprintf("%s: duplicate ip %q", path.Child("hostAliases").Index(i).Child("ip"), alias.IP))
		}
	}
	for i, secret := range spec.ImagePullSecrets {
		at := path.Child("imagePullSecrets").Index(i).Child("name")
		if slices.Contains(spec.ImagePullSecrets[:i], secret) {
			warnings = append(warnings, fmt.Sprintf("%s: duplicate name %q", at, secret.Name))
		}
		if secret.Name == "" {
			warnings = append(warnings, fmt.Sprintf("%s: invalid empty name %q", at, secret.Name))
		}
	}
	for i, container := range spec.Containers {
		at := path.Child("containers").Index(i)
		for j, env := range container.Env {
			if slices.ContainsFunc(container.Env[:j], func(other corev1.EnvVar) bool { return other.Name == env.Name }) {
				warnings = append(warnings, fmt.Sprintf(
					"%s: hides previous definition of %q, which may be dropped when using apply", at.Child("env").Index(j), env.Name))
			}
		}
		for j, port := range container.Ports {
			first := slices.IndexFunc(container.Ports, func(other corev1.ContainerPort) bool {
				other.Name = port.Name
				return other == port
			})
			if first < j {
				warnings = append(warnings, fmt.Sprintf(
					"%s: duplicate port definition with %s", at.Child("ports").Index(j), at.Child("ports").Index(first)))
			}
		}
	}
	return warnings
}

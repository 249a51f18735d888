package builtin

import (
	"fmt"
	"reflect"
	"slices"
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
	f.podSpec(path.Child("spec"), &template.Spec)
}

func (f *faults) podSpec(path *field.Path, spec *corev1.PodSpec) {
	volumes := f.volumes(path.Child("volumes"), spec.Volumes)
	f.require(len(spec.Containers) > 0, path.Child("containers"), "")
	names := map[string]bool{}
	check := func(path *field.Path, list []corev1.Container) {
		for i := range list {
			f.container(path.Index(i), &list[i], volumes)
			unique(f, names, path.Index(i).Child("name"), list[i].Name)
		}
	}
	check(path.Child("containers"), spec.Containers)
	check(path.Child("initContainers"), spec.InitContainers)
	oneOf(f, path.Child("restartPolicy"), spec.RestartPolicy, "Always", "OnFailure", "Never")
	oneOf(f, path.Child("dnsPolicy"), spec.DNSPolicy, "ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
	f.add(metav1validation.ValidateLabels(spec.NodeSelector, path.Child("nodeSelector"))...)
	if name := spec.ServiceAccountName; name != "" {
		f.invalid(path.Child("serviceAccountName"), name, validation.IsDNS1123Subdomain(name)...)
	}
}

// volumes returns the names of the valid ones.
func (f *faults) volumes(path *field.Path, volumes []corev1.Volume) map[string]bool {
	valid := map[string]bool{}
	for i, volume := range volumes {
		at, before := path.Index(i), len(*f)
		f.exclusive(at, volume.VolumeSource, "volume type")
		f.label(at.Child("name"), volume.Name)
		if valid[volume.Name] {
			f.add(field.Duplicate(at.Child("name"), volume.Name))
		}
		valid[volume.Name] = valid[volume.Name] || len(*f) == before
	}
	return valid
}

// label checks a required DNS label.
func (f *faults) label(path *field.Path, name string) {
	if f.require(name != "", path, "") {
		f.invalid(path, name, validation.IsDNS1123Label(name)...)
	}
}

// exclusive checks that exactly one field of a struct of pointers is set.
func (f *faults) exclusive(path *field.Path, union any, what string) {
	set := setFields(union)
	if f.require(len(set) > 0, path, "must specify a "+what) {
		for _, other := range set[1:] {
			f.forbid(true, path.Child(other), "may not specify more than 1 "+what)
		}
	}
}

// setFields names the fields of a struct that are set, in the order in which a server looks at them.
func setFields(union any) (names []string) {
	value := reflect.ValueOf(union)
	for i := range value.NumField() {
		if !value.Field(i).IsZero() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	// That is the order of the struct, but for emptyDir, which it looks at before hostPath.
	if i := slices.Index(names, "emptyDir"); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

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

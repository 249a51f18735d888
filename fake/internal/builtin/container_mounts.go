package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func (f *faults) mounts(path *field.Path, c *corev1.Container, volumes map[string]corev1.VolumeSource) {
	isPrivileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	taken := map[string]bool{}
	for i, mount := range c.VolumeMounts {
		at := path.Index(i)
		f.require(mount.Name != "", at.Child("name"), "")
		if _, exists := volumes[mount.Name]; !exists {
			f.add(field.NotFound(at.Child("name"), mount.Name))
		}
		f.require(mount.MountPath != "", at.Child("mountPath"), "")
		f.check(!taken[mount.MountPath], at.Child("mountPath"), mount.MountPath, "must be unique")
		taken[mount.MountPath] = true
		for _, device := range c.VolumeDevices {
			f.check(device.Name != mount.Name, at.Child("name"), mount.Name, "must not already exist in volumeDevices")
			f.check(device.DevicePath != mount.MountPath, at.Child("mountPath"), mount.MountPath, "must not already exist as a path in volumeDevices")
		}
		f.check(mount.SubPath == "" || mount.SubPathExpr == "", at.Child("subPathExpr"), mount.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
		f.mountOptions(path, mount, isPrivileged)
	}
}

// mountOptions takes the path of the list, since a server leaves the index out of these faults.
func (f *faults) mountOptions(path *field.Path, mount corev1.VolumeMount, isPrivileged bool) {
	f.optional(path.Child("subPath"), mount.SubPath, isSubPath)
	f.optional(path.Child("subPathExpr"), mount.SubPathExpr, isSubPath)

	propagation, at := ptr.Deref(mount.MountPropagation, corev1.MountPropagationNone), path.Child("mountPropagation")
	oneOf(f, at, propagation, "Bidirectional", "HostToContainer", "None")
	f.forbid(propagation == corev1.MountPropagationBidirectional && !isPrivileged, at, "Bidirectional needs a privileged container")

	recursive, at := ptr.Deref(mount.RecursiveReadOnly, corev1.RecursiveReadOnlyDisabled), path.Child("recursiveReadOnly")
	oneOf(f, at, recursive, "Disabled", "Enabled", "IfPossible")
	if recursive == corev1.RecursiveReadOnlyEnabled || recursive == corev1.RecursiveReadOnlyIfPossible {
		f.forbid(!mount.ReadOnly || propagation != corev1.MountPropagationNone, at, "needs a readOnly mount with no mountPropagation")
	}
}

func (f *faults) devices(path *field.Path, c *corev1.Container, volumes map[string]corev1.VolumeSource) {
	for i, device := range c.VolumeDevices {
		namePath, devicePath := path.Index(i).Child("name"), path.Index(i).Child("devicePath")
		f.require(device.Name != "", namePath, "")
		if source, exists := volumes[device.Name]; exists {
			f.check(source.PersistentVolumeClaim != nil || source.Ephemeral != nil, namePath, device.Name, "only a claim can be used in block mode")
		} else {
			f.add(field.NotFound(namePath, device.Name))
		}
		f.required(devicePath, device.DevicePath, hasNoBacksteps)
		others := slices.Clone(c.VolumeDevices[:i])
		for _, mount := range c.VolumeMounts {
			others = append(others, corev1.VolumeDevice{Name: mount.Name, DevicePath: mount.MountPath})
		}
		for _, other := range others {
			f.check(other.Name != device.Name, namePath, device.Name, "must be unique among devices and mounts")
			f.check(other.DevicePath != device.DevicePath, devicePath, device.DevicePath, "must be unique among devices and mounts")
		}
	}
}

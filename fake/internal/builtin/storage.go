package builtin

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var volumeRules = rules[*corev1.PersistentVolume]{
	defaults: func(v *corev1.PersistentVolume) {
		fill(&v.Status.Phase, corev1.VolumePending)
		fill(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
		fillPointer(&v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
		if v.Spec.HostPath != nil {
			fillPointer(&v.Spec.HostPath.Type, corev1.HostPathUnset)
		}
	},
	prepare: func(_ kind.Cluster, v, old *corev1.PersistentVolume) error {
		if old == nil {
			protect(v, volumeProtection)
			v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: ptr.To(metav1.Now())}
		}
		return nil
	},
	validate: func(f *faults, v, old *corev1.PersistentVolume) {
		f.require(len(v.Spec.AccessModes) > 0, specPath.Child("accessModes"), "")
		f.require(len(v.Spec.Capacity) > 0, specPath.Child("capacity"), "")
		f.exclusive(specPath, v.Spec.PersistentVolumeSource, "volume type")
		if old != nil {
			f.forbid(!same(v.Spec.PersistentVolumeSource, old.Spec.PersistentVolumeSource),
				specPath.Child("persistentvolumesource"), "spec.persistentvolumesource is immutable after creation")
			f.immutable(field.NewPath("volumeMode"), v.Spec.VolumeMode, old.Spec.VolumeMode)
		}
	},
}

var storageClassRules = rules[*storagev1.StorageClass]{
	defaults: func(c *storagev1.StorageClass) {
		fillPointer(&c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		fillPointer(&c.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	},
	validate: func(f *faults, c, old *storagev1.StorageClass) {
		f.require(c.Provisioner != "", field.NewPath("provisioner"), "")
		if old == nil {
			return
		}
		fixed := func(name string, value, before any) {
			f.forbid(!same(value, before), field.NewPath(name), "updates to "+name+" are forbidden.")
		}
		fixed("parameters", c.Parameters, old.Parameters)
		fixed("provisioner", c.Provisioner, old.Provisioner)
		fixed("reclaimPolicy", c.ReclaimPolicy, old.ReclaimPolicy)
		f.immutable(field.NewPath("volumeBindingMode"), c.VolumeBindingMode, old.VolumeBindingMode)
	},
}

var driverRules = rules[*storagev1.CSIDriver]{
	defaults: func(d *storagev1.CSIDriver) {
		spec := &d.Spec
		fillPointer(&spec.AttachRequired, true)
		fillPointer(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
		for _, off := range []**bool{&spec.PodInfoOnMount, &spec.RequiresRepublish, &spec.SELinuxMount, &spec.StorageCapacity} {
			fillPointer(off, false)
		}
		if len(spec.VolumeLifecycleModes) == 0 {
			spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
		}
	},
}

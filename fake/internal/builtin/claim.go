package builtin

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var claimRules = rules[*corev1.PersistentVolumeClaim]{
	defaults: defaultClaim,
	prepare: func(c kind.Cluster, claim, old *corev1.PersistentVolumeClaim) error {
		mirrorDataSource(&claim.Spec)
		if old != nil {
			return nil
		}
		protect(claim, claimProtection)
		_, namesClassByAnnotation := claim.Annotations[corev1.BetaStorageClassAnnotation]
		if class := defaultStorageClass(c); class != nil && !namesClassByAnnotation {
			fillPointer(&claim.Spec.StorageClassName, class.GetName())
		}
		return nil
	},
	validate: func(f *faults, claim, old *corev1.PersistentVolumeClaim) {
		f.claimSpec(specPath, &claim.Spec)
		if old != nil {
			f.claimUpdate(claim.Spec.DeepCopy(), old)
			const class = corev1.BetaStorageClassAnnotation
			// The annotation may give way to the field, if that names the same class.
			if _, kept := claim.Annotations[class]; kept || ptr.Deref(claim.Spec.StorageClassName, "") != old.Annotations[class] {
				f.immutable(annotationsPath.Child(class), claim.Annotations[class], old.Annotations[class])
			}
		}
	},
	admit: admitResize,
	warn: func(claim *corev1.PersistentVolumeClaim) []string {
		if _, ok := claim.Annotations[corev1.BetaStorageClassAnnotation]; !ok {
			return nil
		}
		return []string{annotationsPath.Key(corev1.BetaStorageClassAnnotation).String() + `: deprecated since v1.8; use "storageClassName" attribute instead`}
	},
}

// defaultStorageClass returns the newest class that is marked as the default, or nil. Of those that
// are equally new it returns the first by name.
func defaultStorageClass(c kind.Objects) (newest kind.Object) {
	for _, class := range c.All(storagev1.Resource("storageclasses")) {
		annotations := class.GetAnnotations()
		isDefault := annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		isNewer := newest == nil || class.GetCreationTimestamp().After(newest.GetCreationTimestamp().Time)
		if isDefault && isNewer {
			newest = class
		}
	}
	return newest
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	fill(&claim.Status.Phase, corev1.ClaimPending)
	defaultClaimSpec(&claim.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fillPointer(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	roundUp(spec.Resources.Requests, spec.Resources.Limits)
}

// claimUpdate puts back in spec what may change, and refuses any difference that is left.
func (f *faults) claimUpdate(spec *corev1.PersistentVolumeClaimSpec, old *corev1.PersistentVolumeClaim) {
	size, mode := spec.Resources.Requests.Storage(), spec.VolumeMode
	if old.Spec.VolumeName == "" {
		spec.VolumeName = ""
	}
	if old.Spec.StorageClassName == nil {
		spec.StorageClassName = nil
	}
	if old.Status.Phase == corev1.ClaimBound {
		spec.Resources.Requests, spec.VolumeAttributesClassName = old.Spec.Resources.Requests, old.Spec.VolumeAttributesClassName
	}
	f.forbid(!same(*spec, old.Spec), specPath,
		"spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
	// A request may shrink, to undo an expansion that failed, while it stays above what the volume has.
	shrinks, aboveCapacity := size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0, size.Cmp(*old.Status.Capacity.Storage()) > 0
	f.forbid(shrinks && !aboveCapacity, specPath.Child("resources", "requests", "storage"), "field can not be less than status.capacity")
	f.immutable(field.NewPath("volumeMode"), mode, old.Spec.VolumeMode)
}

// admitResize refuses a larger PersistentVolumeClaim unless its class allows expansion.
func admitResize(c kind.Cluster, claim, old *corev1.PersistentVolumeClaim) error {
	if old == nil || claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
		return nil
	}
	for _, obj := range c.All(storagev1.Resource("storageclasses")) {
		class := obj.(*storagev1.StorageClass)
		if class.Name == ptr.Deref(claim.Spec.StorageClassName, "") && ptr.Deref(class.AllowVolumeExpansion, false) {
			return nil
		}
	}
	return apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), claim.Name, errors.New(
		"only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize"))
}

package builtin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"
)

// Released reports whether a finalizer is one that guards storage in use, and obj is not in use.
func Released(c kind.Objects, finalizer string, obj kind.Object) bool {
	if volume, ok := obj.(*corev1.PersistentVolume); ok {
		return finalizer == volumeProtection && volume.Status.Phase != corev1.VolumeBound
	}
	return finalizer == claimProtection && !slices.ContainsFunc(c.All(corev1.Resource("pods")), func(pod kind.Object) bool {
		return usesClaim(pod.(*corev1.Pod), obj)
	})
}

// usesClaim reports whether a pod has a node and mounts the PersistentVolumeClaim.
func usesClaim(pod *corev1.Pod, claim kind.Object) bool {
	mounts := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.GetName()
	})
	return mounts && pod.Namespace == claim.GetNamespace() && pod.Spec.NodeName != ""
}

func protect(obj kind.Object, finalizer string) {
	if !slices.Contains(obj.GetFinalizers(), finalizer) {
		obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
	}
}

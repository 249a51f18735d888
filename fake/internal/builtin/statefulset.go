package builtin

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

var updateStrategyPath = specPath.Child("updateStrategy")

var statefulSetRules = rules[*appsv1.StatefulSet]{
	defaults: defaultStatefulSet,
	changed:  specChanged[*appsv1.StatefulSet],
	validate: func(f *faults, s, old *appsv1.StatefulSet) {
		f.nonNegative(specPath.Child("replicas"), s.Spec.Replicas)
		f.workload("statefulset", s.Spec.Selector, templateWithClaims(&s.Spec))
		f.nonNegative(specPath.Child("minReadySeconds"), &s.Spec.MinReadySeconds)
		f.statefulSetStrategy(s.Spec.UpdateStrategy)
		policy := s.Spec.PodManagementPolicy
		f.check(policy == appsv1.OrderedReadyPodManagement || policy == appsv1.ParallelPodManagement,
			specPath.Child("podManagementPolicy"), policy, "must be 'OrderedReady' or 'Parallel'")
		if s.Spec.Ordinals != nil {
			f.nonNegative(specPath.Child("ordinals", "start"), &s.Spec.Ordinals.Start)
		}
		// An update cannot change these fields, and a server does not check them again.
		if old == nil {
			f.optional(specPath.Child("serviceName"), s.Spec.ServiceName, validation.IsDNS1123Label)
			for i := range s.Spec.VolumeClaimTemplates {
				f.claimSpec(specPath.Child("volumeClaimTemplates").Index(i).Child("spec"), &s.Spec.VolumeClaimTemplates[i].Spec)
			}
		}
		retention, at := s.Spec.PersistentVolumeClaimRetentionPolicy, specPath.Child("persistentVolumeClaimRetentionPolicy")
		oneOf(f, at.Child("whenDeleted"), retention.WhenDeleted, "Retain", "Delete")
		oneOf(f, at.Child("whenScaled"), retention.WhenScaled, "Retain", "Delete")
		f.forbid(old != nil && !same(fixedPart(s.Spec), fixedPart(old.Spec)), specPath,
			"updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
				"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	},
	warn:           func(s *appsv1.StatefulSet) []string { return templateWarnings(&s.Spec.Template) },
	validateStatus: validateStatefulSetStatus,
}

func (f *faults) statefulSetStrategy(strategy appsv1.StatefulSetUpdateStrategy) {
	switch rolling, at := strategy.RollingUpdate, updateStrategyPath.Child("rollingUpdate"); strategy.Type {
	case appsv1.OnDeleteStatefulSetStrategyType:
		f.check(rolling == nil, at, rolling, "only allowed for updateStrategy 'RollingUpdate'")
	case appsv1.RollingUpdateStatefulSetStrategyType:
		if rolling != nil {
			f.nonNegative(at.Child("partition"), rolling.Partition)
		}
	default:
		f.invalid(updateStrategyPath, strategy, "must be 'RollingUpdate' or 'OnDelete'")
	}
}

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec := &s.Spec
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, 10)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if spec.UpdateStrategy.Type == "" {
		spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && spec.UpdateStrategy.RollingUpdate != nil {
		fillPointer(&spec.UpdateStrategy.RollingUpdate.Partition, 0)
	}
	fillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	defaultPodSpec(&spec.Template.Spec)
	for i := range spec.VolumeClaimTemplates {
		spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		defaultClaim(&spec.VolumeClaimTemplates[i])
	}
}

// templateWithClaims gives the pods the volumes that the controller will add. They come first, and
// replace those of the same name.
func templateWithClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	var volumes []corev1.Volume
	isClaim := map[string]bool{}
	for _, claim := range spec.VolumeClaimTemplates {
		if !isClaim[claim.Name] {
			volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
		}
		isClaim[claim.Name] = true
	}
	template := spec.Template.DeepCopy()
	template.Spec.Volumes = slices.Concat(volumes, slices.DeleteFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return isClaim[v.Name] }))
	return template
}

// fixedPart is the part of the spec that an update may not change.
func fixedPart(spec appsv1.StatefulSetSpec) appsv1.StatefulSetSpec {
	return appsv1.StatefulSetSpec{
		Selector: spec.Selector, ServiceName: spec.ServiceName,
		VolumeClaimTemplates: spec.VolumeClaimTemplates, PodManagementPolicy: spec.PodManagementPolicy,
	}
}

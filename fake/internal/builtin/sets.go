package builtin

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var updateStrategyPath = specPath.Child("updateStrategy")

var statefulSetRules = rules[*appsv1.StatefulSet]{
	defaults: defaultStatefulSet,
	changed:  specChanged[*appsv1.StatefulSet],
	validate: func(f *faults, s, old *appsv1.StatefulSet) {
		f.nonNegative(specPath.Child("replicas"), s.Spec.Replicas)
		f.workload("statefulset", s.Spec.Selector, templateWithClaims(&s.Spec))
		if strategy := s.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType && strategy.RollingUpdate != nil {
			f.invalid(updateStrategyPath.Child("rollingUpdate"), strategy.RollingUpdate, "only allowed for updateStrategy 'RollingUpdate'")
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

// templateWithClaims gives the pods the volumes that the controller will add.
func templateWithClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	template := spec.Template.DeepCopy()
	for _, claim := range spec.VolumeClaimTemplates {
		if !slices.ContainsFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }) {
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
		}
	}
	return template
}

func fixedPart(spec appsv1.StatefulSetSpec) appsv1.StatefulSetSpec {
	return appsv1.StatefulSetSpec{
		Selector: spec.Selector, ServiceName: spec.ServiceName,
		VolumeClaimTemplates: spec.VolumeClaimTemplates, PodManagementPolicy: spec.PodManagementPolicy,
	}
}

var daemonSetRules = rules[*appsv1.DaemonSet]{
	defaults: func(d *appsv1.DaemonSet) {
		fillPointer(&d.Spec.RevisionHistoryLimit, 10)
		strategy := &d.Spec.UpdateStrategy
		if fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType); strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
			fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
			fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		}
		if strategy.RollingUpdate != nil {
			fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(0))
			fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		}
		defaultPodSpec(&d.Spec.Template.Spec)
		// The annotation stands for a field of the internal type, so it is always there.
		if _, ok := d.Annotations[appsv1.DeprecatedTemplateGeneration]; !ok {
			metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, "0")
		}
	},
	prepare: func(_ kind.Cluster, d, old *appsv1.DaemonSet) error {
		generation := max(templateGeneration(d), 1)
		if old != nil {
			if generation = templateGeneration(old); !same(d.Spec.Template, old.Spec.Template) {
				generation++
			}
		}
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(generation))
		return nil
	},
	changed: specChanged[*appsv1.DaemonSet],
	validate: func(f *faults, d, old *appsv1.DaemonSet) {
		f.workload("daemonset", d.Spec.Selector, &d.Spec.Template)
		if old != nil {
			f.immutable(selectorPath, d.Spec.Selector, old.Spec.Selector)
		}
	},
	warn:           func(d *appsv1.DaemonSet) []string { return templateWarnings(&d.Spec.Template) },
	validateStatus: validateDaemonSetStatus,
}

func templateGeneration(d *appsv1.DaemonSet) int {
	generation, _ := strconv.Atoi(d.Annotations[appsv1.DeprecatedTemplateGeneration])
	return generation
}

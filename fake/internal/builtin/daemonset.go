package builtin

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var daemonSetRules = rules[*appsv1.DaemonSet]{
	defaults: func(d *appsv1.DaemonSet) {
		fillPointer(&d.Spec.RevisionHistoryLimit, 10)
		strategy := &d.Spec.UpdateStrategy
		fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
		if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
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
			generation = templateGeneration(old)
			if !same(d.Spec.Template, old.Spec.Template) {
				generation++
			}
		}
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(generation))
		return nil
	},
	changed: specChanged[*appsv1.DaemonSet],
	validate: func(f *faults, d, old *appsv1.DaemonSet) {
		f.nonNegative(specPath.Child("minReadySeconds"), &d.Spec.MinReadySeconds)
		f.nonNegative(specPath.Child("revisionHistoryLimit"), d.Spec.RevisionHistoryLimit)
		f.daemonSetStrategy(d.Spec.UpdateStrategy)
		f.workload("daemonset", d.Spec.Selector, &d.Spec.Template)
		if old != nil {
			f.immutable(selectorPath, d.Spec.Selector, old.Spec.Selector)
		}
	},
	warn:           func(d *appsv1.DaemonSet) []string { return templateWarnings(&d.Spec.Template) },
	validateStatus: validateDaemonSetStatus,
}

func (f *faults) daemonSetStrategy(strategy appsv1.DaemonSetUpdateStrategy) {
	switch rolling, at := strategy.RollingUpdate, updateStrategyPath.Child("rollingUpdate"); strategy.Type {
	case appsv1.OnDeleteDaemonSetStrategyType:
	case appsv1.RollingUpdateDaemonSetStrategyType:
		f.share(at.Child("maxUnavailable"), rolling.MaxUnavailable)
		f.share(at.Child("maxSurge"), rolling.MaxSurge)
		f.require(!isZero(rolling.MaxUnavailable) || !isZero(rolling.MaxSurge), at.Child("maxUnavailable"), "cannot be 0 when maxSurge is 0")
		f.check(isZero(rolling.MaxUnavailable) || isZero(rolling.MaxSurge), at.Child("maxSurge"), rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
	default:
		f.add(field.NotSupported(updateStrategyPath, strategy, []string{"RollingUpdate", "OnDelete"}))
	}
}

func templateGeneration(d *appsv1.DaemonSet) int {
	generation, _ := strconv.Atoi(d.Annotations[appsv1.DeprecatedTemplateGeneration])
	return generation
}

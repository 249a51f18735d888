package builtin

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

const defaultCPUUtilization = 80

var autoscalerRules = rules[*autoscalingv2.HorizontalPodAutoscaler]{
	defaults: defaultAutoscaler,
	validate: func(f *faults, a, _ *autoscalingv2.HorizontalPodAutoscaler) { f.autoscaler(a) },
}

// A server converts autoscaling/v1 to an internal type that is shaped like v2, and checks that.
// The defaults of v2 come only later, when the stored object is read.
var autoscalerV1Rules = rules[*autoscalingv1.HorizontalPodAutoscaler]{
	defaults: func(a *autoscalingv1.HorizontalPodAutoscaler) {
		fillPointer(&a.Spec.MinReplicas, 1)
		*a = *autoscalerToV1(autoscalerToV2(a))
	},
	// Parts of the spec and of the status are annotations here, and each path may change only its own.
	prepare: func(_ kind.Cluster, a, old *autoscalingv1.HorizontalPodAutoscaler) error {
		keepAnnotations(a, old, currentMetricsAnnotation, conditionsAnnotation)
		return nil
	},
	prepareStatus: func(a, old *autoscalingv1.HorizontalPodAutoscaler) {
		keepAnnotations(a, old, metricsAnnotation, behaviorAnnotation)
	},
	validate: func(f *faults, a, _ *autoscalingv1.HorizontalPodAutoscaler) { f.autoscaler(autoscalerToV2(a)) },
}

func keepAnnotations(a, old *autoscalingv1.HorizontalPodAutoscaler, keys ...string) {
	for _, key := range keys {
		delete(a.Annotations, key)
		if old != nil && old.Annotations[key] != "" {
			metav1.SetMetaDataAnnotation(&a.ObjectMeta, key, old.Annotations[key])
		}
	}
}

func cpuMetric(utilization int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &utilization},
		},
	}
}

func defaultAutoscaler(a *autoscalingv2.HorizontalPodAutoscaler) {
	fillPointer(&a.Spec.MinReplicas, 1)
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(defaultCPUUtilization)}
	}
	dropRoundTripAnnotations(&a.ObjectMeta)
	if behavior := a.Spec.Behavior; behavior != nil {
		double := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
		four := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
		defaultScaling(&behavior.ScaleUp, four, double)
		defaultScaling(&behavior.ScaleDown, double)
		fillPointer(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
	}
}

func defaultScaling(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	fillPointer(rules, autoscalingv2.HPAScalingRules{})
	fillPointer(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}

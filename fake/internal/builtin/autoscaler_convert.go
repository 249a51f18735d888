package builtin

import (
	"encoding/json"
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	autoscalerV1 = autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
	autoscalerV2 = autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler")
)

// autoscaling/v1 carries in these annotations, as JSON, what only v2 has fields for.
const (
	metricsAnnotation        = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorAnnotation       = "autoscaling.alpha.kubernetes.io/behavior"
	currentMetricsAnnotation = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsAnnotation     = "autoscaling.alpha.kubernetes.io/conditions"
)

// annotatedBehavior is a behavior as its annotation spells it. A server encodes its internal type
// there, which has no JSON tags, so the keys are capitalised and nothing is omitted.
type annotatedBehavior struct{ ScaleUp, ScaleDown *annotatedRules }

type annotatedRules struct {
	StabilizationWindowSeconds *int32
	SelectPolicy               *autoscalingv2.ScalingPolicySelect
	Policies                   []annotatedPolicy
	Tolerance                  *resource.Quantity
}

type annotatedPolicy struct {
	Type          autoscalingv2.HPAScalingPolicyType
	Value         int32
	PeriodSeconds int32
}

func annotateRules(rules *autoscalingv2.HPAScalingRules) *annotatedRules {
	if rules == nil {
		return nil
	}
	return &annotatedRules{
		StabilizationWindowSeconds: rules.StabilizationWindowSeconds, SelectPolicy: rules.SelectPolicy, Tolerance: rules.Tolerance,
		Policies: mapped(rules.Policies, func(p autoscalingv2.HPAScalingPolicy) annotatedPolicy { return annotatedPolicy(p) }),
	}
}

func autoscalerToV1(in *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv1.HorizontalPodAutoscaler {
	in = in.DeepCopy()
	out := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
		},
	}
	out.SetGroupVersionKind(autoscalerV1)
	dropRoundTripAnnotations(&out.ObjectMeta)

	var others []autoscalingv1.MetricSpec
	for _, metric := range in.Spec.Metrics {
		if r := metric.Resource; r != nil && r.Name == corev1.ResourceCPU && r.Target.AverageUtilization != nil {
			fill(&out.Spec.TargetCPUUtilizationPercentage, r.Target.AverageUtilization)
		} else {
			others = append(others, metricToV1(metric))
		}
	}
	for _, metric := range in.Status.CurrentMetrics {
		if r := metric.Resource; r != nil && r.Name == corev1.ResourceCPU && r.Current.AverageUtilization != nil {
			out.Status.CurrentCPUUtilizationPercentage = r.Current.AverageUtilization
		}
	}
	if len(others) > 0 {
		annotate(&out.ObjectMeta, metricsAnnotation, others)
	}
	if behavior := in.Spec.Behavior; behavior != nil {
		annotate(&out.ObjectMeta, behaviorAnnotation, annotatedBehavior{annotateRules(behavior.ScaleUp), annotateRules(behavior.ScaleDown)})
	}
	if len(in.Status.CurrentMetrics) > 0 {
		annotate(&out.ObjectMeta, currentMetricsAnnotation, mapped(in.Status.CurrentMetrics, metricStatusToV1))
	}
	if len(in.Status.Conditions) > 0 {
		annotate(&out.ObjectMeta, conditionsAnnotation, in.Status.Conditions)
	}
	return out
}

func autoscalerToV2(in *autoscalingv1.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	in = in.DeepCopy()
	out := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: in.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
			MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
			Metrics: mapped(annotated[[]autoscalingv1.MetricSpec](in, metricsAnnotation), metricToV2),
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
			CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
			CurrentMetrics: mapped(annotated[[]autoscalingv1.MetricStatus](in, currentMetricsAnnotation), metricStatusToV2),
			Conditions:     annotated[[]autoscalingv2.HorizontalPodAutoscalerCondition](in, conditionsAnnotation),
		},
	}
	out.SetGroupVersionKind(autoscalerV2)
	if target := in.Spec.TargetCPUUtilizationPercentage; target != nil {
		out.Spec.Metrics = append(out.Spec.Metrics, cpuMetric(*target))
	}
	if len(out.Spec.Metrics) == 0 {
		out.Spec.Metrics = append(out.Spec.Metrics, cpuMetric(defaultCPUUtilization))
	}
	if current := in.Status.CurrentCPUUtilizationPercentage; current != nil && len(out.Status.CurrentMetrics) == 0 {
		out.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{
				Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: current},
			},
		}}
	}
	// encoding/json ignores the case of keys, so both spellings of the annotation are read.
	if behavior := annotated[autoscalingv2.HorizontalPodAutoscalerBehavior](in, behaviorAnnotation); behavior.ScaleUp != nil || behavior.ScaleDown != nil {
		out.Spec.Behavior = &behavior
	}
	dropRoundTripAnnotations(&out.ObjectMeta)
	return out
}

func annotate(meta *metav1.ObjectMeta, key string, value any) {
	data, _ := json.Marshal(value) // API types always encode.
	metav1.SetMetaDataAnnotation(meta, key, string(data))
}

// annotated reads an annotation. As on a server, one that is malformed counts as absent.
func annotated[T any](obj metav1.Object, key string) T {
	var value, none T
	if json.Unmarshal([]byte(obj.GetAnnotations()[key]), &value) != nil {
		return none
	}
	return value
}

func dropRoundTripAnnotations(meta *metav1.ObjectMeta) {
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		return key == metricsAnnotation || key == behaviorAnnotation || key == currentMetricsAnnotation || key == conditionsAnnotation
	})
}

func mapped[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

package builtin

import (
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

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

func (f *faults) autoscaler(a *autoscalingv2.HorizontalPodAutoscaler) {
	spec, target := &a.Spec, specPath.Child("scaleTargetRef")
	if *spec.MinReplicas < 1 {
		f.invalid(specPath.Child("minReplicas"), *spec.MinReplicas, "must be greater than or equal to 1")
	}
	if spec.MaxReplicas < 1 {
		f.invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than 0")
	}
	if spec.MaxReplicas < *spec.MinReplicas {
		f.invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
	}
	f.require(spec.ScaleTargetRef.Kind != "", target.Child("kind"), "")
	f.require(spec.ScaleTargetRef.Name != "", target.Child("name"), "")
	if ref := spec.ScaleTargetRef; !strings.Contains(ref.APIVersion, "/") && ref.Kind != "ReplicationController" {
		f.invalid(target.Child("apiVersion"), ref.APIVersion, "apiVersion must specify API group")
	}
	for i, metric := range spec.Metrics {
		f.metric(specPath.Child("metrics").Index(i), metric)
	}
	if spec.Behavior != nil {
		f.scalingRules(specPath.Child("behavior", "scaleUp"), spec.Behavior.ScaleUp)
		f.scalingRules(specPath.Child("behavior", "scaleDown"), spec.Behavior.ScaleDown)
	}
}

func (f *faults) scalingRules(path *field.Path, rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	if window, at := rules.StabilizationWindowSeconds, path.Child("stabilizationWindowSeconds"); window != nil {
		f.check(*window >= 0, at, *window, "must be greater than or equal to zero")
		f.check(*window <= 3600, at, *window, "must be less than or equal to 3600")
	}
	if rules.SelectPolicy != nil {
		oneOf(f, path.Child("selectPolicy"), *rules.SelectPolicy, "Disabled", "Max", "Min")
	}
	f.require(len(rules.Policies) > 0, path.Child("policies"), "must specify at least one Policy")
	for i, policy := range rules.Policies {
		at := path.Child("policies").Index(i)
		oneOf(f, at.Child("type"), policy.Type, "Percent", "Pods")
		f.check(policy.Value > 0, at.Child("value"), policy.Value, "must be greater than zero")
		f.check(policy.PeriodSeconds > 0, at.Child("periodSeconds"), policy.PeriodSeconds, "must be greater than zero")
		f.check(policy.PeriodSeconds <= 1800, at.Child("periodSeconds"), policy.PeriodSeconds, "must be less than or equal to 1800")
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

func (f *faults) metric(path *field.Path, metric autoscalingv2.MetricSpec) {
	if !f.require(metric.Type != "", path.Child("type"), "must specify a metric source type") {
		return
	}
	oneOf(f, path.Child("type"), metric.Type, "ContainerResource", "External", "Object", "Pods", "Resource")
	source := strings.ToLower(string(metric.Type[:1])) + string(metric.Type[1:])
	set := slices.DeleteFunc(setFields(metric), func(name string) bool { return name == "type" })
	f.require(slices.Contains(set, source), path.Child(source), "must populate information for the given metric source")
	for _, name := range set {
		f.forbid(name != source && len(set) > 1, path.Child(name), "must populate the given metric source only")
	}
	if r, at := metric.Resource, path.Child("resource"); r != nil {
		f.require(r.Name != "", at.Child("name"), "must specify a resource name")
		f.require(r.Target.Type != "", at.Child("target", "type"), "must specify a metric target type")
		f.require(r.Target.AverageUtilization != nil || r.Target.AverageValue != nil,
			at.Child("target", "averageUtilization"), "must set either a target raw value or a target utilization")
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

package builtin

import (
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (f *faults) autoscaler(a *autoscalingv2.HorizontalPodAutoscaler) {
	spec, target := &a.Spec, specPath.Child("scaleTargetRef")
	if *spec.MinReplicas < 1 {
		f.invalid(specPath.Child("minReplicas"), *spec.MinReplicas, "must be greater than or equal to 1")
	}
	f.forbid(*spec.MinReplicas == 0 && !slices.ContainsFunc(spec.Metrics, func(m autoscalingv2.MetricSpec) bool {
		return m.Type == autoscalingv2.ObjectMetricSourceType || m.Type == autoscalingv2.ExternalMetricSourceType
	}), specPath.Child("metrics"), "must specify at least one Object or External metric to support scaling to zero replicas")
	if spec.MaxReplicas < 1 {
		f.invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than 0")
	}
	if spec.MaxReplicas < *spec.MinReplicas {
		f.invalid(specPath.Child("maxReplicas"), spec.MaxReplicas, "must be greater than or equal to `minReplicas`")
	}
	f.scaledObject(target, spec.ScaleTargetRef)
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

func (f *faults) scaledObject(path *field.Path, ref autoscalingv2.CrossVersionObjectReference) {
	f.required(path.Child("kind"), ref.Kind, isPathSegment)
	f.required(path.Child("name"), ref.Name, isPathSegment)
}

func (f *faults) metric(path *field.Path, metric autoscalingv2.MetricSpec) {
	f.require(metric.Type != "", path.Child("type"), "must specify a metric source type")
	types := []autoscalingv2.MetricSourceType{"ContainerResource", "External", "Object", "Pods", "Resource"}
	oneOf(f, path.Child("type"), metric.Type, types...)
	set := slices.DeleteFunc(setFields(metric), func(name string) bool { return name == "type" })
	var source string
	if slices.Contains(types, metric.Type) {
		source = strings.ToLower(string(metric.Type[:1])) + string(metric.Type[1:])
		f.require(slices.Contains(set, source), path.Child(source), "must populate information for the given metric source")
	}
	for _, name := range set {
		f.forbid(name != source && len(set) > 1, path.Child(name), "must populate the given metric source only")
	}
	if len(set) > 0 {
		f.metricSource(path, set[0], metric)
	}
}

func (f *faults) metricSource(path *field.Path, chosen string, metric autoscalingv2.MetricSpec) {
	switch at := path.Child(chosen); chosen {
	case "resource":
		f.require(metric.Resource.Name != "", at.Child("name"), "must specify a resource name")
		f.resourceTarget(at.Child("target"), metric.Resource.Target)
	case "containerResource":
		f.required(at.Child("name"), string(metric.ContainerResource.Name), isContainerResource)
		f.label(at.Child("container"), metric.ContainerResource.Container)
		f.resourceTarget(at.Child("target"), metric.ContainerResource.Target)
	case "pods":
		f.namedMetric(at, metric.Pods.Metric, metric.Pods.Target)
		f.require(metric.Pods.Target.AverageValue != nil, at.Child("target", "averageValue"), "")
	case "object":
		target := metric.Object.Target
		f.scaledObject(at.Child("describedObject"), metric.Object.DescribedObject)
		f.namedMetric(at, metric.Object.Metric, target)
		f.require(target.Value != nil || target.AverageValue != nil, at.Child("target", "averageValue"), "must set value or averageValue")
	case "external":
		target := metric.External.Target
		f.namedMetric(at, metric.External.Metric, target)
		f.require(target.Value != nil || target.AverageValue != nil, at.Child("target", "averageValue"), "must set value or averageValue")
		f.forbid(target.Value != nil && target.AverageValue != nil, at.Child("target", "value"), "may not be set beside averageValue")
	}
}

func (f *faults) namedMetric(path *field.Path, metric autoscalingv2.MetricIdentifier, target autoscalingv2.MetricTarget) {
	f.required(path.Child("metric", "name"), metric.Name, isPathSegment)
	f.metricTarget(path.Child("target"), target)
}

func (f *faults) resourceTarget(path *field.Path, target autoscalingv2.MetricTarget) {
	f.metricTarget(path, target)
	f.require(target.AverageUtilization != nil || target.AverageValue != nil,
		path.Child("averageUtilization"), "must set either a target raw value or a target utilization")
	f.forbid(target.AverageUtilization != nil && target.AverageValue != nil, path.Child("averageValue"), "may not be set beside averageUtilization")
}

func (f *faults) metricTarget(path *field.Path, target autoscalingv2.MetricTarget) {
	f.require(target.Type != "", path.Child("type"), "must specify a metric target type")
	f.check(slices.Contains([]autoscalingv2.MetricTargetType{"Utilization", "Value", "AverageValue"}, target.Type),
		path.Child("type"), target.Type, "must be either Utilization, Value, or AverageValue")
	f.check(target.Value == nil || target.Value.Sign() > 0, path.Child("value"), target.Value, "must be positive")
	f.check(target.AverageValue == nil || target.AverageValue.Sign() > 0, path.Child("averageValue"), target.AverageValue, "must be positive")
	atLeast(f, path.Child("averageUtilization"), target.AverageUtilization, 1)
}

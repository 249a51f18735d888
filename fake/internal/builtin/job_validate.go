package builtin

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// jobSpec also checks the template of a CronJob, which lacks the defaults of a Job.
func (f *faults) jobSpec(path *field.Path, spec *batchv1.JobSpec) {
	f.nonNegative(path.Child("parallelism"), spec.Parallelism)
	f.nonNegative(path.Child("completions"), spec.Completions)
	f.nonNegative(path.Child("backoffLimit"), spec.BackoffLimit)
	f.nonNegative(path.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
	atLeast(f, path.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds, 0)
	if spec.ManagedBy != nil {
		f.add(validation.IsDomainPrefixedPath(path.Child("managedBy"), *spec.ManagedBy)...)
	}
	f.jobIndexes(path, spec)

	f.podTemplate(path.Child("template"), &spec.Template)
	restart, restartPath := spec.Template.Spec.RestartPolicy, path.Child("template", "spec", "restartPolicy")
	if f.require(restart != corev1.RestartPolicyAlways, restartPath, `valid values: "OnFailure", "Never"`) {
		f.check(spec.PodFailurePolicy == nil || restart != corev1.RestartPolicyOnFailure, restartPath, restart, "must be Never beside a podFailurePolicy")
	}
	if spec.PodFailurePolicy == nil {
		oneOfIfSet(f, path.Child("podReplacementPolicy"), spec.PodReplacementPolicy, "Failed", "TerminatingOrFailed")
		return
	}
	oneOfIfSet(f, path.Child("podReplacementPolicy"), spec.PodReplacementPolicy, "Failed")
	for i, rule := range spec.PodFailurePolicy.Rules {
		f.podFailureRule(path.Child("podFailurePolicy", "rules").Index(i), rule, spec)
	}
}

// jobIndexes checks the completion mode, and the fields that only an indexed Job may have.
func (f *faults) jobIndexes(path *field.Path, spec *batchv1.JobSpec) {
	perIndex, maxFailed := path.Child("backoffLimitPerIndex"), path.Child("maxFailedIndexes")
	oneOfIfSet(f, path.Child("completionMode"), spec.CompletionMode, "NonIndexed", "Indexed")
	f.nonNegative(perIndex, spec.BackoffLimitPerIndex)
	f.nonNegative(maxFailed, spec.MaxFailedIndexes)
	f.require(spec.MaxFailedIndexes == nil || spec.BackoffLimitPerIndex != nil, perIndex, "when maxFailedIndexes is specified")
	switch ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion) {
	case batchv1.NonIndexedCompletion:
		const detail = "requires indexed completion mode"
		f.check(spec.BackoffLimitPerIndex == nil, perIndex, spec.BackoffLimitPerIndex, detail)
		f.check(spec.MaxFailedIndexes == nil, maxFailed, spec.MaxFailedIndexes, detail)
	case batchv1.IndexedCompletion:
		if f.require(spec.Completions != nil, path.Child("completions"), "when completion mode is Indexed") {
			between(f, maxFailed, spec.MaxFailedIndexes, 0, *spec.Completions)
		}
	}
	if spec.SuccessPolicy != nil {
		f.successPolicy(path.Child("successPolicy"), spec)
	}
}

func (f *faults) successPolicy(path *field.Path, spec *batchv1.JobSpec) {
	if ptr.Deref(spec.CompletionMode, "") != batchv1.IndexedCompletion {
		f.invalid(path, spec.SuccessPolicy, "requires indexed completion mode")
		return
	}
	f.require(len(spec.SuccessPolicy.Rules) > 0, path.Child("rules"), "")
	for i, rule := range spec.SuccessPolicy.Rules {
		at, candidates := path.Child("rules").Index(i), ptr.Deref(spec.Completions, 0)
		f.require(rule.SucceededCount != nil || rule.SucceededIndexes != nil, at, "needs succeededCount or succeededIndexes")
		if rule.SucceededIndexes != nil {
			var isValid bool
			candidates, isValid = countIndexes(*rule.SucceededIndexes, candidates)
			f.check(isValid, at.Child("succeededIndexes"), *rule.SucceededIndexes, "must be ascending indexes below completions, such as 0,2-4")
		}
		between(f, at.Child("succeededCount"), rule.SucceededCount, 0, candidates)
	}
}

// countIndexes reads a list such as "0,2-4".
func countIndexes(list string, completions int32) (count int32, isValid bool) {
	if list == "" {
		return 0, true
	}
	previous := int64(-1)
	for interval := range strings.SplitSeq(list, ",") {
		bounds, start := strings.SplitN(interval, "-", 2), int64(0)
		for i, bound := range bounds {
			index, err := strconv.ParseInt(bound, 10, 32)
			if err != nil || index <= previous || index >= int64(completions) {
				return 0, false
			}
			if i == 0 {
				start = index
			}
			previous = index
		}
		count += int32(previous - start + 1)
	}
	return count, true
}

func (f *faults) podFailureRule(path *field.Path, rule batchv1.PodFailurePolicyRule, job *batchv1.JobSpec) {
	requireOneOf(f, path.Child("action"), rule.Action, "Count", "FailIndex", "FailJob", "Ignore")
	f.check(rule.Action != batchv1.PodFailurePolicyActionFailIndex || job.BackoffLimitPerIndex != nil,
		path.Child("action"), rule.Action, "requires backoffLimitPerIndex")
	f.check((rule.OnExitCodes == nil) != (len(rule.OnPodConditions) == 0), path, rule, "must have exactly one of onExitCodes and onPodConditions")
	for i, pattern := range rule.OnPodConditions {
		at := path.Child("onPodConditions").Index(i)
		f.matches(at.Child("type"), string(pattern.Type), validation.IsQualifiedName)
		requireOneOf(f, at.Child("status"), pattern.Status, "False", "True", "Unknown")
	}
	if rule.OnExitCodes != nil {
		f.exitCodes(path.Child("onExitCodes"), rule.OnExitCodes, &job.Template.Spec)
	}
}

func (f *faults) exitCodes(path *field.Path, codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec) {
	requireOneOf(f, path.Child("operator"), codes.Operator, "In", "NotIn")
	if name := codes.ContainerName; name != nil {
		f.check(hasContainer(pod, *name), path.Child("containerName"), *name, "must name a container of the template")
	}
	at, seen := path.Child("values"), map[int32]bool{}
	f.check(len(codes.Values) > 0 && slices.IsSorted(codes.Values), at, codes.Values, "must be one or more codes, in ascending order")
	for i, code := range codes.Values {
		f.check(code != 0 || codes.Operator != batchv1.PodFailurePolicyOnExitCodesOpIn, at.Index(i), code, "must not be 0 for the In operator")
		unique(f, seen, at.Index(i), code)
	}
}

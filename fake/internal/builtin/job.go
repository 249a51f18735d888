package builtin

import (
	"fmt"
	"maps"
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var jobRules = rules[*batchv1.Job]{
	defaults: defaultJob,
	prepare: func(_ kind.Cluster, job, old *batchv1.Job) error {
		if old == nil && !*job.Spec.ManualSelector {
			generateSelector(job)
		}
		return nil
	},
	changed: specChanged[*batchv1.Job],
	validate: func(f *faults, job, old *batchv1.Job) {
		if old == nil && !*job.Spec.ManualSelector {
			f.generatedSelector(job)
		}
		f.jobSpec(specPath, &job.Spec)
		f.require(job.Spec.Selector != nil, selectorPath, "")
		f.selects(job.Spec.Selector, &job.Spec.Template)
		if completions := ptr.Deref(job.Spec.Completions, 0); *job.Spec.CompletionMode == batchv1.IndexedCompletion && completions > 0 {
			lastHostname := fmt.Sprintf("%s-%d", job.Name, completions-1)
			f.check(len(validation.IsDNS1123Label(lastHostname)) == 0, field.NewPath("metadata", "name"), job.Name, "gives a pod the invalid hostname "+lastHostname)
		}
		if old != nil {
			f.jobUpdate(&job.Spec, old)
		}
	},
	warn:           func(job *batchv1.Job) []string { return templateWarnings(&job.Spec.Template) },
	validateStatus: validateJobStatus,
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		fillPointer(&spec.Completions, 1)
	}
	fillPointer(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		fillPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	fillPointer(&spec.BackoffLimit, 6)
	fillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fillPointer(&spec.Suspend, false)
	fillPointer(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fillPointer(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	fillPointer(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if len(job.Labels) == 0 {
		// As on a real server the map is shared, so the Job gets the generated labels too.
		job.Labels = spec.Template.Labels
	}
	defaultJobSpec(spec)
}

// defaultJobSpec has the defaults that the template of a CronJob gets too.
func defaultJobSpec(spec *batchv1.JobSpec) {
	defaultPodSpec(&spec.Template.Spec)
	if spec.PodFailurePolicy == nil {
		return
	}
	for _, rule := range spec.PodFailurePolicy.Rules {
		for i := range rule.OnPodConditions {
			fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

func generatedLabels(job *batchv1.Job) map[string]string {
	return map[string]string{
		"job-name": job.Name, batchv1.JobNameLabel: job.Name,
		"controller-uid": string(job.UID), batchv1.ControllerUidLabel: string(job.UID),
	}
}

func generateSelector(job *batchv1.Job) {
	for key, value := range generatedLabels(job) {
		if _, ok := job.Spec.Template.Labels[key]; !ok {
			metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, key, value)
		}
	}
	fillPointer(&job.Spec.Selector, metav1.LabelSelector{})
	job.Spec.Selector.MatchLabels = labels.Merge(labels.Set{batchv1.ControllerUidLabel: string(job.UID)}, job.Spec.Selector.MatchLabels)
}

// generatedSelector refuses the selector and labels of another Job, such as an exported one.
func (f *faults) generatedSelector(job *batchv1.Job) {
	want, have := generatedLabels(job), job.Spec.Template.Labels
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if have[key] != want[key] {
			f.invalid(templatePath.Child("metadata", "labels").Key(key), have, fmt.Sprintf("must be '%s'", want[key]))
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(job.Spec.Selector); err == nil && !selector.Matches(labels.Set(want)) {
		f.invalid(selectorPath, job.Spec.Selector, "`selector` not auto-generated")
	}
}

func (f *faults) jobUpdate(spec *batchv1.JobSpec, old *batchv1.Job) {
	if *spec.CompletionMode != batchv1.IndexedCompletion {
		f.immutable(specPath.Child("completions"), spec.Completions, old.Spec.Completions)
	}
	f.immutable(selectorPath, spec.Selector, old.Spec.Selector)
	template := old.Spec.Template
	if *old.Spec.Suspend && old.Status.StartTime == nil {
		// Until it first runs, a Job can still be told where to.
		now := spec.Template
		template.Labels, template.Annotations = now.Labels, now.Annotations
		template.Spec.Affinity, template.Spec.NodeSelector = now.Spec.Affinity, now.Spec.NodeSelector
		template.Spec.Tolerations, template.Spec.SchedulingGates = now.Spec.Tolerations, now.Spec.SchedulingGates
	}
	f.immutable(templatePath, spec.Template, template)
	f.immutable(specPath.Child("completionMode"), spec.CompletionMode, old.Spec.CompletionMode)
	f.immutable(specPath.Child("podFailurePolicy"), spec.PodFailurePolicy, old.Spec.PodFailurePolicy)
	f.immutable(specPath.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, old.Spec.BackoffLimitPerIndex)
	f.immutable(specPath.Child("managedBy"), spec.ManagedBy, old.Spec.ManagedBy)
	f.immutable(specPath.Child("successPolicy"), spec.SuccessPolicy, old.Spec.SuccessPolicy)
}

package builtin

import (
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var (
	statusPath     = field.NewPath("status")
	conditionsPath = statusPath.Child("conditions")
)

// count is a number of pods in a status.
type count struct {
	name  string
	value int32
}

func (f *faults) counts(counts ...count) {
	for _, c := range counts {
		f.nonNegative(statusPath.Child(c.name), &c.value)
	}
}

// replicaCounts checks that no part of the replicas is greater than the whole, and that only ready
// ones are available. readyName is what the kind's message calls the ready ones.
func (f *faults) replicaCounts(replicas, ready, available int32, readyName string, others ...count) {
	parts := slices.Concat(others, []count{{"readyReplicas", ready}, {"availableReplicas", available}})
	f.counts(count{"replicas", replicas})
	f.counts(parts...)
	for _, part := range parts {
		f.check(part.value <= replicas, statusPath.Child(part.name), part.value, "cannot be greater than status.replicas")
	}
	f.check(available <= ready, statusPath.Child("availableReplicas"), available, "cannot be greater than "+readyName)
}

func validateDeploymentStatus(f *faults, d, _ *appsv1.Deployment) {
	s := d.Status
	f.counts(count{"unavailableReplicas", s.UnavailableReplicas})
	f.replicaCounts(s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "readyReplicas", count{"updatedReplicas", s.UpdatedReplicas})
}

func validateReplicaSetStatus(f *faults, r, _ *appsv1.ReplicaSet) {
	s := r.Status
	f.replicaCounts(s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "readyReplicas", count{"fullyLabeledReplicas", s.FullyLabeledReplicas})
}

func validateReplicationControllerStatus(f *faults, r, _ *corev1.ReplicationController) {
	s := r.Status
	f.replicaCounts(s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "readyReplicas", count{"fullyLabeledReplicas", s.FullyLabeledReplicas})
}

func validateStatefulSetStatus(f *faults, set, _ *appsv1.StatefulSet) {
	s := set.Status
	f.replicaCounts(s.Replicas, s.ReadyReplicas, s.AvailableReplicas, "status.readyReplicas",
		count{"currentReplicas", s.CurrentReplicas}, count{"updatedReplicas", s.UpdatedReplicas})
}

func validateDaemonSetStatus(f *faults, d, _ *appsv1.DaemonSet) {
	s := d.Status
	f.counts(
		count{"currentNumberScheduled", s.CurrentNumberScheduled}, count{"numberMisscheduled", s.NumberMisscheduled},
		count{"desiredNumberScheduled", s.DesiredNumberScheduled}, count{"numberReady", s.NumberReady},
		count{"updatedNumberScheduled", s.UpdatedNumberScheduled}, count{"numberAvailable", s.NumberAvailable},
		count{"numberUnavailable", s.NumberUnavailable},
	)
}

func validateJobStatus(f *faults, job, old *batchv1.Job) {
	// An update may keep a contradiction that the status already had.
	inherited := jobContradictions(old.Status)
	f.add(slices.DeleteFunc(jobContradictions(job.Status), func(fault *field.Error) bool {
		return slices.ContainsFunc(inherited, func(other *field.Error) bool { return reflect.DeepEqual(fault, other) })
	})...)

	s, before := job.Status, old.Status
	for _, terminal := range []batchv1.JobConditionType{batchv1.JobFailed, batchv1.JobComplete, batchv1.JobFailureTarget} {
		f.jobConditions(jobHas(before, terminal) && !jobHas(s, terminal), fmt.Sprintf("cannot disable the terminal %s=True condition", terminal))
	}
	f.jobConditions(jobHas(before, batchv1.JobSuccessCriteriaMet) && !jobHas(s, batchv1.JobSuccessCriteriaMet),
		"cannot disable the SuccessCriteriaMet=True condition")
	f.check(s.Failed >= before.Failed, statusPath.Child("failed"), s.Failed, "cannot decrease the failed counter")
	// An indexed Job can be scaled down, and then counts fewer successes.
	elastic := *job.Spec.CompletionMode == batchv1.IndexedCompletion && ptr.Equal(job.Spec.Completions, job.Spec.Parallelism)
	f.check(s.Succeeded >= before.Succeeded || elastic, statusPath.Child("succeeded"), s.Succeeded, "cannot decrease the succeeded counter")
	if before.CompletionTime != nil && s.CompletionTime != nil {
		f.immutable(statusPath.Child("completionTime"), s.CompletionTime, before.CompletionTime)
	}
	keepsStart := before.StartTime == nil || before.StartTime.Equal(s.StartTime) || *job.Spec.Suspend
	f.require(keepsStart, statusPath.Child("startTime"), "startTime cannot be removed for unsuspended job")
}

func jobContradictions(s batchv1.JobStatus) (f faults) {
	complete, failed := jobHas(s, batchv1.JobComplete), jobHas(s, batchv1.JobFailed)
	succeeding, failing := jobHas(s, batchv1.JobSuccessCriteriaMet), jobHas(s, batchv1.JobFailureTarget)
	ready, endPath := ptr.Deref(s.Ready, 0), statusPath.Child("completionTime")
	f.counts(count{"active", s.Active}, count{"succeeded", s.Succeeded}, count{"failed", s.Failed}, count{"ready", ready})
	f.jobConditions(complete && failed, "cannot set Complete=True and Failed=true conditions")
	f.jobConditions(complete && failing, "cannot set Complete=True and FailureTarget=true conditions")
	f.jobConditions(failed && !failing, "cannot set Failed=True condition without the FailureTarget=true condition")
	f.jobConditions(complete && !succeeding, "cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	f.jobConditions(succeeding && failed, "cannot set SuccessCriteriaMet=True and Failed=true conditions")
	f.jobConditions(succeeding && failing, "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions")
	f.check(complete || s.CompletionTime == nil, endPath, s.CompletionTime, "cannot set completionTime when there is no Complete=True condition")
	f.require(!complete || s.CompletionTime != nil, endPath, "completionTime is required for Complete jobs")
	f.check(!s.CompletionTime.Before(s.StartTime), endPath, s.CompletionTime, "must be equal to or after `startTime`")
	if complete || failed {
		f.check(s.Active == 0, statusPath.Child("active"), s.Active, "active>0 is invalid for finished job")
		f.require(s.StartTime != nil, statusPath.Child("startTime"), "startTime is required for finished job")
	}
	f.check(ready <= s.Active, statusPath.Child("ready"), ready, "cannot set more ready pods than active")
	return f
}

func (f *faults) jobConditions(wrong bool, detail string) {
	f.check(!wrong, conditionsPath, field.OmitValueType{}, detail)
}

func jobHas(s batchv1.JobStatus, conditionType batchv1.JobConditionType) bool {
	return slices.ContainsFunc(s.Conditions, func(c batchv1.JobCondition) bool { return c.Type == conditionType && c.Status == corev1.ConditionTrue })
}

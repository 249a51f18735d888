package rollout

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func finishJob(job *batchv1.Job, outcome Outcome) {
	status := &job.Status
	status.Active, status.Ready, status.Terminating = 0, ptr.To[int32](0), ptr.To[int32](0)
	status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}
	if status.StartTime == nil {
		status.StartTime = ptr.To(now())
	}
	// A server takes a Job's final condition only together with the one that announces it.
	complete := []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	failed := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return slices.Contains(pick(outcome, failed, complete), c.Type)
	})
	for _, conditionType := range pick(outcome, complete, failed) {
		setCondition(&status.Conditions, batchv1.JobCondition{
			Type: conditionType, Status: corev1.ConditionTrue, LastProbeTime: now(), LastTransitionTime: now(),
			Reason:  pick(outcome, batchv1.JobReasonCompletionsReached, batchv1.JobReasonBackoffLimitExceeded),
			Message: pick(outcome, "Reached expected number of succeeded pods", "Job has reached the specified backoff limit"),
		}, func(c batchv1.JobCondition) summary { return summary{string(c.Type), string(c.Status), c.Reason} })
	}
	if outcome == Failed {
		status.Failed, status.CompletionTime = max(status.Failed, *job.Spec.BackoffLimit+1, 1), nil
		return
	}
	if status.CompletionTime == nil {
		status.CompletionTime = ptr.To(now())
	}
	status.Succeeded = ptr.Deref(job.Spec.Completions, 1)
	if *job.Spec.CompletionMode == batchv1.IndexedCompletion && status.Succeeded > 0 {
		status.CompletedIndexes = "0"
		if status.Succeeded > 1 {
			status.CompletedIndexes = fmt.Sprintf("0-%d", status.Succeeded-1)
		}
	}
}

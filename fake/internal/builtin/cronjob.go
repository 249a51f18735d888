package builtin

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var cronJobRules = rules[*batchv1.CronJob]{
	defaults: func(c *batchv1.CronJob) {
		fill(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fillPointer(&c.Spec.Suspend, false)
		fillPointer(&c.Spec.SuccessfulJobsHistoryLimit, 3)
		fillPointer(&c.Spec.FailedJobsHistoryLimit, 1)
		defaultPodSpec(&c.Spec.JobTemplate.Spec.Template.Spec)
	},
	changed: specChanged[*batchv1.CronJob],
	validate: func(f *faults, c, old *batchv1.CronJob) {
		schedule, at := c.Spec.Schedule, specPath.Child("schedule")
		parts, isShorthand := strings.Fields(schedule), strings.HasPrefix(schedule, "@")
		if f.require(schedule != "", at, "") && len(parts) != 5 && !isShorthand {
			f.invalid(at, schedule, fmt.Sprintf("expected exactly 5 fields, found %d: %s", len(parts), parts))
		}
		oneOf(f, specPath.Child("concurrencyPolicy"), c.Spec.ConcurrencyPolicy, "Allow", "Forbid", "Replace")
		f.jobSpec(specPath.Child("jobTemplate", "spec"), &c.Spec.JobTemplate.Spec)
		if old == nil && len(c.Name) > 52 {
			f.invalid(field.NewPath("metadata", "name"), c.Name, "must be no more than 52 characters")
		}
	},
}

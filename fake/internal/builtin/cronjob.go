package builtin

import (
	"strings"
	"time"
	_ "time/tzdata" // A server brings its own time zones, and so does not depend on its machine's.

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var cronJobRules = rules[*batchv1.CronJob]{
	defaults: func(c *batchv1.CronJob) {
		fill(&c.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fillPointer(&c.Spec.Suspend, false)
		fillPointer(&c.Spec.SuccessfulJobsHistoryLimit, 3)
		fillPointer(&c.Spec.FailedJobsHistoryLimit, 1)
		defaultJobSpec(&c.Spec.JobTemplate.Spec)
	},
	changed: specChanged[*batchv1.CronJob],
	validate: func(f *faults, c, old *batchv1.CronJob) {
		spec := &c.Spec
		f.required(specPath.Child("schedule"), spec.Schedule, isSchedule)
		f.ifSet(specPath.Child("timeZone"), spec.TimeZone, isTimeZone)
		oneOf(f, specPath.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, "Allow", "Forbid", "Replace")
		atLeast(f, specPath.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds, 0)
		f.nonNegative(specPath.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
		f.nonNegative(specPath.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)

		job, at := &spec.JobTemplate.Spec, specPath.Child("jobTemplate", "spec")
		f.jobSpec(at, job)
		f.check(job.Selector == nil, at.Child("selector"), job.Selector, "`selector` will be auto-generated")
		if ptr.Deref(job.ManualSelector, false) {
			f.add(field.NotSupported(at.Child("manualSelector"), true, []string{"nil", "false"}))
		}
		f.check(old != nil || len(c.Name) <= 52, field.NewPath("metadata", "name"), c.Name, "must be no more than 52 characters")
	},
}

// isSchedule uses the parser that a server uses.
func isSchedule(schedule string) []string {
	if strings.Contains(schedule, "TZ") {
		return []string{"cannot use TZ or CRON_TZ in schedule, use timeZone field instead"}
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func isTimeZone(name string) []string {
	_, err := time.LoadLocation(name)
	return unless(err == nil && name != "" && !strings.EqualFold(name, "Local"), "must be the name of a time zone, such as Europe/Paris")
}

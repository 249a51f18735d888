package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/reconcile"
)

func setRunsJobWithTTLOnce(t *testing.T, s *setSite, a *applier) {
	const noTimeToLive = "spec: {ttlSecondsAfterFinished: 0}"
	job, outside := s.manifest("Job", noTimeToLive), s.manifest("Job", noTimeToLive)
	require.False(t, a.applySet(s.set(job)).Done)
	uid := s.get(job).GetUID()
	s.completeJob(job)
	// Apply keeps the TTL. Once this Job is gone, the controller has had its turn.
	a.must(reconcile.Created, outside)
	s.completeJob(outside)
	s.awaitAbsent(outside)

	result := s.applier(reconcile.Options{}).applySet(s.set(job))
	require.Equal(t, words("unchanged ready"), setOutcomes(result.Members))
	require.Empty(t, result.Members[0].Warnings)
	require.Equal(t, uid, s.survivor(job).GetUID())
}

func TestSetLeavesOutOnlyAJobsOwnTTL(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, _ *applier) {
		job := s.manifest("Job", "spec: {ttlSecondsAfterFinished: 60}")
		cron := s.manifest("CronJob", "spec: {jobTemplate: {spec: {ttlSecondsAfterFinished: 60}}}")
		cache := s.cacheOf(job, cron)
		a := s.applier(cache.options())
		a.applySet(s.set(job, cron))
		s.wants(job, "spec: {ttlSecondsAfterFinished: null}")
		s.wants(cron, "spec: {jobTemplate: {spec: {ttlSecondsAfterFinished: 60}}}")
		s.completeJob(job)
		s.requireRest(a, cache, s.set(job, cron))
	})
}

func TestSetRecreatesAChangedJobOnlyIfItsTTLWouldHaveRemovedIt(t *testing.T) {
	const withTTL = "spec: {ttlSecondsAfterFinished: 60}"
	for name, story := range map[string]struct {
		text                    string
		isFinished, isRecreated bool
	}{
		"finished": {text: withTTL, isFinished: true, isRecreated: true}, "running": {text: withTTL}, "without a TTL": {text: "spec: {}", isFinished: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				job := s.manifest("Job", story.text)
				a.applySet(s.set(job))
				uid := s.get(job).GetUID()
				if story.isFinished {
					s.completeJob(job)
				}
				changed := s.set(s.edit(job, "{"+story.text+", container: {image: 'task:2'}}"))
				if !story.isRecreated {
					result, _ := a.ApplySet(t.Context(), changed)
					require.False(t, result.Done)
					require.Equal(t, uid, s.survivor(job).GetUID())
					return
				}
				for range 2 {
					require.Equal(t, "Progressing", a.applySet(changed).Condition("Ready").Reason)
				}
				require.NotEqual(t, uid, s.survivor(job).GetUID())
				s.wants(job, "spec: {ttlSecondsAfterFinished: null, template: {spec: {containers: [{image: 'task:2'}]}}}")
			})
		})
	}
}

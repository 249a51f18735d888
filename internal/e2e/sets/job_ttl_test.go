package sets

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func setRunsJobWithTTLOnce(t *testing.T, s *setSite, a *e2e.Applier) {
	const noTimeToLive = "spec: {ttlSecondsAfterFinished: 0}"
	job, outside := s.Manifest("Job", noTimeToLive), s.Manifest("Job", noTimeToLive)
	require.False(t, a.MustApplySet(s.set(job)).Done)
	uid := s.Get(job).GetUID()
	s.completeJob(job)
	// Apply keeps the TTL. Once this Job is gone, the controller has had its turn.
	a.Must(reconcile.Created, outside)
	s.completeJob(outside)
	s.awaitAbsent(outside)

	result := s.Applier(reconcile.Options{}).MustApplySet(s.set(job))
	require.Equal(t, e2e.Words("unchanged ready"), setOutcomes(result.Members))
	require.Empty(t, result.Members[0].Warnings)
	require.Equal(t, uid, s.survivor(job).GetUID())
}

func TestSetLeavesOutOnlyAJobsOwnTTL(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, _ *e2e.Applier) {
		job := s.Manifest("Job", "spec: {ttlSecondsAfterFinished: 60}")
		cron := s.Manifest("CronJob", "spec: {jobTemplate: {spec: {ttlSecondsAfterFinished: 60}}}")
		cache := s.cacheOf(job, cron)
		a := s.Applier(cache.options())
		a.MustApplySet(s.set(job, cron))
		s.Wants(job, "spec: {ttlSecondsAfterFinished: null}")
		s.Wants(cron, "spec: {jobTemplate: {spec: {ttlSecondsAfterFinished: 60}}}")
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
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				job := s.Manifest("Job", story.text)
				a.MustApplySet(s.set(job))
				uid := s.Get(job).GetUID()
				if story.isFinished {
					s.completeJob(job)
				}
				changed := s.set(s.Edit(job, "{"+story.text+", container: {image: 'task:2'}}"))
				if !story.isRecreated {
					result, _ := a.ApplySet(t.Context(), changed)
					require.False(t, result.Done)
					require.Equal(t, uid, s.survivor(job).GetUID())
					return
				}
				for range 2 {
					require.Equal(t, "Progressing", a.MustApplySet(changed).Condition("Ready").Reason)
				}
				require.NotEqual(t, uid, s.survivor(job).GetUID())
				s.Wants(job, "spec: {ttlSecondsAfterFinished: null, template: {spec: {containers: [{image: 'task:2'}]}}}")
			})
		})
	}
}

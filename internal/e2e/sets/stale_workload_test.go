package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// withOnePod is, for each kind, the status of a workload whose one pod is current and available.
var withOnePod = map[string]string{
	"Deployment":  "{replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}",
	"StatefulSet": "{replicas: 1, updatedReplicas: 1, currentReplicas: 1, readyReplicas: 1, availableReplicas: 1, currentRevision: a, updateRevision: a}",
	"DaemonSet":   "{desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1, numberReady: 1, numberAvailable: 1, numberMisscheduled: 0}",
}

func envFrom(secret *unstructured.Unstructured) string {
	return "container: {envFrom: [{secretRef: {name: " + secret.GetName() + "}}]}"
}

// A workload goes from one Secret to another and back, and the cache still has its first, ready copy.
func TestSetJudgesWorkloadsByTheServerBeforeItPrunes(t *testing.T) {
	for name, story := range map[string]struct {
		kind                      string
		isNewLeader, metadataOnly bool
	}{
		"the same process":           {kind: "Deployment"},
		"a new leader":               {kind: "Deployment", isNewLeader: true},
		"a cache of metadata":        {kind: "Deployment", metadataOnly: true},
		"a new leader's StatefulSet": {kind: "StatefulSet", isNewLeader: true},
		"a new leader's DaemonSet":   {kind: "DaemonSet", isNewLeader: true},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
				v1, v2, web := s.secret(), s.secret(), s.Manifest(story.kind, "")
				using := func(secret *unstructured.Unstructured) reconcile.Set {
					return s.set(secret, s.Edit(web, envFrom(secret)))
				}
				cache := s.cacheOf(web, v1)
				cache.metadataOnly = story.metadataOnly
				a := s.Applier(cache.options())
				rollOut := func(secret *unstructured.Unstructured) {
					a.MustApplySet(using(secret))
					s.reportStatus(web, withOnePod[story.kind])
					cache.catchUp()
					a.FinishSet(using(secret))
					cache.catchUp()
				}
				rollOut(v1)
				first := cache.objects[web.GroupVersionKind()]
				// That copy is not the one that our next write replaces.
				s.Patch(web, "controller", "metadata: {annotations: {seen: once}}")
				cache.catchUp()
				rollOut(v2)
				if story.isNewLeader {
					a = s.Applier(cache.options())
				}
				cache.objects[web.GroupVersionKind()] = first

				for range 2 {
					result := a.MustApplySet(using(v1))
					s.requireMarked(v1, v2)
					require.False(t, result.Done)
				}

				cache.catchUp()
				rollOut(v1)
				s.requireAbsent(v2)
				s.requireRest(a, cache, using(v1))
			})
		})
	}
}

// requireRest checks that a set is done, and makes no request once it has seen a current cache.
func (s *setSite) requireRest(a *e2e.Applier, cache *setCache, set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	s.T.Helper()
	for range 2 {
		cache.catchUp()
		a.FinishSet(set, opts...)
	}
	a.Requests()
	result := a.FinishSet(set, opts...)
	require.Empty(s.T, a.Requests())
	return result
}

func TestSetReadsAnActiveJobFromTheServer(t *testing.T) {
	s := newSetSite(e2e.OnFake(t))
	old, next := s.configMap(), s.configMap()
	pod := func(u *unstructured.Unstructured) string {
		return "{template: {spec: {volumes: [{name: v, configMap: {name: " + u.GetName() + "}}]}}}"
	}
	cron := s.Manifest("CronJob", "spec: {jobTemplate: {spec: "+pod(old)+"}}")
	s.Applier(reconcile.Options{}).FinishSet(s.set(old, cron))
	job := s.Create(s.Manifest("Job", "spec: "+pod(old)), "controller")
	s.reportStatus(cron, "active: [{kind: Job, name: "+job.GetName()+"}]")
	cache := s.cacheOf(job)
	for _, held := range cache.objects[job.GroupVersionKind()] {
		unstructured.RemoveNestedField(held.Object, "spec", "template")
	}
	s.Applier(cache.options()).MustApplySet(s.set(next, s.Edit(cron, "spec: {jobTemplate: {spec: "+pod(next)+"}}")))
	s.survivor(old)
}

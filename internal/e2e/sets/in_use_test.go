package sets

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a former member stays as long as a pod of a member may need it.

// requireHeld checks that a set is done, and reports a former member as kept for its user.
func (s *setSite) requireHeld(result reconcile.SetResult, former, user *unstructured.Unstructured) {
	s.T.Helper()
	s.requireMarked(former)
	require.Contains(s.T, s.listed(), former.GetName())
	require.True(s.T, result.Done, result.Message)
	require.Equal(s.T, "Ready", result.Condition("Ready").Reason)
	removed := resultFor(s.T, result.Removed, former)
	require.Equal(s.T, reconcile.StateBlocked, removed.State)
	require.Contains(s.T, removed.Message, user.GetName())
}

func TestSetKeepsWhatAFrozenWorkloadNames(t *testing.T) {
	for name, use := range map[string]struct{ kind, text string }{
		"envFrom":            {"Secret", "container: {envFrom: [{secretRef: {name: NAME}}]}"},
		"env":                {"ConfigMap", "container: {env: [{name: A, valueFrom: {configMapKeyRef: {name: NAME, key: a}}}]}"},
		"an init container":  {"ConfigMap", "pod: {initContainers: [{name: init, image: init, envFrom: [{configMapRef: {name: NAME}}]}]}"},
		"a volume":           {"Secret", "pod: {volumes: [{name: v, secret: {secretName: NAME}}]}"},
		"an optional volume": {"Secret", "pod: {volumes: [{name: v, secret: {secretName: NAME, optional: true}}]}"},
		"a projected volume": {"ConfigMap", "pod: {volumes: [{name: v, projected: {sources: [{configMap: {name: NAME}}]}}]}"},
		"a pull secret":      {"Secret", "pod: {imagePullSecrets: [{name: NAME}]}"},
		"the account":        {"ServiceAccount", "pod: {serviceAccountName: NAME}"},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
				old, next, web := s.Manifest(use.kind, ""), s.Manifest(use.kind, ""), s.Manifest("Deployment", "")
				using := func(u *unstructured.Unstructured) *unstructured.Unstructured {
					return s.Edit(web, strings.ReplaceAll(use.text, "NAME", u.GetName()))
				}
				unused, namesake := s.Manifest(use.kind, ""), s.Named(old.GetName(), "Scaler", nil)
				a.MustApplySet(s.set(old, unused, namesake, using(old)))
				s.rollOut(web)

				s.requireHeld(a.MustApplySet(s.set(next, e2e.Annotated(using(next), "disable-updates", "true"))), old, web)
				s.requireAbsent(unused, namesake)

				a.MustApplySet(s.set(next, using(next)))
				s.rollOut(web)
				a.FinishSet(s.set(next, using(next)))
				s.requireAbsent(old)
			})
		})
	}
}

func TestSetKeepsWhatALiveSpecNamesAtNoCost(t *testing.T) {
	for name, add := range map[string]func(set *reconcile.Set, first, second *unstructured.Unstructured){
		"disable-updates": func(set *reconcile.Set, _, second *unstructured.Unstructured) {
			set.Add(e2e.Annotated(second, "disable-updates", "true"))
		},
		"an ignored path": func(set *reconcile.Set, _, second *unstructured.Unstructured) {
			set.Add(second, reconcile.WithIgnore("spec.template"))
		},
		"the manifest still names it": func(set *reconcile.Set, first, _ *unstructured.Unstructured) { set.Add(first) },
	} {
		for form, metadataOnly := range map[string]bool{"whole objects": false, "metadata": true} {
			t.Run(name+" on a cache of "+form, func(t *testing.T) {
				onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
					old, next := s.secret(), s.secret()
					web := s.Manifest("Deployment", envFrom(old))
					cache := s.cacheOf(old, web)
					cache.metadataOnly = metadataOnly
					a, set := s.Applier(cache.options()), s.set(next)
					a.MustApplySet(s.set(old, web), s.owned())
					add(&set, web, s.Edit(web, envFrom(next)))
					cache.catchUp()
					a.MustApplySet(set, s.owned())
					s.rollOut(web)
					s.requireHeld(s.requireRest(a, cache, set, s.owned()), old, web)
					s.requireHeld(s.requireRest(s.Applier(cache.options()), cache, set, s.owned()), old, web)

					s.reportStatus(web, "{}")
					require.True(t, a.MustDeleteSet(set, s.owned()).Done)
					s.requireAbsent(old, next, web)
				})
			})
		}
	}
}

func TestSetPrunesWhatIsNamedButNotNeeded(t *testing.T) {
	const required = "container: {envFrom: [{secretRef: {name: NAME}}]}"
	for name, story := range map[string]struct {
		text        string
		policy      reconcile.PrunePolicy
		isElsewhere bool
	}{
		"an optional reference": {text: "container: {envFrom: [{secretRef: {name: NAME, optional: true}}]}"},
		"a plain value":         {text: "container: {env: [{name: A, value: NAME}]}"},
		"another namespace":     {text: required, isElsewhere: true},
		"PruneWhenApplied":      {text: required, policy: reconcile.PruneWhenApplied},
		"PruneFirst":            {text: required, policy: reconcile.PruneFirst},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
				old := s.secret()
				if story.isElsewhere {
					old = s.elsewhere().secret()
				}
				web := s.Manifest("Deployment", strings.ReplaceAll(story.text, "NAME", old.GetName()))
				a.MustApplySet(s.set(old, web))
				s.rollOut(web)
				a.FinishSet(pruning(story.policy, s.set(web)))
				s.requireAbsent(old)
			})
		})
	}
}

func TestSetKeepsWhatPodsOfAnOldTemplateMayUse(t *testing.T) {
	const (
		twoPods       = "replicas: 2, readyReplicas: 2, availableReplicas: 2, "
		oneOldPod     = "{" + twoPods + "updatedReplicas: 1, currentReplicas: 1, currentRevision: a, updateRevision: b}"
		noOldPod      = "{" + twoPods + "updatedReplicas: 2, currentReplicas: 2, currentRevision: b, updateRevision: b}"
		twoNodes      = "desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2, numberAvailable: 2, numberMisscheduled: 0, "
		onDelete      = "updateStrategy: {type: OnDelete}"
		withPartition = "updateStrategy: {rollingUpdate: {partition: 1}}"
	)
	for name, story := range map[string]struct{ kind, spec, halfway, finished string }{
		"a partition":              {"StatefulSet", "replicas: 2, " + withPartition, oneOldPod, noOldPod},
		"a StatefulSet's OnDelete": {"StatefulSet", "replicas: 2, " + onDelete, oneOldPod, noOldPod},
		"a DaemonSet's OnDelete":   {"DaemonSet", onDelete, "{" + twoNodes + "updatedNumberScheduled: 1}", "{" + twoNodes + "updatedNumberScheduled: 2}"},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(_ *testing.T, s *setSite, _ *e2e.Applier) {
				old, next, unusable, web := s.secret(), s.secret(), s.Manifest("Scaler", ""), s.Manifest(story.kind, "")
				using := func(secret *unstructured.Unstructured) reconcile.Set {
					return s.set(secret, s.Edit(web, "{spec: {"+story.spec+"}, "+envFrom(secret)+"}"))
				}
				cache := s.cacheOf(old, web)
				a := s.Applier(cache.options())
				a.MustApplySet(setWith(using(old), unusable))
				cache.catchUp()
				a.MustApplySet(using(next))
				s.reportStatus(web, story.halfway)
				cache.catchUp()
				s.requireHeld(a.MustApplySet(using(next)), old, web)
				s.requireAbsent(unusable)
				s.requireHeld(s.requireRest(s.Applier(cache.options()), cache, using(next)), old, web)

				s.reportStatus(web, story.finished)
				cache.catchUp()
				a.FinishSet(using(next))
				s.requireAbsent(old)
			})
		})
	}
}

func TestSetKeepsWhatACronJobsActiveJobUses(t *testing.T) {
	for name, story := range map[string]struct{ isOfOldTemplate, isForbidden, isHeld bool }{
		"a Job of the old template": {isOfOldTemplate: true, isHeld: true},
		"a Job that cannot be read": {isForbidden: true, isHeld: true},
		"a Job of the new template": {},
	} {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				old, next, cron := s.configMap(), s.configMap(), s.Manifest("CronJob", "")
				mounting := func(config *unstructured.Unstructured) string {
					return "{spec: {template: {spec: {volumes: [{name: v, configMap: {name: " + config.GetName() + "}}]}}}}"
				}
				using := func(config *unstructured.Unstructured) reconcile.Set {
					return s.set(config, s.Edit(cron, "spec: {jobTemplate: "+mounting(config)+"}"))
				}
				a.FinishSet(using(old))
				job := s.Manifest("Job", mounting(next))
				if story.isOfOldTemplate {
					job = s.Edit(job, mounting(old))
				}
				job = s.Patch(s.Create(job, "controller"), "controller", e2e.ControllerPatch(s.Get(cron)))
				s.reportStatus(cron, "active: [{apiVersion: batch/v1, kind: Job, namespace: "+s.Namespace+", name: "+job.GetName()+", uid: "+string(job.GetUID())+"}]")
				if story.isForbidden {
					a.AnswerWith(http.StatusForbidden, http.MethodGet, "/jobs")
				}

				if story.isHeld {
					for range 2 {
						result, err := a.ApplySet(t.Context(), using(next))
						s.requireMarked(old, next)
						require.False(t, result.Done)
						require.True(t, err != nil || result.RequeueAfter > 0, "nothing calls again")
						require.True(t, err == nil || story.isForbidden, "%v", err)
					}
					s.completeJob(job)
					s.reportStatus(cron, "{}")
				}
				a.FinishSet(using(next))
				s.requireAbsent(old)
			})
		})
	}
}

func TestSetHoldsWhatAHeldServiceAccountNeeds(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		pull, role := s.secret(), s.role("Role", "configmaps")
		account := s.Manifest("ServiceAccount", "imagePullSecrets: [{name: "+pull.GetName()+"}]")
		binding := s.binding("RoleBinding", role, "subjects: [{kind: ServiceAccount, namespace: "+s.Namespace+", name: "+account.GetName()+"}]")
		frozen := alwaysReady(e2e.Annotated(s.Manifest("Deployment", "pod: {serviceAccountName: "+account.GetName()+"}"), "disable-updates", "true"))
		a.FinishSet(s.set(pull, role, account, binding, frozen))
		a.MustApplySet(s.set(frozen))
		s.survivor(account)
		for _, u := range []*unstructured.Unstructured{pull, role, binding} {
			assert.NotNil(t, s.Get(u), u.GetKind())
		}
	})
}

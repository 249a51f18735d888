package sets

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

const (
	restartDigests = "kconverge/restart-on"
	restartStamp   = "kconverge/restart-stamp"
)

// restartSite has a workload, its ConfigMap, and its Secret with a generated password.
type restartSite struct {
	*setSite
	*e2e.Applier
	strategy                   e2e.Strategy
	workload, settings, secret *unstructured.Unstructured
	// template is the live pod template when it was last looked at.
	template e2e.Object
}

func newRestartSite(c *e2e.Cluster, s e2e.Strategy, kind string) *restartSite {
	r := &restartSite{setSite: newSetSite(c), strategy: s, workload: s.Mark(alwaysReady(c.Manifest(kind, "")))}
	r.settings, r.secret = s.Mark(c.Manifest("ConfigMap", "data: {level: info}")), s.Mark(c.Manifest("Secret", ""))
	r.startProcess(reconcile.Options{})
	return r
}

func underEachRestartSite(t *testing.T, test func(*testing.T, *restartSite)) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) { test(t, newRestartSite(c, s, "Deployment")) })
}

func (r *restartSite) startProcess(opts reconcile.Options) {
	r.Applier = r.Cluster.Applier(r.strategy.Options(opts))
}

func (r *restartSite) setLevel(level string) {
	r.settings = e2e.With(r.settings, level, "data", "level")
}

// on returns the set, with a workload that restarts on these sources.
func (r *restartSite) on(sources ...reconcile.Object) reconcile.Set {
	set := r.set()
	set.Add(r.workload, reconcile.WithRestartOn(sources...))
	set.Add(r.settings)
	set.Add(e2e.With(r.secret, "password-"+e2e.FreshName(), "stringData", "password"), reconcile.WithSetIfAbsent("stringData.password"))
	return set
}

func (r *restartSite) onBoth() reconcile.Set { return r.on(r.settings, r.secret) }

// hasRolled reports whether the pod template has changed since the last call.
func (r *restartSite) hasRolled() bool {
	spec, before := jsonval.Map(r.Cluster.Get(r.workload).Object, "spec"), r.template
	if r.template = jsonval.Map(spec, "template"); r.template == nil {
		r.template = jsonval.Map(spec, "jobTemplate")
	}
	return before != nil && !jsonval.Equal(before, r.template)
}

// keepsPods makes a pass that must restart nothing, and then one that must write nothing.
func (r *restartSite) keepsPods(set reconcile.Set) {
	r.Cluster.T.Helper()
	r.FinishSet(set)
	require.False(r.Cluster.T, r.hasRolled(), "the pods restart")
	r.requireRest(set)
}

// rollsOnce makes a pass that must restart the pods, and then one that must write nothing.
func (r *restartSite) rollsOnce(set reconcile.Set) reconcile.SetResult {
	r.Cluster.T.Helper()
	result := r.FinishSet(set)
	require.True(r.Cluster.T, r.hasRolled(), "the pods do not restart")
	r.requireRest(set)
	return result
}

func (r *restartSite) requireRest(set reconcile.Set) {
	r.Cluster.T.Helper()
	r.Requests()
	r.FinishSet(set)
	require.Empty(r.Cluster.T, r.Writes())
}

func (r *restartSite) methodOfUpdate() string {
	if r.strategy == "replace" {
		return http.MethodPut
	}
	return http.MethodPatch
}

func (r *restartSite) rotatePassword(password string) {
	r.Patch(r.secret, "admin", "data: {password: "+base64.StdEncoding.EncodeToString([]byte(password))+"}")
}

func TestRestartOnceForEachChangeOfData(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job"} {
		t.Run(kind, func(t *testing.T) {
			e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				r := newRestartSite(c, s, kind)
				if kind == "Job" {
					r.workload = e2e.Annotated(r.workload, "recreate", "true")
				}
				r.keepsPods(r.onBoth())
				r.keepsPods(r.onBoth())

				r.setLevel("debug")
				result := r.rollsOnce(r.onBoth())
				require.Contains(t, result.Members[0].Reason, "restart for the new data of ConfigMap/"+r.settings.GetName())
				r.setLevel("info")
				r.rollsOnce(r.onBoth())
				r.settings = e2e.With(r.settings, "AAE=", "binaryData", "blob")
				r.rollsOnce(r.onBoth())
				r.rotatePassword("rotated")
				r.rollsOnce(r.onBoth())

				r.settings = e2e.With(r.settings, "b", "metadata", "labels", "a")
				r.keepsPods(r.onBoth())
				r.Patch(r.settings, "intruder", "data: {level: off-by-hand}")
				r.keepsPods(r.onBoth())
				r.Cluster.Delete(r.settings)
				r.keepsPods(r.onBoth())
				r.startProcess(reconcile.Options{})
				r.keepsPods(r.on(r.secret, r.settings, r.secret))
			})
		})
	}
}

func TestRestartOnIsAddedAndDroppedWithoutARestart(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		r.keepsPods(r.on())
		r.keepsPods(r.on(r.settings))
		r.keepsPods(r.onBoth())
		r.setLevel("debug")
		r.rollsOnce(r.onBoth())

		r.setLevel("trace")
		r.keepsPods(r.on(r.secret))
		r.keepsPods(r.on())
		require.NotContains(t, r.Cluster.Get(r.workload).GetAnnotations(), restartDigests)
		r.workload = e2e.With(r.workload, int64(3), "spec", "replicas")
		r.startProcess(reconcile.Options{})
		r.keepsPods(r.on())
		r.Must(reconcile.Updated, e2e.With(r.workload, int64(4), "spec", "replicas"))
		require.False(t, r.hasRolled(), "an Apply outside the set has dropped the stamp")

		// These are the very digests of the last restart.
		r.setLevel("debug")
		r.rollsOnce(r.onBoth())
	})
}

func TestRestartOnIsAddedWithAChangeThatTheWorkloadSeesLater(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		r.keepsPods(r.on())
		r.setLevel("debug")
		migration := e2e.Annotated(e2e.Annotated(r.configMap(), "readiness-group", "-1"), "readiness", "false")
		for range 2 {
			require.Equal(t, reconcile.StateBlocked, r.MustApplySet(setWith(r.onBoth(), migration)).Members[0].State)
		}
		r.AnswerWith(http.StatusInternalServerError, r.methodOfUpdate(), r.workload.GetName())
		r.RefusesSet(setWith(r.onBoth(), alwaysReady(migration)), e2e.Words(r.workload.GetName()))
		r.Around = nil
		r.rollsOnce(r.onBoth())

		r.keepsPods(r.on())
		r.keepsPods(r.onBoth())
	})
}

func TestRestartOnASourceThatThePassCreates(t *testing.T) {
	underEachRestartSite(t, func(_ *testing.T, r *restartSite) {
		unused, awaited := r.configMap(), r.configMap()
		containers := e2e.Parse(r.Cluster.T, `containers: [{name: web, image: "web:1", envFrom: [{configMapRef: {name: `+awaited.GetName()+`, optional: true}}]}]`)
		r.workload = e2e.With(r.workload, containers, "spec", "template", "spec")
		r.keepsPods(r.on())
		r.keepsPods(setWith(r.on(unused), unused))
		r.rollsOnce(setWith(r.on(unused, awaited), unused, awaited))
	})
}

func TestRestartByKubectlIsNotUndone(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		const restartedAt = "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}"
		r.keepsPods(r.onBoth())
		r.Patch(r.workload, "kubectl-rollout", restartedAt)
		require.True(t, r.hasRolled())
		r.keepsPods(r.onBoth())
		r.setLevel("debug")
		r.rollsOnce(r.onBoth())
		r.keepsPods(r.on())
		r.Wants(r.workload, restartedAt)
	})
}

func TestRestartBesideTheDeploymentController(t *testing.T) {
	server := e2e.ServerWithCollector(t)
	server.RunControllers(t, "deployment")
	for _, s := range e2e.Strategies {
		r := newRestartSite(e2e.Connect(t, server.Config()), s, "Deployment")
		replicaSetsAfter := func(set reconcile.Set) int {
			r.FinishSet(set)
			require.Eventually(t, func() bool {
				live := r.Cluster.Get(r.workload)
				return jsonval.Get(live.Object, "status", "observedGeneration") == live.GetGeneration()
			}, e2e.Patience, e2e.Tick)
			r.requireRest(set)
			return len(r.listAll(appsv1.SchemeGroupVersion.WithKind("ReplicaSet")))
		}
		require.Equal(t, 1, replicaSetsAfter(r.on()))
		require.Equal(t, 1, replicaSetsAfter(r.onBoth()))
		r.setLevel("debug")
		require.Equal(t, 2, replicaSetsAfter(r.onBoth()))
		require.Equal(t, 2, replicaSetsAfter(r.on()))
	}
}

func TestRestartSurvivesACrashAtAnyRequest(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		r.keepsPods(r.onBoth())
		for _, isReplyLost := range []bool{false, true} {
			for last, hasCrashed := int32(1), true; hasCrashed; last++ {
				r.setLevel(e2e.FreshName())
				generation := r.Cluster.Get(r.workload).GetGeneration()
				var count atomic.Int32
				r.Around = func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
					n := count.Add(1)
					if n < last {
						return server.RoundTrip(request)
					}
					if n == last && isReplyLost {
						if reply, err := server.RoundTrip(request); err == nil {
							_ = reply.Body.Close()
						}
					}
					return nil, errors.New("the process has crashed")
				}
				_, _ = r.ApplySet(t.Context(), r.onBoth())
				hasCrashed = count.Load() >= last
				require.True(t, hasCrashed || last > 4, "the pass is too short to test anything")

				r.startProcess(reconcile.Options{})
				r.rollsOnce(r.onBoth())
				require.Equal(t, generation+1, r.Cluster.Get(r.workload).GetGeneration())
			}
		}
	})
}

// underEachCache runs a test behind a cache of whole objects, and behind one of metadata.
func underEachCache(t *testing.T, test func(*testing.T, *restartSite, *setCache)) {
	for _, isMetadataOnly := range []bool{false, true} {
		t.Run(fmt.Sprint("metadataOnly=", isMetadataOnly), func(t *testing.T) {
			underEachRestartSite(t, func(t *testing.T, r *restartSite) {
				r.keepsPods(r.onBoth())
				cache := r.cacheOf(r.workload, r.secret)
				cache.metadataOnly = isMetadataOnly
				r.startProcess(cache.options())
				test(t, r, cache)
			})
		})
	}
}

func TestRestartOnCostsNothingAtRest(t *testing.T) {
	underEachCache(t, func(t *testing.T, r *restartSite, cache *setCache) {
		r.keepsPods(r.onBoth())
		r.setLevel("debug")
		r.FinishSet(r.onBoth())
		if requests := r.Requests(); !cache.metadataOnly {
			require.Len(t, requests, 2, "one write of the source, and one of the workload")
		}
		cache.catchUp()
		if !cache.metadataOnly {
			r.FinishSet(r.onBoth())
			require.Empty(t, r.Requests())
			r.startProcess(cache.options())
		}
		r.FinishSet(r.onBoth())
		require.Empty(t, r.Requests())
	})
}

func TestRestartOnBehindAStaleCache(t *testing.T) {
	underEachCache(t, func(_ *testing.T, r *restartSite, cache *setCache) {
		catchUpWorkloads := func() { cache.objects[r.workload.GroupVersionKind()] = r.listAll(r.workload.GroupVersionKind()) }
		r.keepsPods(r.onBoth())

		// The cache lags behind our own writes.
		r.setLevel("debug")
		r.rollsOnce(r.onBoth())
		r.setLevel("info")
		r.rollsOnce(r.onBoth())
		cache.catchUp()
		r.keepsPods(r.onBoth())

		// Another process has restarted the pods for a password that the cache does not show yet.
		for _, showsWorkload := range []bool{true, false} {
			ours := r.Applier
			r.rotatePassword(e2e.FreshName())
			r.startProcess(reconcile.Options{})
			r.rollsOnce(r.onBoth())
			if r.Applier = ours; showsWorkload {
				catchUpWorkloads()
			}
			r.workload = e2e.With(r.workload, e2e.FreshName(), "metadata", "labels", "edit")
			r.keepsPods(r.onBoth())
			cache.catchUp()
			r.keepsPods(r.onBoth())
		}

		// A source is added while the cache shows its old data.
		r.keepsPods(r.on(r.settings))
		r.rotatePassword("before the option")
		r.keepsPods(r.onBoth())
		cache.catchUp()
		r.keepsPods(r.onBoth())

		r.rotatePassword("after the option")
		cache.catchUp()
		r.rollsOnce(r.onBoth())
	})
}

func TestRestartOnBehindACacheThatDropsASecretsData(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		r.keepsPods(r.onBoth())
		cache := r.cacheOf(r.workload, r.secret)
		catchUp := func() {
			cache.catchUp()
			delete(cache.objects[r.secret.GroupVersionKind()][0].Object, "data")
		}
		catchUp()
		r.startProcess(cache.options())
		r.keepsPods(r.onBoth())
		r.FinishSet(r.onBoth())
		require.Empty(t, r.Requests())
		r.rotatePassword("rotated")
		catchUp()
		r.rollsOnce(r.onBoth())
	})
}

func TestRestartOnASourceThatIsNotApplied(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		r.keepsPods(r.onBoth())
		for _, directive := range []string{"disable-updates", "disable-reconciliation"} {
			plain := r.settings
			r.settings = e2e.Annotated(e2e.With(plain, "never applied", "data", "level"), directive, "true")
			r.keepsPods(r.onBoth())
			r.Patch(r.settings, "admin", "data: {level: by-hand}")
			r.rollsOnce(r.onBoth())
			r.settings = plain
			r.rollsOnce(r.onBoth())
		}

		r.settings = e2e.Annotated(r.settings, "readiness-group", "0")
		r.setLevel("debug")
		r.AnswerWith(http.StatusForbidden, r.methodOfUpdate(), r.settings.GetName())
		refused := r.RefusesSet(r.onBoth(), e2e.Words(r.settings.GetName()))
		require.Equal(t, reconcile.StateBlocked, refused.Members[0].State)
		require.Contains(t, refused.Members[0].Message, "it needs ConfigMap")
		require.False(t, r.hasRolled())
		r.Around = nil
		r.rollsOnce(r.onBoth())

		r.settings = e2e.Annotated(r.settings, "readiness-group", "1")
		refused = r.RefusesSet(r.onBoth(), e2e.Words("comes before group 1 of ConfigMap", "readiness-group"))
		require.True(t, reconcile.IsTerminal(refused.Err))
	})
}

func TestRestartOnTakesOverFromAChecksumOfYourOwn(t *testing.T) {
	underEachRestartSite(t, func(_ *testing.T, r *restartSite) {
		plain := r.workload
		r.workload = e2e.With(plain, "abc", "spec", "template", "metadata", "annotations", "checksum/config")
		r.keepsPods(r.on())
		upgraded := func() reconcile.Set {
			set := r.set(r.settings)
			set.Add(plain, reconcile.WithRestartOn(r.settings), reconcile.WithIgnore(`spec.template.metadata.annotations["checksum/config"]`))
			return set
		}
		r.keepsPods(upgraded())
		r.setLevel("debug")
		r.rollsOnce(upgraded())
	})
}

func TestRestartOfSeveralWorkloads(t *testing.T) {
	r := newRestartSite(e2e.OnReal(t), "ssa", "Deployment")
	others := []*unstructured.Unstructured{alwaysReady(r.Manifest("DaemonSet", "")), alwaysReady(r.Manifest("StatefulSet", ""))}
	actions := func() []string {
		set := r.on(r.secret)
		for _, other := range others {
			set.Add(other, reconcile.WithRestartOn(r.settings), reconcile.WithRestartOn(r.secret))
		}
		return setOutcomes(r.FinishSet(set).Members)
	}
	actions()
	r.setLevel("debug")
	require.Equal(t, []string{"unchanged ready", "updated ready", "unchanged ready", "updated ready", "updated ready"}, actions())
	r.rotatePassword("rotated")
	require.Equal(t, []string{"updated ready", "unchanged ready", "unchanged ready", "updated ready", "updated ready"}, actions())
}

func TestRestartWaitsForAPausedWorkload(t *testing.T) {
	underEachRestartSite(t, func(_ *testing.T, r *restartSite) {
		r.keepsPods(r.onBoth())
		plain := r.workload
		r.workload = e2e.Annotated(plain, "disable-updates", "true")
		r.setLevel("debug")
		r.keepsPods(r.onBoth())
		r.workload = plain
		r.rollsOnce(r.onBoth())
	})
}

func TestRestartInADryRun(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		require.Equal(t, reconcile.Created, r.MustApplySet(r.onBoth(), reconcile.WithDryRun()).Members[0].Action)
		r.keepsPods(r.onBoth())
		cache := r.cacheOf(r.workload, r.secret)
		r.startProcess(cache.options())
		require.Equal(t, reconcile.Unchanged, r.MustApplySet(r.onBoth(), reconcile.WithDryRun()).Members[0].Action)

		r.setLevel("debug")
		planned := r.MustApplySet(r.onBoth(), reconcile.WithDryRun()).Members[0]
		require.Empty(t, r.Writes())
		r.setLevel("info")
		r.FinishSet(r.onBoth())
		require.Empty(t, r.Requests())

		r.setLevel("debug")
		done := r.rollsOnce(r.onBoth()).Members[0]
		require.Equal(t, done.Changes, planned.Changes)
		require.Equal(t, done.Reason, planned.Reason)
	})
}

func TestRestartOnWhateverManagerOwnsItsAnnotations(t *testing.T) {
	for _, policy := range []reconcile.OnConflict{reconcile.Yield, reconcile.Fail} {
		underEachRestartSite(t, func(t *testing.T, r *restartSite) {
			r.startProcess(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: policy}})
			r.keepsPods(r.onBoth())
			old := r.Cluster.Get(r.workload).GetAnnotations()[restartDigests]
			r.setLevel("debug")
			r.rollsOnce(r.onBoth())
			r.Patch(r.workload, "kubectl", fmt.Sprintf(
				"{metadata: {annotations: {%s: '%s'}}, spec: {template: {metadata: {annotations: {%s: undone}}}}}", restartDigests, old, restartStamp))
			require.True(t, r.hasRolled())
			r.rollsOnce(r.onBoth())
		})
	}
}

func TestRestartOnAnnotationsThatCannotBeRead(t *testing.T) {
	r := newRestartSite(e2e.OnReal(t), "ssa", "Deployment")
	r.keepsPods(r.onBoth())
	for _, damaged := range []string{"", "1:", "1:null", "1:[", `2:{"ConfigMap/` + r.settings.GetName() + `":"0"}`} {
		r.Patch(r.workload, "intruder", fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", restartDigests, damaged))
		r.keepsPods(r.onBoth())
		r.setLevel(e2e.FreshName())
		r.rollsOnce(r.onBoth())
	}
}

func TestRestartOnRevealsNothingOfASecret(t *testing.T) {
	r := newRestartSite(e2e.OnReal(t), "ssa", "Deployment")
	seen := map[string]bool{}
	for range 2 {
		r.Create(e2e.With(r.secret, "hunter2", "stringData", "password"), e2e.Manager)
		result := r.FinishSet(r.on(r.secret))
		live := r.Cluster.Get(r.workload)
		shown := fmt.Sprint(live.Object, result.Members[0].Changes, result.Members[0].Reason)
		for _, secret := range []string{"hunter2", "aHVudGVyMg", string(r.Cluster.Get(r.secret).GetUID())} {
			require.NotContains(t, shown, secret)
		}
		seen[live.GetAnnotations()[restartDigests]] = true
		r.Cluster.Delete(r.secret)
	}
	require.Len(t, seen, 2, "the name and the data alone give the digest")
}

func TestRestartStampOutlivesARecreateThatKeepsThePods(t *testing.T) {
	for _, kind := range []string{"StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
				r := newRestartSite(c, s, kind)
				r.workload = e2e.With(e2e.Annotated(r.workload, "recreate", "keep-dependents"), "web", "spec", "template", "metadata", "labels", "tier")
				labels := []e2e.Object{{"tier": "web"}, {"app": "web"}}
				recreate := func() {
					labels[0], labels[1] = labels[1], labels[0]
					r.workload = e2e.With(r.workload, labels[1], "spec", "selector", "matchLabels")
					require.Contains(t, []reconcile.Action{reconcile.Deleted, reconcile.Recreated}, r.MustApplySet(r.onBoth()).Members[0].Action)
					if live := r.Cluster.Get(r.workload); live != nil && live.GetDeletionTimestamp() != nil {
						r.letGo(r.workload)
					}
					r.startProcess(reconcile.Options{})
				}
				r.keepsPods(r.onBoth())
				r.hold(r.workload)
				r.setLevel("debug")
				recreate()
				r.rollsOnce(r.onBoth())
				r.hold(r.workload)
				recreate()
				r.keepsPods(r.onBoth())
			})
		})
	}
}

func TestRestartOnACustomWorkload(t *testing.T) {
	underEachRestartSite(t, func(_ *testing.T, r *restartSite) {
		widget := r.newCRD("spec: {type: object, x-kubernetes-preserve-unknown-fields: true}").installed().instance()
		r.workload = r.strategy.Mark(alwaysReady(e2e.With(widget, r.workload.Object["spec"], "spec")))
		r.keepsPods(r.onBoth())
		r.setLevel("debug")
		r.rollsOnce(r.onBoth())
		r.keepsPods(r.on())
	})
}

func TestRestartIsNotLostToACRDThatPrunesTheStamp(t *testing.T) {
	const open = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	for _, metadata := range []string{"", ", metadata: {type: object}"} {
		underEachRestartSite(t, func(t *testing.T, r *restartSite) {
			widget := r.newCRD("spec: {type: object, properties: {template: {type: object, properties: {spec: " + open + metadata + "}}}}").installed().instance()
			r.workload = r.strategy.Mark(alwaysReady(e2e.With(widget, e2e.Parse(t, "containers: [{name: web}]"), "spec", "template", "spec")))
			r.keepsPods(r.onBoth())
			before := r.Cluster.Get(r.workload)
			r.setLevel("debug")
			for range 2 {
				r.RefusesSet(r.onBoth(), e2e.Words("WithRestartOn", "its CRD does not store"))
			}
			require.Equal(t, before, r.Cluster.Get(r.workload))
		})
	}
}

func TestRestartOnIsRefusedWhereItHasNoMeaning(t *testing.T) {
	c := e2e.OnReal(t)
	a, site := c.Applier(reconcile.Options{}), newSetSite(c)
	settings, web := site.configMap(), c.Manifest("Deployment", "")
	on := reconcile.WithRestartOn
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: "s"}}
	for cause, tc := range map[string]struct {
		desired *unstructured.Unstructured
		opts    []reconcile.Option
	}{
		"no pod template":             {c.Manifest("Pod", ""), []reconcile.Option{on(settings)}},
		"only for a workload":         {settings, []reconcile.Option{on(settings)}},
		"use a Deployment":            {e2e.With(web, "ReplicaSet", "kind"), []reconcile.Option{on(settings)}},
		`recreate: "true"`:            {c.Manifest("Job", ""), []reconcile.Option{on(settings)}},
		"number 2: it is nil":         {web, []reconcile.Option{on(settings, nil)}},
		"it has no name":              {web, []reconcile.Option{on(e2e.With(settings, "", "metadata", "name"))}},
		"only ConfigMaps and Secrets": {web, []reconcile.Option{on(c.Manifest("Service", ""))}},
		"metadata only":               {web, []reconcile.Option{on(metadata)}},
		"must be a string":            {web, []reconcile.Option{on(c.Manifest("Secret", "data: {pin: 31337}"))}},
		restartDigests:                {web, []reconcile.Option{on(settings), reconcile.WithIgnore("metadata.annotations[*]")}},
		restartStamp:                  {web, []reconcile.Option{on(settings), reconcile.WithSetIfAbsent("spec.template.metadata")}},
	} {
		err := a.Refuses(tc.desired, e2e.Words("WithRestartOn", cause), tc.opts...)
		require.True(t, reconcile.IsTerminal(err), cause)
		require.NotContains(t, strings.ReplaceAll(err.Error(), c.Namespace, ""), "31337")

		set := site.set(site.configMap())
		set.Add(tc.desired, tc.opts...)
		require.True(t, reconcile.IsTerminal(a.RefusesSet(set, e2e.Words("WithRestartOn", cause)).Err), cause)
		require.Empty(t, a.Writes(), cause)
	}
	for _, call := range []applierCall{a.ApplyStatus, a.ApplyFields, a.ReleaseFields, a.Delete} {
		_, err := call(t.Context(), web, on(settings))
		require.ErrorContains(t, err, "WithRestartOn is for a workload that you apply whole")
		require.True(t, reconcile.IsTerminal(err))
	}
	require.Empty(t, a.Writes())
}

type applierCall = func(context.Context, reconcile.Object, ...reconcile.Option) (reconcile.Result, error)

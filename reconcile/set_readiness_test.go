package reconcile_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

const (
	widgetStatus = `status: {type: object, properties: {observedGeneration: {type: integer}, conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}`
	widgetSpec   = `spec: {type: object, properties: {size: {type: integer}}}`
)

func TestSetAppliesInStages(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		namespace, crd := s.namespace(), s.newCRD("").installed()
		inOrder := []*unstructured.Unstructured{
			namespace, s.manifest("ServiceAccount", ""), movedTo(namespace, s.configMap()), s.manifest("Deployment", ""),
			s.manifest("ValidatingWebhookConfiguration", ""), crd.instance(),
		}
		reversed := slices.Clone(inOrder)
		slices.Reverse(reversed)
		writes := a.recordWrites()
		result := a.applySet(s.set(append(reversed, crd.Unstructured)...))

		want := words("POST inventory")
		for i, u := range inOrder {
			want = append(want, "APPLY "+u.GetName())
			require.Equal(t, reversed[i].GetName(), result.Members[i].Ref.Name)
		}
		require.Equal(t, want, slices.DeleteFunc(writes(), func(write string) bool { return strings.HasSuffix(write, crd.GetName()) }))
	})
}

func TestSetCreatesItsOwnNamespaceFirst(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		home := s.namespace()
		config, writes := movedTo(home, s.configMap()), a.recordWrites()
		set := allowingDelete(setWith(reconcile.Set{Name: "addon", Namespace: home.GetName()}, config, home), home)
		require.Equal(t, words("created ready", "created ready"), setOutcomes(a.finishSet(set).Members))
		require.Equal(t, words("APPLY "+home.GetName(), "POST inventory", "APPLY "+config.GetName()), writes())

		require.True(t, a.deleteSet(set).Done)
		s.requireReleased(home)
	})
}

func TestSetWritesAStageConcurrentlyWithinABound(t *testing.T) {
	const members, bound = 40, 16
	s := newSetSite(onFake(t))
	set, observed := s.set(), 0
	for range members {
		set.Add(s.manifest("Secret", ""))
	}
	var observing, underWay atomic.Int32
	a := s.applier(reconcile.Options{Observe: func(context.Context, reconcile.Result, error) {
		assert.EqualValues(t, 1, observing.Add(1))
		observed++
		observing.Add(-1)
	}})
	full := make(chan struct{})
	markFull := sync.OnceFunc(func() { close(full) })
	a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if verbOf(r) == "APPLY" {
			n := underWay.Add(1)
			defer underWay.Add(-1)
			if assert.LessOrEqual(t, int(n), bound); n == bound {
				markFull()
			}
			select {
			case <-full:
			case <-time.After(patience):
				t.Error("the writes are not concurrent")
				markFull()
			}
		}
		return server.RoundTrip(r)
	}
	a.finishSet(set)
	require.Equal(t, members, observed)
}

func TestSetDistrustsOldReadyStatus(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
		web, next := s.manifest("Deployment", ""), annotated(s.configMap(), "readiness-group", "1")
		cache := s.cacheOf(web)
		a := s.applier(cache.options())
		a.applySet(s.set(web))
		s.rollOut(web)
		cache.catchUp()
		a.finishSet(s.set(web))

		// The cache goes on showing the finished rollout, also to a new process.
		set := s.set(s.edit(web, "container: {image: web:2}"), next)
		require.Equal(t, words("updated waiting", "blocked"), setOutcomes(a.applySet(set).Members))
		require.Equal(t, words("unchanged waiting", "blocked"), setOutcomes(a.applySet(set).Members))
		require.Equal(t, words("unchanged waiting", "blocked"), setOutcomes(s.applier(cache.options()).applySet(set).Members))
		s.requireAbsent(next)

		s.rollOut(web)
		cache.catchUp()
		a.finishSet(set)
	})
}

func TestSetWaitsForJob(t *testing.T) {
	const started = "startTime: '2026-01-01T00:00:00Z'"
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		failing, passing := s.manifest("Job", ""), s.manifest("Job", "")
		gated := annotated(s.configMap(), "readiness-group", "1")
		a.applySet(s.set(failing, gated))
		s.patch(failing, "controller", "status: {active: 1, "+started+"}", "status")
		require.Equal(t, words("unchanged waiting", "blocked"), setOutcomes(a.applySet(s.set(failing, gated)).Members))

		s.patch(failing, "controller", `status: {active: 0, failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, "status")
		result := a.applySet(s.set(failing, gated))
		require.Equal(t, words("unchanged failed", "blocked"), setOutcomes(result.Members))
		require.Equal(t, "Failed", result.Condition("Ready").Reason)
		require.Contains(t, result.Message, "BackoffLimitExceeded")

		a.applySet(s.set(passing, gated))
		s.requireAbsent(gated)
		s.patch(passing, "controller", `status: {succeeded: 1, `+started+`, completionTime: '2026-01-01T00:01:00Z',
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`, "status")
		a.finishSet(s.set(passing, gated))
		s.requireAbsent(failing)
	})
}

func TestSetDoesNotWaitForPendingClaimOrBudget(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *applier) {
		claim := s.claim()
		a.finishSet(s.set(claim, s.manifest("PodDisruptionBudget", "")))
		s.wants(claim, "status: {phase: Pending}")
	})
}

func TestSetWaitsForCustomResourceThatDeclaresAStatus(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		crd := s.newCRD(widgetSpec + ", " + widgetStatus)
		widget, plain := crd.instance(), s.manifest("Scaler", "")
		set := s.set(widget, alwaysReady(crd.instance()), plain, crd.Unstructured)
		var result reconcile.SetResult
		require.Eventually(t, func() bool {
			result = a.applySet(set)
			return result.Members[0].Action != "" && result.Members[1].Action != ""
		}, patience, tick)
		require.Equal(t, reconcile.StateWaiting, result.Members[0].State)
		require.Contains(t, result.Message, `readiness: "true"`)
		require.Equal(t, reconcile.StateReady, result.Members[1].State)
		require.Equal(t, reconcile.StateReady, result.Members[2].State)

		s.patch(widget, "controller", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, "status")
		a.finishSet(set)
		result = a.applySet(s.set(with(widget, int64(2), "spec", "size"), crd.Unstructured))
		require.Equal(t, words("updated waiting", "unchanged ready"), setOutcomes(result.Members))
	})
}

func TestSetJudgesByReadinessExpressions(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
		cache := s.cacheOf()
		a, config := s.applier(cache.options()), annotated(s.configMap(), "readiness", "self.data.first == 'yes'")
		both := annotated(config, "readiness-second", "self.data.second == 'yes'")
		require.False(t, a.applySet(s.set(both)).Done)
		s.patch(config, "other", "data: {first: 'yes'}")
		cache.catchUp()
		require.Contains(t, a.applySet(s.set(both)).Message, "readiness-second")

		// A verdict is not carried over to other expressions, or to another parent.
		a.finishSet(s.set(config))
		byParent := annotated(config, "readiness", "parent.spec.budget == 1")
		a.finishSet(s.set(byParent))
		s.parent = s.patch(s.parent, "user", "spec: {budget: 2}")
		require.False(t, a.applySet(s.set(byParent)).Done)
		require.NotContains(t, s.get(config).GetAnnotations(), "eno.azure.io/readiness")
	})
}

func TestSetUpgradesCRDAndUsesItsNewField(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, how strategy) {
		s, a := newSetSite(c), c.applier(how.options(reconcile.Options{}))
		before := s.newCRD("spec: {type: object, properties: {color: {type: string}}}")
		after, widget := s.crdIn(before.group(), widgetSpec), how.mark(before.instance())
		a.settleSet(s.set(before.Unstructured, widget))

		upgraded := s.set(after.Unstructured, with(widget, int64(3), "spec", "size"))
		require.Equal(t, reconcile.Updated, a.applySet(upgraded, reconcile.WithDryRun()).Members[1].Action)
		untilSetIsDone(t, func() reconcile.SetResult {
			// The server may use the old schema for a moment.
			result, err := a.ApplySet(t.Context(), upgraded)
			require.False(t, reconcile.IsTerminal(err), err)
			return result
		})
		s.wants(widget, "spec: {size: 3}")
	})
}

func TestSetFailsUnknownKindAtItsTurn(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		crd := s.newCRD("")
		config, sibling, widget := s.configMap(), s.manifest("Scaler", ""), crd.instance()
		result := a.refusesSet(s.set(widget, config, sibling), words(widget.GetName(), "install its CRD"))
		require.False(t, reconcile.IsTerminal(result.err))
		require.Equal(t, words("failed", "created ready", "created ready"), setOutcomes(result.Members))

		crd.installed()
		a.finishSet(s.set(widget, config, sibling))
		s.requireListed(widget, config, sibling)
	})
}

func TestSetCondition(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		s.editParent()
		want := metav1.Condition{Type: "Available", Status: metav1.ConditionTrue, Reason: "Ready", ObservedGeneration: 2}
		require.Equal(t, want, a.applySet(s.set(s.configMap())).Condition("Available"))

		many := s.set()
		for range 20 {
			many.Add(s.manifest("Deployment", ""))
		}
		result := a.applySet(many)
		want.Status, want.Reason, want.Message = metav1.ConditionFalse, "Progressing", result.Message
		require.Equal(t, want, result.Condition("Available"))
		require.Equal(t, want, a.applySet(many).Condition("Available"))
		require.Contains(t, want.Message, "and 17 more")
		require.Regexp(t, `^Deployment \S+ created \(ssa\), waiting: its controller`, result.Members[0].String())

		a.answerWith(http.StatusForbidden, http.MethodGet, "kconverge-")
		result = a.refusesSet(many, words("inventory")).SetResult
		require.Contains(t, result.Condition("Available").Message, "inventory")
		require.Len(t, result.Members, 20)
	})
}

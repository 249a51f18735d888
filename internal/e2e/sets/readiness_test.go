package sets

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

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

const (
	widgetStatus = `status: {type: object, properties: {observedGeneration: {type: integer}, conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}`
	widgetSpec   = `spec: {type: object, properties: {size: {type: integer}}}`
)

func TestSetAppliesInStages(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		namespace, crd := s.namespace(), s.newCRD("").installed()
		inOrder := []*unstructured.Unstructured{
			namespace, s.Manifest("ServiceAccount", ""), movedTo(namespace, s.configMap()), s.Manifest("Deployment", ""),
			s.Manifest("ValidatingWebhookConfiguration", ""), crd.instance(),
		}
		reversed := slices.Clone(inOrder)
		slices.Reverse(reversed)
		writes := a.RecordWrites()
		result := a.MustApplySet(s.set(append(reversed, crd.Unstructured)...))

		want := e2e.Words("POST inventory")
		for i, u := range inOrder {
			want = append(want, "APPLY "+u.GetName())
			require.Equal(t, reversed[i].GetName(), result.Members[i].Ref.Name)
		}
		require.Equal(t, want, slices.DeleteFunc(writes(), func(write string) bool { return strings.HasSuffix(write, crd.GetName()) }))
	})
}

func TestSetCreatesItsOwnNamespaceFirst(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		home := s.namespace()
		config, writes := movedTo(home, s.configMap()), a.RecordWrites()
		set := allowingDelete(setWith(reconcile.Set{Name: "addon", Namespace: home.GetName()}, config, home), home)
		require.Equal(t, e2e.Words("created ready", "created ready"), setOutcomes(a.FinishSet(set).Members))
		require.Equal(t, e2e.Words("APPLY "+home.GetName(), "POST inventory", "APPLY "+config.GetName()), writes())

		require.True(t, a.MustDeleteSet(set).Done)
		s.requireReleased(home)
	})
}

func TestSetWritesAStageConcurrentlyWithinABound(t *testing.T) {
	const members, bound = 40, 16
	s := newSetSite(e2e.OnFake(t))
	set, observed := s.set(), 0
	for range members {
		set.Add(s.Manifest("Secret", ""))
	}
	var observing, underWay atomic.Int32
	a := s.Applier(reconcile.Options{Observe: func(context.Context, reconcile.Result, error) {
		assert.EqualValues(t, 1, observing.Add(1))
		observed++
		observing.Add(-1)
	}})
	full := make(chan struct{})
	markFull := sync.OnceFunc(func() { close(full) })
	a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if e2e.VerbOf(r) == "APPLY" {
			n := underWay.Add(1)
			defer underWay.Add(-1)
			if assert.LessOrEqual(t, int(n), bound); n == bound {
				markFull()
			}
			select {
			case <-full:
			case <-time.After(e2e.Patience):
				t.Error("the writes are not concurrent")
				markFull()
			}
		}
		return server.RoundTrip(r)
	}
	a.FinishSet(set)
	require.Equal(t, members, observed)
}

func TestSetDistrustsOldReadyStatus(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		web, next := s.Manifest("Deployment", ""), e2e.Annotated(s.configMap(), "readiness-group", "1")
		cache := s.cacheOf(web)
		a := s.Applier(cache.options())
		a.MustApplySet(s.set(web))
		s.rollOut(web)
		cache.catchUp()
		a.FinishSet(s.set(web))

		// The cache goes on showing the finished rollout, also to a new process.
		set := s.set(s.Edit(web, "container: {image: web:2}"), next)
		require.Equal(t, e2e.Words("updated waiting", "blocked"), setOutcomes(a.MustApplySet(set).Members))
		require.Equal(t, e2e.Words("unchanged waiting", "blocked"), setOutcomes(a.MustApplySet(set).Members))
		require.Equal(t, e2e.Words("unchanged waiting", "blocked"), setOutcomes(s.Applier(cache.options()).MustApplySet(set).Members))
		s.requireAbsent(next)

		s.rollOut(web)
		cache.catchUp()
		a.FinishSet(set)
	})
}

func TestSetWaitsForJob(t *testing.T) {
	const started = "startTime: '2026-01-01T00:00:00Z'"
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		failing, passing := s.Manifest("Job", ""), s.Manifest("Job", "")
		gated := e2e.Annotated(s.configMap(), "readiness-group", "1")
		a.MustApplySet(s.set(failing, gated))
		s.Patch(failing, "controller", "status: {active: 1, "+started+"}", "status")
		require.Equal(t, e2e.Words("unchanged waiting", "blocked"), setOutcomes(a.MustApplySet(s.set(failing, gated)).Members))

		s.Patch(failing, "controller", `status: {active: 0, failed: 1, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, "status")
		result := a.MustApplySet(s.set(failing, gated))
		require.Equal(t, e2e.Words("unchanged failed", "blocked"), setOutcomes(result.Members))
		require.Equal(t, "Failed", result.Condition("Ready").Reason)
		require.Contains(t, result.Message, "BackoffLimitExceeded")

		a.MustApplySet(s.set(passing, gated))
		s.requireAbsent(gated)
		s.Patch(passing, "controller", `status: {succeeded: 1, `+started+`, completionTime: '2026-01-01T00:01:00Z',
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`, "status")
		a.FinishSet(s.set(passing, gated))
		s.requireAbsent(failing)
	})
}

func TestSetDoesNotWaitForPendingClaimOrBudget(t *testing.T) {
	onSetSites(t, func(_ *testing.T, s *setSite, a *e2e.Applier) {
		claim := s.claim()
		a.FinishSet(s.set(claim, s.Manifest("PodDisruptionBudget", "")))
		s.Wants(claim, "status: {phase: Pending}")
	})
}

func TestSetWaitsForCustomResourceThatDeclaresAStatus(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD(widgetSpec + ", " + widgetStatus)
		widget, plain := crd.instance(), s.Manifest("Scaler", "")
		set := s.set(widget, alwaysReady(crd.instance()), plain, crd.Unstructured)
		var result reconcile.SetResult
		require.Eventually(t, func() bool {
			result = a.MustApplySet(set)
			return result.Members[0].Action != "" && result.Members[1].Action != ""
		}, e2e.Patience, e2e.Tick)
		require.Equal(t, reconcile.StateWaiting, result.Members[0].State)
		require.Contains(t, result.Message, `readiness: "true"`)
		require.Equal(t, reconcile.StateReady, result.Members[1].State)
		require.Equal(t, reconcile.StateReady, result.Members[2].State)

		s.Patch(widget, "controller", `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`, "status")
		a.FinishSet(set)
		result = a.MustApplySet(s.set(e2e.With(widget, int64(2), "spec", "size"), crd.Unstructured))
		require.Equal(t, e2e.Words("updated waiting", "unchanged ready"), setOutcomes(result.Members))
	})
}

func TestSetJudgesByReadinessExpressions(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		cache := s.cacheOf()
		a, config := s.Applier(cache.options()), e2e.Annotated(s.configMap(), "readiness", "self.data.first == 'yes'")
		both := e2e.Annotated(config, "readiness-second", "self.data.second == 'yes'")
		require.False(t, a.MustApplySet(s.set(both)).Done)
		s.Patch(config, "other", "data: {first: 'yes'}")
		cache.catchUp()
		require.Contains(t, a.MustApplySet(s.set(both)).Message, "readiness-second")

		// A verdict is not carried over to other expressions, or to another parent.
		a.FinishSet(s.set(config))
		byParent := e2e.Annotated(config, "readiness", "parent.spec.budget == 1")
		a.FinishSet(s.set(byParent))
		s.parent = s.Patch(s.parent, "user", "spec: {budget: 2}")
		require.False(t, a.MustApplySet(s.set(byParent)).Done)
		require.NotContains(t, s.Get(config).GetAnnotations(), "eno.azure.io/readiness")
	})
}

func TestSetUpgradesCRDAndUsesItsNewField(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, how e2e.Strategy) {
		s, a := newSetSite(c), c.Applier(how.Options(reconcile.Options{}))
		before := s.newCRD("spec: {type: object, properties: {color: {type: string}}}")
		after, widget := s.crdIn(before.group(), widgetSpec), how.Mark(before.instance())
		a.SettleSet(s.set(before.Unstructured, widget))

		upgraded := s.set(after.Unstructured, e2e.With(widget, int64(3), "spec", "size"))
		require.Equal(t, reconcile.Updated, a.MustApplySet(upgraded, reconcile.WithDryRun()).Members[1].Action)
		e2e.UntilSetIsDone(t, func() reconcile.SetResult {
			// The server may use the old schema for a moment.
			result, err := a.ApplySet(t.Context(), upgraded)
			require.False(t, reconcile.IsTerminal(err), err)
			return result
		})
		s.Wants(widget, "spec: {size: 3}")
	})
}

func TestSetFailsUnknownKindAtItsTurn(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD("")
		config, sibling, widget := s.configMap(), s.Manifest("Scaler", ""), crd.instance()
		result := a.RefusesSet(s.set(widget, config, sibling), e2e.Words(widget.GetName(), "install its CRD"))
		require.False(t, reconcile.IsTerminal(result.Err))
		require.Equal(t, e2e.Words("failed", "created ready", "created ready"), setOutcomes(result.Members))

		crd.installed()
		a.FinishSet(s.set(widget, config, sibling))
		s.requireListed(widget, config, sibling)
	})
}

func TestSetCondition(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		s.editParent()
		want := metav1.Condition{Type: "Available", Status: metav1.ConditionTrue, Reason: "Ready", ObservedGeneration: 2}
		require.Equal(t, want, a.MustApplySet(s.set(s.configMap())).Condition("Available"))

		many := s.set()
		for range 20 {
			many.Add(s.Manifest("Deployment", ""))
		}
		result := a.MustApplySet(many)
		want.Status, want.Reason, want.Message = metav1.ConditionFalse, "Progressing", result.Message
		require.Equal(t, want, result.Condition("Available"))
		require.Equal(t, want, a.MustApplySet(many).Condition("Available"))
		require.Contains(t, want.Message, "and 17 more")
		require.Regexp(t, `^Deployment \S+ created \(ssa\), waiting: its controller`, result.Members[0].String())

		a.AnswerWith(http.StatusForbidden, http.MethodGet, "kconverge-")
		result = a.RefusesSet(many, e2e.Words("inventory")).SetResult
		require.Contains(t, result.Condition("Available").Message, "inventory")
		require.Len(t, result.Members, 20)
	})
}

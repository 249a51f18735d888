package sets

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// This file tests when a former member goes. set_guards_test.go tests when it must not.

func TestSetKeepsRenamedConfigMapDuringStuckRollout(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		before, after, web := s.configMap(), s.configMap(), s.Manifest("Deployment", "")
		mounting := func(config *unstructured.Unstructured) reconcile.Set {
			return s.set(config, s.Edit(web, "container: {envFrom: [{configMapRef: {name: "+config.GetName()+"}}]}"))
		}
		a.MustApplySet(mounting(before))
		s.rollOut(web)
		a.FinishSet(mounting(before))

		for range 2 {
			result := a.MustApplySet(mounting(after))
			require.False(t, result.Done)
			require.Equal(t, e2e.Words("blocked"), setOutcomes(result.Removed))
		}
		s.Patch(web, "controller", `status: {observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, "status")
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneWhenApplied} {
			require.Equal(t, "Failed", a.MustApplySet(pruning(policy, mounting(after))).Condition("Ready").Reason)
		}
		s.requireMarked(before)
		s.requireListed(before, after, web)

		s.rollOut(web)
		a.FinishSet(mounting(after))
		s.requireAbsent(before)
	})
}

func TestSetPruneWhenApplied(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, web := s.configMap(), s.Manifest("Deployment", "")
		a.FinishSet(s.set(old))
		a.MustApplySet(pruning(reconcile.PruneWhenApplied, s.set(web, e2e.Annotated(s.configMap(), "readiness-group", "1"))))
		s.requireMarked(old)

		require.False(t, a.MustApplySet(pruning(reconcile.PruneWhenApplied, s.set(web))).Done)
		s.requireAbsent(old)
	})
}

func TestSetPruneFirst(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, held := s.Manifest("Service", "spec: {ports: [{port: 80}]}"), s.configMap()
		a.FinishSet(s.set(old, held))
		s.hold(held)
		successor := s.Manifest("Service", "spec: {ports: [{port: 80}]}")
		successor = e2e.With(successor, s.Get(old).Object["spec"].(e2e.Object)["clusterIP"], "spec", "clusterIP")

		a.RefusesSet(s.set(successor), e2e.Words("already allocated"))
		s.requireMarked(old, held)

		result := a.MustApplySet(pruning(reconcile.PruneFirst, s.set(successor)))
		require.Equal(t, e2e.Words("created ready"), setOutcomes(result.Members))
		require.Equal(t, e2e.Words("deleted deleting", "deleted gone"), setOutcomes(result.Removed))
		require.False(t, result.Done)
		s.requireListed(successor, held)
	})
}

func TestSetPruneNever(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, kept := s.configMap(), s.configMap()
		a.FinishSet(s.set(old, kept))
		a.FinishSet(pruning(reconcile.PruneNever, s.set(kept)))
		s.requireMarked(old)
		s.requireListed(old, kept)

		require.True(t, a.MustDeleteSet(pruning(reconcile.PruneNever, s.set())).Done)
		s.requireAbsent(old, kept)
	})
}

func TestSetRefusesEmptyRender(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		a.FinishSet(s.set())
		config := s.configMap()
		a.FinishSet(s.set(config))
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneFirst} {
			err := a.RefusesSet(pruning(policy, s.set()), e2e.Words(s.parent.GetName(), "empty", "AllowEmpty")).Err
			require.True(t, reconcile.IsTerminal(err))
		}
		s.requireMarked(config)

		a.FinishSet(reconcile.Set{Parent: s.parent, AllowEmpty: true})
		s.requireAbsent(config)
		s.requireListed()
	})
}

func TestSetRefusedApplyHoldsBackLaterGroupsAndPruning(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, refused, sibling, later := s.configMap(), s.configMap(), s.configMap(), s.Manifest("Scaler", "")
		a.FinishSet(s.set(old))
		a.AnswerWith(http.StatusForbidden, http.MethodPatch, "/configmaps/"+refused.GetName())
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneWhenApplied} {
			result := a.RefusesSet(pruning(policy, s.set(refused, sibling, later)), e2e.Words(refused.GetName()))
			require.False(t, reconcile.IsTerminal(result.Err))
			require.ErrorIs(t, result.Err, result.Members[0].Err)
			require.Equal(t, reconcile.StateFailed, result.Members[0].State)
			require.Equal(t, reconcile.StateReady, result.Members[1].State)
			require.Equal(t, reconcile.StateBlocked, result.Members[2].State)
		}
		s.requireMarked(old, sibling)
		s.requireAbsent(later)

		a.Around = nil
		a.FinishSet(s.set(refused, sibling, later))
		s.requireAbsent(old)
	})
}

func TestSetTakesNoRefusalForGone(t *testing.T) {
	refusals := map[string]struct {
		code   int
		method string
	}{
		"forbidden read": {http.StatusForbidden, http.MethodGet}, "forbidden delete": {http.StatusForbidden, http.MethodDelete},
		"unavailable read": {http.StatusServiceUnavailable, http.MethodGet}, "unavailable delete": {http.StatusServiceUnavailable, http.MethodDelete},
		"unsupported delete": {http.StatusMethodNotAllowed, http.MethodDelete}, "a proxy's 404": {http.StatusNotFound, http.MethodGet},
	}
	for name, refusal := range refusals {
		t.Run(name, func(t *testing.T) {
			onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
				kept, old, later := s.configMap(), s.Manifest("Secret", ""), s.Manifest("ServiceAccount", "")
				a.FinishSet(s.heldSet(kept, old, later))
				a.AnswerWith(refusal.code, refusal.method, "/secrets")
				result := a.RefusesSet(s.heldSet(kept), e2e.Words(old.GetName()))
				require.Equal(t, e2e.Words("failed", "blocked"), setOutcomes(result.Removed))
				s.requireListed(kept, old, later)

				s.deleteParent(metav1.DeletePropagationBackground)
				a.RefusesSet(s.heldSet(kept), e2e.Words(old.GetName()))
				s.requireListed(old, later)
				require.NotNil(t, s.Get(s.parent))

				a.Around = nil
				a.FinishSet(s.heldSet(kept))
				s.requireAbsent(old, later, s.parent)
			})
		})
	}
}

func TestSetMemberChangesAPIVersion(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD("").installed()
		kept, v1 := s.configMap(), crd.instance()
		v2 := e2e.With(v1, crd.group()+"/v2", "apiVersion")
		a.FinishSet(s.set(kept, v1))
		uid := s.Get(v1).GetUID()

		require.Empty(t, a.FinishSet(pruning(reconcile.PruneFirst, s.set(kept, v2))).Removed)
		for _, unserved := range []*unstructured.Unstructured{v1, e2e.With(v1, "", "metadata", "namespace")} {
			a.RefusesSet(pruning(reconcile.PruneFirst, s.set(kept, e2e.With(unserved, crd.group()+"/v3", "apiVersion"))), e2e.Words("v3"))
		}
		require.Equal(t, uid, s.survivor(v1).GetUID())

		// The entry still names v1.
		crd.stopServingV1()
		require.Equal(t, e2e.Words("deleted gone"), setOutcomes(a.FinishSet(s.set(kept)).Removed))
		s.requireAbsent(v2)
	})
}

func TestSetMemberChangesAPIGroup(t *testing.T) {
	for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneFirst} {
		s := newSetSite(e2e.OnReal(t))
		a := s.Applier(reconcile.Options{})
		// Both groups serve the same Events.
		event := func(text string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: e2e.Parse(t, "{kind: Event, metadata: {name: event, namespace: "+s.Namespace+"}, "+text+
				", eventTime: '2026-01-01T00:00:00.000000Z', action: Test, reason: Test, type: Normal, reportingInstance: test}")}
		}
		about := "{kind: Pod, name: web, namespace: " + s.Namespace + "}"
		core := event("apiVersion: v1, reportingComponent: test, involvedObject: " + about)
		moved := event("apiVersion: events.k8s.io/v1, reportingController: test, regarding: " + about)
		a.FinishSet(s.set(core))
		uid := s.Get(core).GetUID()
		a.FinishSet(pruning(policy, s.set(moved)))
		require.Equal(t, uid, s.survivor(core).GetUID())
		s.requireListed(moved)

		// Two CRDs serve different objects, whatever their names.
		first := s.newCRD("").installed().instance()
		second := e2e.With(s.newCRD("").installed().instance(), first.GetName(), "metadata", "name")
		a.FinishSet(s.set(first))
		a.FinishSet(pruning(policy, s.set(second)))
		s.requireAbsent(core, first)
		s.requireMarked(second)
	}
}

func TestSetForgetsMemberWhoseCRDIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD("").installed()
		a.FinishSet(s.heldSet(crd.instance()))
		crd.uninstall()
		s.deleteParent(metav1.DeletePropagationBackground)
		require.Equal(t, e2e.Words("unchanged gone"), setOutcomes(a.FinishSet(s.heldSet()).Removed))
		s.requireAbsent(s.parent)
	})
}

func TestSetMemberIsWantedAgainWhileItTerminates(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, config := s.configMap(), s.configMap()
		a.FinishSet(s.set(kept, config))
		s.hold(config)
		result := a.MustApplySet(s.set(kept))
		require.Equal(t, e2e.Words("deleted deleting"), setOutcomes(result.Removed))
		require.Contains(t, result.Message, "other.example/hold")
		require.Equal(t, result.Message, a.MustApplySet(s.set(kept)).Message)

		result = a.MustApplySet(s.set(kept, config))
		require.Equal(t, e2e.Words("unchanged ready", "skipped waiting"), setOutcomes(result.Members))
		require.Equal(t, e2e.Words("other.example/hold"), s.Get(config).GetFinalizers())
		s.requireListed(kept, config)

		s.letGo(config)
		require.Equal(t, e2e.Words("unchanged ready", "created ready"), setOutcomes(a.FinishSet(s.set(kept, config)).Members))
	})
}

func TestSetDeletesByGroupAndInReverseStages(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		account, config, web := s.Manifest("ServiceAccount", ""), s.configMap(), alwaysReady(s.Manifest("Deployment", ""))
		appliedLast, deletedLast := e2e.Annotated(s.configMap(), "readiness-group", "5"), e2e.Annotated(s.Manifest("Scaler", ""), "deletion-group", "101")
		a.FinishSet(s.heldSet(account, config, web, appliedLast, deletedLast))
		writes := a.RecordWrites()
		require.True(t, a.MustDeleteSet(s.heldSet()).Done)

		var want []string
		for _, name := range memberNames([]*unstructured.Unstructured{appliedLast, web, config, account, deletedLast}) {
			want = append(want, "DELETE "+name)
		}
		require.Equal(t, append(want, "PUT inventory", "PATCH inventory", "DELETE inventory", "PATCH "+s.parent.GetName()), writes())
		require.Empty(t, s.survivor(s.parent).GetFinalizers())
	})
}

func TestSetDeletesCustomResourceBeforeItsOperator(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD("")
		widget, operator, webhook := crd.instance(), alwaysReady(s.Manifest("Deployment", "")), s.Manifest("ValidatingWebhookConfiguration", "")
		a.SettleSet(s.heldSet(widget, operator, webhook, crd.Unstructured), s.owned())
		s.hold(widget)
		s.deleteParent(metav1.DeletePropagationBackground)

		for range 2 {
			result := a.MustApplySet(s.heldSet(), s.owned())
			require.Equal(t, "Deleting", result.Condition("Ready").Reason)
			require.Contains(t, result.Message, "other.example/hold")
			require.Positive(t, result.RequeueAfter)
		}
		require.Equal(t, e2e.Words("other.example/hold"), s.Get(widget).GetFinalizers())
		s.requireMarked(operator, webhook, crd.Unstructured)

		s.letGo(widget)
		a.FinishSet(s.heldSet(), s.owned())
		s.requireAbsent(operator, webhook, s.parent)
		s.requireReleased(crd.Unstructured)
	})
}

func TestSetDeletesInForeground(t *testing.T) {
	// Without a garbage collector, the finalizer that shows it stays.
	s := newSetSite(e2e.OnReal(t))
	a, config := s.Applier(reconcile.Options{}), e2e.Annotated(s.configMap(), "deletion-strategy", "foreground")
	a.FinishSet(s.set(config))
	require.Contains(t, a.MustDeleteSet(s.set()).Message, metav1.FinalizerDeleteDependents)
	s.requireListed(config)
}

func TestSetKeepsConfigMapThatAPausedMemberStillReads(t *testing.T) {
	s := newSetSite(e2e.OnReal(t))
	a, old, next, web := s.Applier(reconcile.Options{}), s.configMap(), s.configMap(), s.Manifest("Deployment", "")
	reading := func(name string) string { return "container: {envFrom: [{configMapRef: {name: " + name + "}}]}" }
	a.MustApplySet(s.set(old, s.Edit(web, reading(old.GetName()))))
	s.rollOut(web)
	paused := e2e.Annotated(s.Edit(web, reading(next.GetName())), "disable-reconciliation", "true")
	a.FinishSet(s.set(old, paused))
	require.Contains(t, a.MustApplySet(s.set(next, paused)).Message, "may still use a former member")
	s.survivor(old)
	a.FinishSet(pruning(reconcile.PruneWhenApplied, s.set(next, paused)))
	s.requireAbsent(old)
}

func TestSetWaitsForAPausedCronJob(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		old, nightly := s.configMap(), s.Manifest("CronJob", "")
		a.FinishSet(s.set(old, nightly))
		require.False(t, a.MustApplySet(s.set(e2e.Annotated(nightly, "disable-reconciliation", "true"))).Done)
		s.requireMarked(old)
	})
}

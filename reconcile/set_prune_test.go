package reconcile_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// This file tests when a former member goes. set_guards_test.go tests when it must not.

func TestSetKeepsRenamedConfigMapDuringStuckRollout(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		before, after, web := s.configMap(), s.configMap(), s.manifest("Deployment", "")
		mounting := func(config *unstructured.Unstructured) reconcile.Set {
			return s.set(config, s.edit(web, "container: {envFrom: [{configMapRef: {name: "+config.GetName()+"}}]}"))
		}
		a.applySet(mounting(before))
		s.rollOut(web)
		a.finishSet(mounting(before))

		for range 2 {
			result := a.applySet(mounting(after))
			require.False(t, result.Done)
			require.Equal(t, words("blocked"), setOutcomes(result.Removed))
		}
		s.patch(web, "controller", `status: {observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, "status")
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneWhenApplied} {
			require.Equal(t, "Failed", a.applySet(pruning(policy, mounting(after))).Condition("Ready").Reason)
		}
		s.requireMarked(before)
		s.requireListed(before, after, web)

		s.rollOut(web)
		a.finishSet(mounting(after))
		s.requireAbsent(before)
	})
}

func TestSetPruneWhenApplied(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, web := s.configMap(), s.manifest("Deployment", "")
		a.finishSet(s.set(old))
		a.applySet(pruning(reconcile.PruneWhenApplied, s.set(web, annotated(s.configMap(), "readiness-group", "1"))))
		s.requireMarked(old)

		require.False(t, a.applySet(pruning(reconcile.PruneWhenApplied, s.set(web))).Done)
		s.requireAbsent(old)
	})
}

func TestSetPruneFirst(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, held := s.manifest("Service", "spec: {ports: [{port: 80}]}"), s.configMap()
		a.finishSet(s.set(old, held))
		s.hold(held)
		successor := s.manifest("Service", "spec: {ports: [{port: 80}]}")
		successor = with(successor, s.get(old).Object["spec"].(object)["clusterIP"], "spec", "clusterIP")

		a.refusesSet(s.set(successor), words("already allocated"))
		s.requireMarked(old, held)

		result := a.applySet(pruning(reconcile.PruneFirst, s.set(successor)))
		require.Equal(t, words("created ready"), setOutcomes(result.Members))
		require.Equal(t, words("deleted deleting", "deleted gone"), setOutcomes(result.Removed))
		require.False(t, result.Done)
		s.requireListed(successor, held)
	})
}

func TestSetPruneNever(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, kept := s.configMap(), s.configMap()
		a.finishSet(s.set(old, kept))
		a.finishSet(pruning(reconcile.PruneNever, s.set(kept)))
		s.requireMarked(old)
		s.requireListed(old, kept)

		require.True(t, a.deleteSet(pruning(reconcile.PruneNever, s.set())).Done)
		s.requireAbsent(old, kept)
	})
}

func TestSetRefusesEmptyRender(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		a.finishSet(s.set())
		config := s.configMap()
		a.finishSet(s.set(config))
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneFirst} {
			err := a.refusesSet(pruning(policy, s.set()), words(s.parent.GetName(), "empty", "AllowEmpty")).err
			require.True(t, reconcile.IsTerminal(err))
		}
		s.requireMarked(config)

		a.finishSet(reconcile.Set{Parent: s.parent, AllowEmpty: true})
		s.requireAbsent(config)
		s.requireListed()
	})
}

func TestSetRefusedApplyHoldsBackLaterGroupsAndPruning(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, refused, sibling, later := s.configMap(), s.configMap(), s.configMap(), s.manifest("Scaler", "")
		a.finishSet(s.set(old))
		a.answerWith(http.StatusForbidden, http.MethodPatch, "/configmaps/"+refused.GetName())
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneWhenApplied} {
			result := a.refusesSet(pruning(policy, s.set(refused, sibling, later)), words(refused.GetName()))
			require.False(t, reconcile.IsTerminal(result.err))
			require.ErrorIs(t, result.err, result.Members[0].Err)
			require.Equal(t, reconcile.StateFailed, result.Members[0].State)
			require.Equal(t, reconcile.StateReady, result.Members[1].State)
			require.Equal(t, reconcile.StateBlocked, result.Members[2].State)
		}
		s.requireMarked(old, sibling)
		s.requireAbsent(later)

		a.around = nil
		a.finishSet(s.set(refused, sibling, later))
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
			onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
				kept, old, later := s.configMap(), s.manifest("Secret", ""), s.manifest("ServiceAccount", "")
				a.finishSet(s.heldSet(kept, old, later))
				a.answerWith(refusal.code, refusal.method, "/secrets")
				result := a.refusesSet(s.heldSet(kept), words(old.GetName()))
				require.Equal(t, words("failed", "blocked"), setOutcomes(result.Removed))
				s.requireListed(kept, old, later)

				s.deleteParent(metav1.DeletePropagationBackground)
				a.refusesSet(s.heldSet(kept), words(old.GetName()))
				s.requireListed(old, later)
				require.NotNil(t, s.get(s.parent))

				a.around = nil
				a.finishSet(s.heldSet(kept))
				s.requireAbsent(old, later, s.parent)
			})
		})
	}
}

func TestSetMemberChangesAPIVersion(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		crd := s.newCRD("").installed()
		kept, v1 := s.configMap(), crd.instance()
		v2 := with(v1, crd.group()+"/v2", "apiVersion")
		a.finishSet(s.set(kept, v1))
		uid := s.get(v1).GetUID()

		require.Empty(t, a.finishSet(pruning(reconcile.PruneFirst, s.set(kept, v2))).Removed)
		for _, unserved := range []*unstructured.Unstructured{v1, with(v1, "", "metadata", "namespace")} {
			a.refusesSet(pruning(reconcile.PruneFirst, s.set(kept, with(unserved, crd.group()+"/v3", "apiVersion"))), words("v3"))
		}
		require.Equal(t, uid, s.survivor(v1).GetUID())

		// The entry still names v1.
		crd.stopServingV1()
		require.Equal(t, words("deleted gone"), setOutcomes(a.finishSet(s.set(kept)).Removed))
		s.requireAbsent(v2)
	})
}

func TestSetMemberChangesAPIGroup(t *testing.T) {
	for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneFirst} {
		s := newSetSite(onReal(t))
		a := s.applier(reconcile.Options{})
		// Both groups serve the same Events.
		event := func(text string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: parse(t, "{kind: Event, metadata: {name: event, namespace: "+s.ns+"}, "+text+
				", eventTime: '2026-01-01T00:00:00.000000Z', action: Test, reason: Test, type: Normal, reportingInstance: test}")}
		}
		about := "{kind: Pod, name: web, namespace: " + s.ns + "}"
		core := event("apiVersion: v1, reportingComponent: test, involvedObject: " + about)
		moved := event("apiVersion: events.k8s.io/v1, reportingController: test, regarding: " + about)
		a.finishSet(s.set(core))
		uid := s.get(core).GetUID()
		a.finishSet(pruning(policy, s.set(moved)))
		require.Equal(t, uid, s.survivor(core).GetUID())
		s.requireListed(moved)

		// Two CRDs serve different objects, whatever their names.
		first := s.newCRD("").installed().instance()
		second := with(s.newCRD("").installed().instance(), first.GetName(), "metadata", "name")
		a.finishSet(s.set(first))
		a.finishSet(pruning(policy, s.set(second)))
		s.requireAbsent(core, first)
		s.requireMarked(second)
	}
}

func TestSetForgetsMemberWhoseCRDIsGone(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		crd := s.newCRD("").installed()
		a.finishSet(s.heldSet(crd.instance()))
		crd.uninstall()
		s.deleteParent(metav1.DeletePropagationBackground)
		require.Equal(t, words("unchanged gone"), setOutcomes(a.finishSet(s.heldSet()).Removed))
		s.requireAbsent(s.parent)
	})
}

func TestSetMemberIsWantedAgainWhileItTerminates(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, config := s.configMap(), s.configMap()
		a.finishSet(s.set(kept, config))
		s.hold(config)
		result := a.applySet(s.set(kept))
		require.Equal(t, words("deleted deleting"), setOutcomes(result.Removed))
		require.Contains(t, result.Message, "other.example/hold")
		require.Equal(t, result.Message, a.applySet(s.set(kept)).Message)

		result = a.applySet(s.set(kept, config))
		require.Equal(t, words("unchanged ready", "skipped waiting"), setOutcomes(result.Members))
		require.Equal(t, words("other.example/hold"), s.get(config).GetFinalizers())
		s.requireListed(kept, config)

		s.letGo(config)
		require.Equal(t, words("unchanged ready", "created ready"), setOutcomes(a.finishSet(s.set(kept, config)).Members))
	})
}

func TestSetDeletesByGroupAndInReverseStages(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		account, config, web := s.manifest("ServiceAccount", ""), s.configMap(), alwaysReady(s.manifest("Deployment", ""))
		appliedLast, deletedLast := annotated(s.configMap(), "readiness-group", "5"), annotated(s.manifest("Scaler", ""), "deletion-group", "101")
		a.finishSet(s.heldSet(account, config, web, appliedLast, deletedLast))
		writes := a.recordWrites()
		require.True(t, a.deleteSet(s.heldSet()).Done)

		var want []string
		for _, name := range memberNames([]*unstructured.Unstructured{appliedLast, web, config, account, deletedLast}) {
			want = append(want, "DELETE "+name)
		}
		require.Equal(t, append(want, "PUT inventory", "PATCH inventory", "DELETE inventory", "PATCH "+s.parent.GetName()), writes())
		require.Empty(t, s.survivor(s.parent).GetFinalizers())
	})
}

func TestSetDeletesCustomResourceBeforeItsOperator(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		crd := s.newCRD("")
		widget, operator, webhook := crd.instance(), alwaysReady(s.manifest("Deployment", "")), s.manifest("ValidatingWebhookConfiguration", "")
		a.settleSet(s.heldSet(widget, operator, webhook, crd.Unstructured), s.owned())
		s.hold(widget)
		s.deleteParent(metav1.DeletePropagationBackground)

		for range 2 {
			result := a.applySet(s.heldSet(), s.owned())
			require.Equal(t, "Deleting", result.Condition("Ready").Reason)
			require.Contains(t, result.Message, "other.example/hold")
			require.Positive(t, result.RequeueAfter)
		}
		require.Equal(t, words("other.example/hold"), s.get(widget).GetFinalizers())
		s.requireMarked(operator, webhook, crd.Unstructured)

		s.letGo(widget)
		a.finishSet(s.heldSet(), s.owned())
		s.requireAbsent(operator, webhook, s.parent)
		s.requireReleased(crd.Unstructured)
	})
}

func TestSetDeletesInForeground(t *testing.T) {
	// Without a garbage collector, the finalizer that shows it stays.
	s := newSetSite(onReal(t))
	a, config := s.applier(reconcile.Options{}), annotated(s.configMap(), "deletion-strategy", "foreground")
	a.finishSet(s.set(config))
	require.Contains(t, a.deleteSet(s.set()).Message, metav1.FinalizerDeleteDependents)
	s.requireListed(config)
}

func TestSetKeepsConfigMapThatAPausedMemberStillReads(t *testing.T) {
	s := newSetSite(onReal(t))
	a, old, next, web := s.applier(reconcile.Options{}), s.configMap(), s.configMap(), s.manifest("Deployment", "")
	reading := func(name string) string { return "container: {envFrom: [{configMapRef: {name: " + name + "}}]}" }
	a.applySet(s.set(old, s.edit(web, reading(old.GetName()))))
	s.rollOut(web)
	paused := annotated(s.edit(web, reading(next.GetName())), "disable-reconciliation", "true")
	a.finishSet(s.set(old, paused))
	require.Contains(t, a.applySet(s.set(next, paused)).Message, "may still use a former member")
	s.survivor(old)
	a.finishSet(pruning(reconcile.PruneWhenApplied, s.set(next, paused)))
	s.requireAbsent(old)
}

func TestSetWaitsForAPausedCronJob(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		old, nightly := s.configMap(), s.manifest("CronJob", "")
		a.finishSet(s.set(old, nightly))
		require.False(t, a.applySet(s.set(annotated(nightly, "disable-reconciliation", "true"))).Done)
		s.requireMarked(old)
	})
}

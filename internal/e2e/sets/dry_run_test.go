package sets

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetDryRunOfInstall(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *e2e.Applier) {
		a := s.Applier(reconcile.Options{Observe: func(context.Context, reconcile.Result, error) { t.Error("a dry run was observed") }})
		home, crd := s.namespace(), s.newCRD("")
		set := setWith(reconcile.Set{Parent: s.parent, Namespace: home.GetName(), Finalizer: setFinalizer},
			movedTo(home, s.configMap()), crd.instance(), home, crd.Unstructured, s.Manifest("Job", ""), e2e.Annotated(s.configMap(), "readiness-group", "1"))
		for i, m := range a.MustApplySet(set, s.owned(), reconcile.WithDryRun()).Members {
			require.Equal(t, reconcile.Created, m.Action, m)
			if i < 2 {
				require.Contains(t, fmt.Sprint(m.Warnings), "unverified")
			} else {
				require.Empty(t, m.Warnings)
			}
		}

		invalid := s.Manifest("Deployment", "spec: {replicas: -1}")
		a.RefusesSet(setWith(set, invalid), e2e.Words(invalid.GetName(), "replicas"), reconcile.WithDryRun())
		a.RefusesSet(setWith(set, s.newCRD("").instance()), e2e.Words("install its CRD"), reconcile.WithDryRun())
		require.Empty(t, a.Writes())
	})
}

func TestSetDryRunSaysWhatWouldGo(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd, namespace, held, web := s.newCRD(""), s.namespace(), s.Manifest("Scaler", ""), s.Manifest("Deployment", "")
		empty := allowingDelete(s.heldSet(), namespace, crd.Unstructured)
		a.SettleSet(setWith(empty, crd.instance(), held, movedTo(namespace, s.configMap()), s.claim(), namespace, crd.Unstructured), s.owned())
		s.hold(held)
		want := e2e.Words("deleted gone", "deleted deleting", "deleted gone", "updated released", "deleted gone", "deleted gone")

		a.Requests()
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneWhenApplied, reconcile.PruneFirst} {
			require.Equal(t, want, setOutcomes(a.MustApplySet(pruning(policy, setWith(empty, web)), s.owned(), reconcile.WithDryRun()).Removed))
		}
		require.Empty(t, a.MustApplySet(pruning(reconcile.PruneNever, setWith(empty, web)), reconcile.WithDryRun()).Removed)
		require.Equal(t, want, setOutcomes(a.MustDeleteSet(empty, s.owned(), reconcile.WithDryRun()).Removed))
		require.Empty(t, a.Writes())

		// Nothing of the dry runs is remembered.
		a.MustApplySet(setWith(empty, web), s.owned())
		require.Contains(t, s.listed(), web.GetName())
		require.Len(t, s.listed(), len(want)+1)
	})
}

func TestSetDryRunOfTakingOver(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		kept, old := s.configMap(), s.configMap()
		s.Applier(reconcile.Options{FieldManager: "earlier"}).FinishSet(s.heldSet(kept, old))
		result := a.MustApplySet(s.heldSet(kept), reconcile.WithAdopt("earlier"), reconcile.WithDryRun())
		require.Equal(t, e2e.Words("updated ready"), setOutcomes(result.Members))
		require.Equal(t, e2e.Words("deleted gone"), setOutcomes(result.Removed))
		require.Len(t, a.MustDeleteSet(s.heldSet(), reconcile.WithAdopt("earlier"), reconcile.WithDryRun()).Removed, 2)
		require.Empty(t, a.Writes())
	})
}

func TestSetDryRunOfAChangeOfOwner(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		member, owner := s.secret(), reconcile.WithOwner(s.Create(s.configMap(), "user"))
		a.FinishSet(s.set(member), s.owned())
		_, err := a.ApplySet(t.Context(), s.set(member), owner, reconcile.WithDryRun())
		a.FinishSet(s.set(member), owner)
		require.NoError(t, err)
	})
}

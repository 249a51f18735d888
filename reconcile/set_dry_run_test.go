package reconcile_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/reconcile"
)

func TestSetDryRunOfInstall(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, _ *applier) {
		a := s.applier(reconcile.Options{Observe: func(context.Context, reconcile.Result, error) { t.Error("a dry run was observed") }})
		home, crd := s.namespace(), s.newCRD("")
		set := setWith(reconcile.Set{Parent: s.parent, Namespace: home.GetName(), Finalizer: setFinalizer},
			movedTo(home, s.configMap()), crd.instance(), home, crd.Unstructured, s.manifest("Job", ""), annotated(s.configMap(), "readiness-group", "1"))
		for i, m := range a.applySet(set, s.owned(), reconcile.WithDryRun()).Members {
			require.Equal(t, reconcile.Created, m.Action, m)
			if i < 2 {
				require.Contains(t, fmt.Sprint(m.Warnings), "unverified")
			} else {
				require.Empty(t, m.Warnings)
			}
		}

		invalid := s.manifest("Deployment", "spec: {replicas: -1}")
		a.refusesSet(setWith(set, invalid), words(invalid.GetName(), "replicas"), reconcile.WithDryRun())
		a.refusesSet(setWith(set, s.newCRD("").instance()), words("install its CRD"), reconcile.WithDryRun())
		require.Empty(t, a.writes())
	})
}

func TestSetDryRunSaysWhatWouldGo(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		crd, namespace, held, web := s.newCRD(""), s.namespace(), s.manifest("Scaler", ""), s.manifest("Deployment", "")
		empty := allowingDelete(s.heldSet(), namespace, crd.Unstructured)
		a.settleSet(setWith(empty, crd.instance(), held, movedTo(namespace, s.configMap()), s.claim(), namespace, crd.Unstructured), s.owned())
		s.hold(held)
		want := words("deleted gone", "deleted deleting", "deleted gone", "updated released", "deleted gone", "deleted gone")

		a.requests()
		for _, policy := range []reconcile.PrunePolicy{reconcile.PruneWhenReady, reconcile.PruneWhenApplied, reconcile.PruneFirst} {
			require.Equal(t, want, setOutcomes(a.applySet(pruning(policy, setWith(empty, web)), s.owned(), reconcile.WithDryRun()).Removed))
		}
		require.Empty(t, a.applySet(pruning(reconcile.PruneNever, setWith(empty, web)), reconcile.WithDryRun()).Removed)
		require.Equal(t, want, setOutcomes(a.deleteSet(empty, s.owned(), reconcile.WithDryRun()).Removed))
		require.Empty(t, a.writes())

		// Nothing of the dry runs is remembered.
		a.applySet(setWith(empty, web), s.owned())
		require.Contains(t, s.listed(), web.GetName())
		require.Len(t, s.listed(), len(want)+1)
	})
}

func TestSetDryRunOfTakingOver(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		kept, old := s.configMap(), s.configMap()
		s.applier(reconcile.Options{FieldManager: "earlier"}).finishSet(s.heldSet(kept, old))
		result := a.applySet(s.heldSet(kept), reconcile.WithAdopt("earlier"), reconcile.WithDryRun())
		require.Equal(t, words("updated ready"), setOutcomes(result.Members))
		require.Equal(t, words("deleted gone"), setOutcomes(result.Removed))
		require.Len(t, a.deleteSet(s.heldSet(), reconcile.WithAdopt("earlier"), reconcile.WithDryRun()).Removed, 2)
		require.Empty(t, a.writes())
	})
}

func TestSetDryRunOfAChangeOfOwner(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		member, owner := s.secret(), reconcile.WithOwner(s.create(s.configMap(), "user"))
		a.finishSet(s.set(member), s.owned())
		_, err := a.ApplySet(t.Context(), s.set(member), owner, reconcile.WithDryRun())
		a.finishSet(s.set(member), owner)
		require.NoError(t, err)
	})
}

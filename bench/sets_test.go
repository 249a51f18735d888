package bench

import (
	"context"
	"math"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kconverge/kconverge/bench/internal/handtuned"
	"github.com/kconverge/kconverge/reconcile"
)

var (
	wholeSet       = &contender{name: "kconverge set", start: startSet(nil)}
	setWithCEL     = &contender{name: "kconverge set, CEL on each Deployment", start: startSet(celDirectives)}
	stagedFlux     = &contender{name: "Flux ApplyAllStaged with a cache", start: startStagedFlux, wantsUnstructured: true}
	ownedHandTuned = &contender{name: "hand-tuned CreateOrUpdate", start: startOwnedCreateOrUpdate}

	celDirectives = map[string]string{
		"replace-when": "has(self.spec.strategy.type) && self.spec.strategy.type == 'Recreate'",
		"readiness":    "self.status.availableReplicas >= 1",
	}

	atRest    = &phase{name: "at rest"}
	restarted = &phase{name: "after a restart", setUp: (*lane).restart}
)

var wholeSets = suite{
	contenders: []*contender{wholeSet, setWithCEL, stagedFlux, ownedHandTuned},
	phases:     []*phase{create, afterStatus, atRest, restarted},
	comparisons: []comparison{
		{atRest, wholeSet, ownedHandTuned},
		{afterStatus, setWithCEL, ownedHandTuned},
		{atRest, wholeSet, stagedFlux},
		{create, wholeSet, stagedFlux},
	},
	appsPerBatch: math.MaxInt,
}

// startSet gives every member an owner reference, and each Deployment an ignored path and the directives.
func startSet(directives map[string]string) func(testing.TB, manager.Manager) convergeAll {
	return func(tb testing.TB, mgr manager.Manager) convergeAll {
		applier := newApplier(tb, mgr, reconcile.Options{OmitObject: true})
		return func(ctx context.Context, owner client.Object, desired []client.Object) error {
			set := reconcile.Set{Parent: owner, Name: desired[0].GetName()}
			for _, obj := range desired {
				if _, isDeployment := obj.(*appsv1.Deployment); isDeployment {
					set.Add(obj, reconcile.WithIgnore("spec.replicas"), reconcile.WithDirectives(directives))
				} else {
					set.Add(obj)
				}
			}
			_, err := applier.ApplySet(ctx, set, reconcile.WithOwner(owner))
			return err
		}
	}
}

// fluxConcurrency is the same as a set's.
const fluxConcurrency = 16

func startStagedFlux(tb testing.TB, mgr manager.Manager) convergeAll {
	resources := newFlux(clientForFlux(tb, mgr))
	resources.SetConcurrency(fluxConcurrency)
	return func(ctx context.Context, _ client.Object, desired []client.Object) error {
		objects := make([]*unstructured.Unstructured, len(desired))
		for i, obj := range desired {
			objects[i] = obj.(*unstructured.Unstructured)
		}
		_, err := resources.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions())
		return err
	}
}

func startOwnedCreateOrUpdate(tb testing.TB, mgr manager.Manager) convergeAll {
	c := cachedClient(tb, mgr)
	return func(ctx context.Context, owner client.Object, desired []client.Object) error {
		for _, obj := range desired {
			if _, err := handtuned.CreateOrUpdate(ctx, c, owner, obj); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestRequestsPerSet(t *testing.T) {
	const apps, members = 2, 6
	r := wholeSets.runRound(startCluster(t), apps)
	for _, who := range []*contender{wholeSet, setWithCEL} {
		// It reads the parent, and the inventory that it then creates.
		assert.EqualValues(t, members+3, r[cell{who, create}].requests, who.name)
		for _, p := range wholeSets.phases[1:] {
			assert.Zero(t, r[cell{who, p}].requests, "%s, %s", who.name, p.name)
		}
	}
}

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/bench/internal/handtuned"
	"github.com/kconverge/kconverge/bench/internal/shop"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

const fieldManager = shop.FieldManager

// converge makes a live object match desired, which it may overwrite.
type converge func(ctx context.Context, desired client.Object) error

// convergeAll does that for several objects of one owner.
type convergeAll func(ctx context.Context, owner client.Object, desired []client.Object) error

// contender is one way to converge objects.
type contender struct {
	name string
	// start does what a controller does once per process.
	start func(tb testing.TB, mgr manager.Manager) convergeAll
	// wantsUnstructured has the input converted before the clock starts.
	wantsUnstructured bool
}

var (
	underSSA     = &contender{name: "kconverge, ssa", start: oneByOne(startKconverge(annotations.SSA, true))}
	withObject   = &contender{name: "kconverge, ssa, with Result.Object", start: oneByOne(startKconverge(annotations.SSA, false))}
	underMerge   = &contender{name: "kconverge, merge", start: oneByOne(startKconverge(annotations.Merge, true))}
	underReplace = &contender{name: "kconverge, replace", start: oneByOne(startKconverge(annotations.Replace, true))}
	bareSSA      = &contender{name: "bare SSA", start: oneByOne(startBareSSA)}
	jsonSSA      = &contender{name: "bare SSA, JSON reply", start: oneByOne(startJSONSSA)}
	flux         = &contender{name: "Flux ssa", start: oneByOne(startFlux), wantsUnstructured: true}
	cachedFlux   = &contender{name: "Flux ssa with a cache", start: oneByOne(startCachedFlux), wantsUnstructured: true}
	handTuned    = &contender{name: "hand-tuned CreateOrUpdate", start: oneByOne(startCreateOrUpdate)}
)

func oneByOne(start func(testing.TB, manager.Manager) converge) func(testing.TB, manager.Manager) convergeAll {
	return func(tb testing.TB, mgr manager.Manager) convergeAll {
		one := start(tb, mgr)
		return func(ctx context.Context, _ client.Object, desired []client.Object) error {
			for _, obj := range desired {
				if err := one(ctx, obj); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

func newApplier(tb testing.TB, mgr manager.Manager, opts reconcile.Options) *reconcile.Applier {
	opts.FieldManager = fieldManager
	for _, obj := range (shop.App{}).Objects() {
		opts.Cache.Kinds = append(opts.Cache.Kinds, obj)
	}
	applier, err := ctrlruntime.ForManager(mgr, opts)
	require.NoError(tb, err)
	return applier
}

func startKconverge(strategy annotations.Strategy, omitObject bool) func(testing.TB, manager.Manager) converge {
	return func(tb testing.TB, mgr manager.Manager) converge {
		applier := newApplier(tb, mgr, reconcile.Options{DisableSSA: strategy == annotations.Merge, OmitObject: omitObject})
		var perCall []reconcile.Option
		if strategy == annotations.Replace {
			perCall = append(perCall, reconcile.WithDirectives(map[string]string{annotations.KeyReplace: "true"}))
		}
		return func(ctx context.Context, desired client.Object) error {
			result, err := applier.Apply(ctx, desired, perCall...)
			if err == nil && result.Strategy != strategy {
				return fmt.Errorf("%s, but %s was to be measured", result, strategy)
			}
			return err
		}
	}
}

// startBareSSA sends the struct as it is and takes the reply in protobuf, which is the least that an apply can cost.
func startBareSSA(tb testing.TB, mgr manager.Manager) converge {
	return bareSSAOn(newClient(tb, mgr.GetConfig(), nil))
}

func bareSSAOn(c client.Client) converge {
	return func(ctx context.Context, desired client.Object) error {
		body, err := json.Marshal(desired)
		if err != nil {
			return err
		}
		return c.Patch(ctx, desired, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner(fieldManager), client.ForceOwnership)
	}
}

// startJSONSSA takes the reply in JSON, as any client must that serves custom resources alike.
func startJSONSSA(tb testing.TB, mgr manager.Manager) converge {
	cfg := rest.CopyConfig(mgr.GetConfig())
	cfg.ContentType = runtime.ContentTypeJSON
	return bareSSAOn(newClient(tb, cfg, nil))
}

func startFlux(tb testing.TB, mgr manager.Manager) converge {
	return fluxOn(newClient(tb, mgr.GetConfig(), nil))
}

func startCachedFlux(tb testing.TB, mgr manager.Manager) converge {
	return fluxOn(clientForFlux(tb, mgr))
}

func clientForFlux(tb testing.TB, mgr manager.Manager) client.Client {
	return newClient(tb, mgr.GetConfig(), &client.CacheOptions{Reader: mgr.GetCache(), Unstructured: true})
}

func newFlux(c client.Client) *ssa.ResourceManager {
	return ssa.NewResourceManager(c, nil, ssa.Owner{Field: fieldManager, Group: "example.com"})
}

func fluxOn(c client.Client) converge {
	resources := newFlux(c)
	return func(ctx context.Context, desired client.Object) error {
		_, err := resources.Apply(ctx, desired.(*unstructured.Unstructured), ssa.DefaultApplyOptions())
		return err
	}
}

func startCreateOrUpdate(tb testing.TB, mgr manager.Manager) converge {
	c := cachedClient(tb, mgr)
	return func(ctx context.Context, desired client.Object) error {
		_, err := handtuned.CreateOrUpdate(ctx, c, nil, desired)
		return err
	}
}

func cachedClient(tb testing.TB, mgr manager.Manager) client.Client {
	return newClient(tb, mgr.GetConfig(), &client.CacheOptions{Reader: mgr.GetCache()})
}

func newClient(tb testing.TB, cfg *rest.Config, cache *client.CacheOptions) client.Client {
	c, err := client.New(cfg, client.Options{Cache: cache})
	require.NoError(tb, err)
	return c
}

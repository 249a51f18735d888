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

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/reconcile"
)

const fieldManager = "shop-operator"

// converge makes a live object match desired, which it may overwrite.
type converge func(ctx context.Context, desired client.Object) error

// contender is one way to converge objects.
type contender struct {
	name string
	// start does what a controller does once per process.
	start func(tb testing.TB, cfg *rest.Config, cache client.Reader) converge
	// wantsUnstructured has the input converted before the clock starts.
	wantsUnstructured bool
}

var (
	underSSA     = &contender{name: "kconverge, ssa", start: startKconverge(annotations.SSA)}
	underMerge   = &contender{name: "kconverge, merge", start: startKconverge(annotations.Merge)}
	underReplace = &contender{name: "kconverge, replace", start: startKconverge(annotations.Replace)}
	bareSSA      = &contender{name: "bare SSA", start: startBareSSA}
	jsonSSA      = &contender{name: "bare SSA, JSON reply", start: startJSONSSA}
	flux         = &contender{name: "Flux ssa", start: startFlux, wantsUnstructured: true}
	cachedFlux   = &contender{name: "Flux ssa with a cache", start: startCachedFlux, wantsUnstructured: true}
	handTuned    = &contender{name: "hand-tuned CreateOrUpdate", start: startCreateOrUpdate}

	contenders = []*contender{underSSA, underMerge, underReplace, bareSSA, jsonSSA, flux, cachedFlux, handTuned}
)

func startKconverge(strategy annotations.Strategy) func(testing.TB, *rest.Config, client.Reader) converge {
	return func(tb testing.TB, cfg *rest.Config, cache client.Reader) converge {
		opts := reconcile.Options{FieldManager: fieldManager, DisableSSA: strategy == annotations.Merge}
		opts.Cache.Get = func(ctx context.Context, key types.NamespacedName, into reconcile.Object) error {
			return cache.Get(ctx, key, into)
		}
		for _, obj := range (app{}).objects() {
			opts.Cache.Kinds = append(opts.Cache.Kinds, obj)
		}
		applier, err := reconcile.NewForConfig(cfg, opts)
		require.NoError(tb, err)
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
func startBareSSA(tb testing.TB, cfg *rest.Config, _ client.Reader) converge {
	c := newClient(tb, cfg, nil)
	return func(ctx context.Context, desired client.Object) error {
		body, err := json.Marshal(desired)
		if err != nil {
			return err
		}
		return c.Patch(ctx, desired, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner(fieldManager), client.ForceOwnership)
	}
}

// startJSONSSA takes the reply in JSON, as any client must that serves custom resources alike.
func startJSONSSA(tb testing.TB, cfg *rest.Config, cache client.Reader) converge {
	cfg.ContentType = runtime.ContentTypeJSON
	return startBareSSA(tb, cfg, cache)
}

func startFlux(tb testing.TB, cfg *rest.Config, _ client.Reader) converge {
	return fluxOn(newClient(tb, cfg, nil))
}

func startCachedFlux(tb testing.TB, cfg *rest.Config, cache client.Reader) converge {
	return fluxOn(newClient(tb, cfg, &client.CacheOptions{Reader: cache, Unstructured: true}))
}

func fluxOn(c client.Client) converge {
	manager := ssa.NewResourceManager(c, nil, ssa.Owner{Field: fieldManager, Group: "example.com"})
	return func(ctx context.Context, desired client.Object) error {
		_, err := manager.Apply(ctx, desired.(*unstructured.Unstructured), ssa.DefaultApplyOptions())
		return err
	}
}

func newClient(tb testing.TB, cfg *rest.Config, cache *client.CacheOptions) client.Client {
	c, err := client.New(cfg, client.Options{Cache: cache})
	require.NoError(tb, err)
	return c
}

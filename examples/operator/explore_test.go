package main

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// exploredReconciler is the operator as newManager makes it, on a client that reads from a cache.
func exploredReconciler(c client.Client, cache client.Reader) (reconcile.Reconciler, error) {
	applier, err := ctrlruntime.ForClient(c, kreconcile.Options{
		FieldManager: operatorName,
		Cache: kreconcile.Cache{
			Kinds: append(ownedKinds(), &App{}),
			Get: func(ctx context.Context, key types.NamespacedName, into kreconcile.Object) error {
				return cache.Get(ctx, key, into)
			},
		},
	})
	return upgrader{&reconciler{client: c, applier: applier}}, err
}

func TestTheOperatorSurvivesEachFault(t *testing.T) {
	asUser := func(name string, do func(context.Context, client.Client) error) explore.Step {
		return explore.Step{Name: name, Do: func(ctx context.Context, user *rest.Config) error {
			c, err := client.New(user, client.Options{Scheme: scheme})
			if err != nil {
				return err
			}
			return do(ctx, c)
		}}
	}
	explore.Test(t, explore.Scenario{
		Cluster: kfake.Options{Scheme: scheme, Objects: append(installation(), sample()), AutoReady: true},
		Start: func(live, cached *rest.Config) (func(context.Context) error, error) {
			cache, err := client.New(cached, client.Options{Scheme: scheme})
			if err != nil {
				return nil, err
			}
			c, err := client.New(live, client.Options{Scheme: scheme, Mapper: cache.RESTMapper(), Cache: &client.CacheOptions{Reader: cache}})
			if err != nil {
				return nil, err
			}
			r, err := exploredReconciler(c, cache)
			request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(sample())}
			return func(ctx context.Context) error {
				_, err := r.Reconcile(ctx, request)
				return err
			}, err
		},
		// A plain run leaves out the upgrade, which takes most of the time.
		Steps: []explore.Step{
			asUser("upgrade and stop autoscaling", func(ctx context.Context, c client.Client) error {
				return c.Patch(ctx, sample(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"image":"nginx:1.28","port":81,"autoscaling":null}}`)))
			}),
			asUser("delete", func(ctx context.Context, c client.Client) error { return c.Delete(ctx, sample()) }),
		}[testsize.Of(1, 0):],
	})
}

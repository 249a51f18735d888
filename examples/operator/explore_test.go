package main

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// exploredReconciler is the operator as newManager makes it, on a client that reads from a cache.
func exploredReconciler(c client.Client, cache client.Reader) (reconcile.Reconciler, error) {
	controller := newController(options{})
	controller.Options.Cache = kreconcile.Cache{
		Kinds: []kreconcile.Object{&App{}, &corev1.ConfigMap{}},
		Get: func(ctx context.Context, key types.NamespacedName, into kreconcile.Object) error {
			return cache.Get(ctx, key, into)
		},
	}
	for _, member := range membersOf(sample()) {
		controller.Options.Cache.Kinds = append(controller.Options.Cache.Kinds, member)
	}
	return controller.Reconciler(c)
}

func TestTheOperatorSurvivesEachFault(t *testing.T) {
	testsize.SkipUnderRace(t)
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

package reconcile_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// A wrapper that builds its own NotFound errors answers as a fake client does. No guard may go off for that.

// applierWithOwnErrors returns an Applier that has already seen such an error.
func (c *cluster) applierWithOwnErrors() *applier {
	get := func(ctx context.Context, base client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
		err := base.Get(ctx, key, obj, opts...)
		if apierrors.IsNotFound(err) {
			return apierrors.NewNotFound(schema.GroupResource{Resource: "objects"}, key.Name)
		}
		return err
	}
	wrapped := *c
	wrapped.newApplier = func(cfg *rest.Config, opts reconcile.Options) (*reconcile.Applier, error) {
		base, err := client.NewWithWatch(cfg, client.Options{})
		require.NoError(c.t, err)
		return ctrlruntime.ForClient(interceptor.NewClient(base, interceptor.Funcs{Get: get}), opts)
	}
	a := wrapped.applier(reconcile.Options{})
	a.deletes(reconcile.Unchanged, c.manifest("ConfigMap", `{}`))
	return a
}

func TestAWrapperWithItsOwnErrorsFinishesARecreate(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		l := newLogin(c, s)
		l.interrupt()
		c.applierWithOwnErrors().must(reconcile.Created, l.version("bob", "third"), keepPassword)
		l.requirePassword("the-first")
		c.requireNoTrace(l.secret)
	})
}

func TestAWrapperWithItsOwnErrorsDoesNotChaseTheGeneration(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		widget := c.withoutStatusSubresource()
		a := c.applierWithOwnErrors()
		for _, action := range []reconcile.Action{reconcile.Updated, reconcile.Unchanged} {
			live := c.get(widget)
			a.reports(action, with(live, live.GetGeneration(), "status", "observedGeneration"))
		}
	})
}

func TestAWrapperWithItsOwnErrorsRefusesToDropHeadless(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		a, headless := c.applierWithOwnErrors(), c.manifest("Service", `spec: {clusterIP: None}`)
		a.must(reconcile.Created, headless)
		_ = a.refuses(c.edit(headless, `{}`), words("spec.clusterIP", "an update cannot remove it"))
	})
}

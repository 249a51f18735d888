package apply

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// A wrapper that builds its own NotFound errors answers as a fake client does. No guard may go off for that.

// applierWithOwnErrors returns an Applier that has already seen such an error.
func applierWithOwnErrors(c *e2e.Cluster) *e2e.Applier {
	get := func(ctx context.Context, base client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
		err := base.Get(ctx, key, obj, opts...)
		if apierrors.IsNotFound(err) {
			return apierrors.NewNotFound(schema.GroupResource{Resource: "objects"}, key.Name)
		}
		return err
	}
	wrapped := *c
	wrapped.NewApplier = func(cfg *rest.Config, opts reconcile.Options) (*reconcile.Applier, error) {
		base, err := client.NewWithWatch(cfg, client.Options{})
		require.NoError(c.T, err)
		return ctrlruntime.ForClient(interceptor.NewClient(base, interceptor.Funcs{Get: get}), opts)
	}
	a := wrapped.Applier(reconcile.Options{})
	a.Deletes(reconcile.Unchanged, c.Manifest("ConfigMap", `{}`))
	return a
}

func TestAWrapperWithItsOwnErrorsFinishesARecreate(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		l := newLogin(c, s)
		l.interrupt()
		applierWithOwnErrors(c).Must(reconcile.Created, l.version("bob", "third"), keepPassword)
		l.requirePassword("the-first")
		c.RequireNoTrace(l.secret)
	})
}

func TestAWrapperWithItsOwnErrorsDoesNotChaseTheGeneration(t *testing.T) {
	e2e.OnBoth(t, func(_ *testing.T, c *e2e.Cluster) {
		widget := c.WithoutStatusSubresource()
		a := applierWithOwnErrors(c)
		for _, action := range []reconcile.Action{reconcile.Updated, reconcile.Unchanged} {
			live := c.Get(widget)
			a.Reports(action, e2e.With(live, live.GetGeneration(), "status", "observedGeneration"))
		}
	})
}

func TestAWrapperWithItsOwnErrorsRefusesToDropHeadless(t *testing.T) {
	e2e.OnBoth(t, func(_ *testing.T, c *e2e.Cluster) {
		a, headless := applierWithOwnErrors(c), c.Manifest("Service", `spec: {clusterIP: None}`)
		a.Must(reconcile.Created, headless)
		_ = a.Refuses(c.Edit(headless, `{}`), e2e.Words("spec.clusterIP", "an update cannot remove it"))
	})
}

package fields

import (
	"testing"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestApplyStatusRestsWithANestedObservedGeneration(t *testing.T) {
	c := e2e.OnReal(t)
	a, widget := c.Applier(reconcile.Options{}), c.WithoutStatusSubresource()
	for _, action := range []reconcile.Action{reconcile.Updated, reconcile.Unchanged} {
		live := c.Get(widget)
		condition := e2e.Object{"type": "Ready", "status": "True", "observedGeneration": live.GetGeneration()}
		a.Reports(action, e2e.With(live, []any{condition}, "status", "database", "conditions"))
	}
}

func TestTwoManagersRestThoughEachMovesTheGeneration(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		shared := c.Applier(opts)
		for _, appliers := range []map[string]*e2e.Applier{{"one": shared, "two": shared}, {"one": c.Applier(opts), "two": c.Applier(opts)}} {
			widget := c.WithoutStatusSubresource()
			round := func(action reconcile.Action) {
				for _, name := range e2e.Words("one", "two") {
					live := c.Get(widget)
					appliers[name].Reports(action, e2e.With(live, live.GetGeneration(), "status", name, "observedGeneration"), reconcile.WithFieldManager(name))
				}
			}
			for range 2 {
				round(reconcile.Updated)
				round(reconcile.Unchanged)
				c.Patch(widget, "third", "status: {note: "+e2e.FreshName()+"}")
				round(reconcile.Unchanged)
				c.Patch(widget, "user", "spec: {edit: "+e2e.FreshName()+"}")
			}
		}
	})
}

func TestApplyStatusWritesAStatusThatIsNoMap(t *testing.T) {
	c := e2e.OnReal(t)
	a, widget := c.Applier(reconcile.Options{}), c.WithoutStatusSubresource()
	a.Reports(reconcile.Updated, e2e.With(widget, "Running", "status"))
}

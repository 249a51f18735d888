package reconcile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// withoutStatusSubresource creates an object of a new kind that has no schema and no /status.
func (c *cluster) withoutStatusSubresource() *unstructured.Unstructured {
	group := freshName() + ".example"
	crd := customKind(group, "v1")
	jsonval.Get(crd, "spec", "versions").([]any)[0].(object)["schema"] = parse(c.t, "openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}")
	c.install(crd)
	return c.create(c.widget(group+"/v1"), "user")
}

func TestApplyStatusRestsThoughItMovesTheGeneration(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		s, a := &setSite{cluster: c, parent: c.withoutStatusSubresource()}, c.applier(opts)
		config := s.configMap()
		report := func(action reconcile.Action) reconcile.Result {
			s.parent = s.get(s.parent)
			ready := a.finishSet(s.set(config)).Condition("Ready")
			condition := object{"type": ready.Type, "status": string(ready.Status), "observedGeneration": ready.ObservedGeneration}
			return a.reports(action, with(s.parent, object{"observedGeneration": ready.ObservedGeneration, "conditions": []any{condition}}, "status"))
		}
		for range 2 {
			report(reconcile.Updated)
			require.Contains(t, strings.Join(report(reconcile.Unchanged).Warnings, "\n"), "status subresource")
			s.patch(s.parent, "user", "spec: {edit: "+freshName()+"}")
		}
	})
}

func TestApplyStatusRestsWithANestedObservedGeneration(t *testing.T) {
	c := onReal(t)
	a, widget := c.applier(reconcile.Options{}), c.withoutStatusSubresource()
	for _, action := range []reconcile.Action{reconcile.Updated, reconcile.Unchanged} {
		live := c.get(widget)
		condition := object{"type": "Ready", "status": "True", "observedGeneration": live.GetGeneration()}
		a.reports(action, with(live, []any{condition}, "status", "database", "conditions"))
	}
}

func TestTwoManagersRestThoughEachMovesTheGeneration(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		shared := c.applier(opts)
		for _, appliers := range []map[string]*applier{{"one": shared, "two": shared}, {"one": c.applier(opts), "two": c.applier(opts)}} {
			widget := c.withoutStatusSubresource()
			round := func(action reconcile.Action) {
				for _, name := range words("one", "two") {
					live := c.get(widget)
					appliers[name].reports(action, with(live, live.GetGeneration(), "status", name, "observedGeneration"), reconcile.WithFieldManager(name))
				}
			}
			for range 2 {
				round(reconcile.Updated)
				round(reconcile.Unchanged)
				c.patch(widget, "third", "status: {note: "+freshName()+"}")
				round(reconcile.Unchanged)
				c.patch(widget, "user", "spec: {edit: "+freshName()+"}")
			}
		}
	})
}

func TestApplyStatusWritesAStatusThatIsNoMap(t *testing.T) {
	c := onReal(t)
	a, widget := c.applier(reconcile.Options{}), c.withoutStatusSubresource()
	a.reports(reconcile.Updated, with(widget, "Running", "status"))
}

package apply

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

const withDefaultedLists = `
type: object
properties:
  spec:
    type: object
    properties:
      size: {type: integer}
      allow: {type: array, x-kubernetes-list-type: set, items: {type: string}, default: [all]}
      rules:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [name]
        items: {type: object, required: [name], properties: {name: {type: string}}}`

func TestAnEmptyListThatIsDroppedGoes(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		sample := c.InstallKind(withDefaultedLists, "v1")
		apply := func(action reconcile.Action, spec string) {
			t.Helper()
			desired := s.Mark(e2e.With(sample, e2e.Parse(t, spec), "spec"))
			c.Applier(s.Options(reconcile.Options{})).Must(action, desired)
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, desired)
		}
		apply(reconcile.Created, `{size: 1, allow: [], rules: []}`)
		c.Wants(sample, `spec: {allow: [], rules: []}`)
		apply(reconcile.Updated, `{size: 1}`)
		c.Wants(sample, `spec: {allow: [all], rules: null}`)

		c.Delete(sample)
		apply(reconcile.Created, `{size: 1, allow: [a]}`)
		apply(reconcile.Updated, `{size: 1, allow: []}`)
		c.Wants(sample, `spec: {allow: []}`)
		apply(reconcile.Updated, `{size: 1}`)
		c.Wants(sample, `spec: {allow: [all]}`)
	})
}

func TestAnEmptyListKeepsTheItemsOfOthers(t *testing.T) {
	for name, connect := range map[string]func(*testing.T) *e2e.Cluster{"with managedFields": e2e.OnReal, "without": e2e.OnRealWithoutSSA} {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			sample := c.InstallKind(withDefaultedLists, "v1")
			var a *e2e.Applier
			require.Eventually(t, func() bool {
				a = c.Applier(reconcile.Options{})
				planned, err := a.Plan(t.Context(), e2e.With(sample, e2e.Parse(t, `{rules: []}`), "spec"))
				return err == nil && len(planned.Warnings) == 0
			}, e2e.Patience, e2e.Tick, "the server publishes a schema with a delay")
			a.Must(reconcile.Created, e2e.With(sample, e2e.Parse(t, `{size: 1, rules: []}`), "spec"))
			c.Patch(sample, "someone", `spec: {rules: [{name: theirs}]}`)
			a.Must(reconcile.Updated, e2e.With(sample, e2e.Parse(t, `{size: 2, rules: []}`), "spec"))
			a.Must(reconcile.Updated, e2e.With(sample, e2e.Parse(t, `{size: 3}`), "spec"))
			c.Wants(sample, `spec: {rules: [{name: theirs}]}`)
		})
	}
}

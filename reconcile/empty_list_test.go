package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/require"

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
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		sample := c.installKind(withDefaultedLists, "v1")
		apply := func(action reconcile.Action, spec string) {
			t.Helper()
			desired := s.mark(with(sample, parse(t, spec), "spec"))
			c.applier(s.options(reconcile.Options{})).must(action, desired)
			c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, desired)
		}
		apply(reconcile.Created, `{size: 1, allow: [], rules: []}`)
		c.wants(sample, `spec: {allow: [], rules: []}`)
		apply(reconcile.Updated, `{size: 1}`)
		c.wants(sample, `spec: {allow: [all], rules: null}`)

		c.delete(sample)
		apply(reconcile.Created, `{size: 1, allow: [a]}`)
		apply(reconcile.Updated, `{size: 1, allow: []}`)
		c.wants(sample, `spec: {allow: []}`)
		apply(reconcile.Updated, `{size: 1}`)
		c.wants(sample, `spec: {allow: [all]}`)
	})
}

func TestAnEmptyListKeepsTheItemsOfOthers(t *testing.T) {
	for name, connect := range map[string]func(*testing.T) *cluster{"with managedFields": onReal, "without": onRealWithoutSSA} {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			sample := c.installKind(withDefaultedLists, "v1")
			var a *applier
			require.Eventually(t, func() bool {
				a = c.applier(reconcile.Options{})
				planned, err := a.Plan(t.Context(), with(sample, parse(t, `{rules: []}`), "spec"))
				return err == nil && len(planned.Warnings) == 0
			}, patience, tick, "the server publishes a schema with a delay")
			a.must(reconcile.Created, with(sample, parse(t, `{size: 1, rules: []}`), "spec"))
			c.patch(sample, "someone", `spec: {rules: [{name: theirs}]}`)
			a.must(reconcile.Updated, with(sample, parse(t, `{size: 2, rules: []}`), "spec"))
			a.must(reconcile.Updated, with(sample, parse(t, `{size: 3}`), "spec"))
			c.wants(sample, `spec: {rules: [{name: theirs}]}`)
		})
	}
}

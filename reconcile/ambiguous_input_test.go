package reconcile_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/reconcile"
)

func TestANullValueIsDroppedWithAWarning(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		for _, tc := range []struct{ kind, text, want string }{
			{"ConfigMap", `data: {a: "1", blank: null}`, `data: {a: "1", blank: null}`},
			{"Secret", `data: {a: MQ==, blank: null}`, `data: {a: MQ==, blank: null}`},
			{"Secret", `stringData: {a: "1", blank: null}`, `data: {a: MQ==, blank: null}`},
			{"Pod", `spec: {nodeSelector: {a: "1", blank: null}}`, `spec: {nodeSelector: {a: "1", blank: null}}`},
		} {
			desired := s.mark(c.manifest(tc.kind, tc.text))
			for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
				assert.Contains(t, fmt.Sprint(c.applier(s.options(reconcile.Options{})).must(action, desired).Warnings), "blank", tc.text)
			}
			c.wants(desired, tc.want)
		}
	})
}

func TestReplaceSendsDifferingDuplicates(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		web := c.manifest("Deployment", `{}`)
		a := c.applier(reconcile.Options{})
		for i, env := range []string{
			`[{name: MODE, value: a}, {name: MODE, value: b}]`,
			`[{name: MODE, value: b}, {name: MODE, value: a}]`,
			`[{name: MODE, value: b}]`,
			`[{name: MODE, value: b}, {name: OTHER, value: c}, {name: MODE, value: c}]`,
		} {
			desired := annotated(c.edit(web, `container: {env: `+env+`}`), "replace", "true")
			a.must(map[bool]reconcile.Action{true: reconcile.Created, false: reconcile.Updated}[i == 0], desired)
			c.wants(web, `spec: {template: {spec: {containers: [{env: `+env+`}]}}}`)
			restarted := c.applier(reconcile.Options{})
			restarted.must(reconcile.Unchanged, desired)
			assert.Empty(t, restarted.writes())
		}
		for _, s := range []strategy{"ssa", "merge"} {
			twice := c.edit(web, `container: {env: [{name: MODE, value: a}, {name: MODE, value: b}]}`)
			assert.True(t, reconcile.IsTerminal(c.applier(s.options(reconcile.Options{})).refuses(twice, words("MODE", "replace"))))
		}
		a.must(reconcile.Updated, c.edit(web, `container: {env: [{name: MODE, value: d}]}`))
		c.wants(web, `spec: {template: {spec: {containers: [{env: [{name: MODE, value: d}]}]}}}`)
	})
}

func TestAJSONNumberIsReadByTheSchema(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a := c.applier(s.options(reconcile.Options{}))
		service := with(c.manifest("Service", `{}`), json.Number("5"), "metadata", "labels", "a")
		withTarget := func(port json.Number) reconcile.Object {
			return s.mark(with(service, []any{object{"port": json.Number("80"), "targetPort": port}}, "spec", "ports"))
		}
		a.must(reconcile.Created, withTarget("8080"))
		c.wants(service, `{metadata: {labels: {a: "5"}}, spec: {ports: [{port: 80, targetPort: 8080}]}}`)
		_, err := a.Apply(t.Context(), withTarget("9090"), reconcile.WithIgnore("spec.ports[port=80].targetPort"))
		require.NoError(t, err)
		c.wants(service, `spec: {ports: [{port: 80, targetPort: 8080}]}`)
	})
}

func TestAnOverrideThatIndexesAnEmptyListIsSkippedWithAWarning(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		desired := s.mark(annotated(c.manifest("Scaler", `spec: {budget: 1, triggers: []}`), "overrides",
			`[{"path": "spec.budget", "value": null, "valueExpression": "self.spec.triggers[0].threshold", "condition": "self != null"}]`))
		a := c.applier(s.options(reconcile.Options{AllowOverrides: true}))
		a.must(reconcile.Created, desired)
		assert.Contains(t, fmt.Sprint(a.must(reconcile.Unchanged, desired).Warnings), "spec.budget")
		c.wants(desired, `spec: {budget: 1}`)
	})
}

package apply

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestANullValueIsDroppedWithAWarning(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, tc := range []struct{ kind, text, want string }{
			{"ConfigMap", `data: {a: "1", blank: null}`, `data: {a: "1", blank: null}`},
			{"Secret", `data: {a: MQ==, blank: null}`, `data: {a: MQ==, blank: null}`},
			{"Secret", `stringData: {a: "1", blank: null}`, `data: {a: MQ==, blank: null}`},
			{"Pod", `spec: {nodeSelector: {a: "1", blank: null}}`, `spec: {nodeSelector: {a: "1", blank: null}}`},
		} {
			desired := s.Mark(c.Manifest(tc.kind, tc.text))
			for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
				assert.Contains(t, fmt.Sprint(c.Applier(s.Options(reconcile.Options{})).Must(action, desired).Warnings), "blank", tc.text)
			}
			c.Wants(desired, tc.want)
		}
	})
}

func TestReplaceSendsDifferingDuplicates(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		web := c.Manifest("Deployment", `{}`)
		a := c.Applier(reconcile.Options{})
		for i, env := range []string{
			`[{name: MODE, value: a}, {name: MODE, value: b}]`,
			`[{name: MODE, value: b}, {name: MODE, value: a}]`,
			`[{name: MODE, value: b}]`,
			`[{name: MODE, value: b}, {name: OTHER, value: c}, {name: MODE, value: c}]`,
		} {
			desired := e2e.Annotated(c.Edit(web, `container: {env: `+env+`}`), "replace", "true")
			a.Must(map[bool]reconcile.Action{true: reconcile.Created, false: reconcile.Updated}[i == 0], desired)
			c.Wants(web, `spec: {template: {spec: {containers: [{env: `+env+`}]}}}`)
			restarted := c.Applier(reconcile.Options{})
			restarted.Must(reconcile.Unchanged, desired)
			assert.Empty(t, restarted.Writes())
		}
		for _, s := range []e2e.Strategy{"ssa", "merge"} {
			twice := c.Edit(web, `container: {env: [{name: MODE, value: a}, {name: MODE, value: b}]}`)
			assert.True(t, reconcile.IsTerminal(c.Applier(s.Options(reconcile.Options{})).Refuses(twice, e2e.Words("MODE", "replace"))))
		}
		a.Must(reconcile.Updated, c.Edit(web, `container: {env: [{name: MODE, value: d}]}`))
		c.Wants(web, `spec: {template: {spec: {containers: [{env: [{name: MODE, value: d}]}]}}}`)
	})
}

func TestAJSONNumberIsReadByTheSchema(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{}))
		service := e2e.With(c.Manifest("Service", `{}`), json.Number("5"), "metadata", "labels", "a")
		withTarget := func(port json.Number) reconcile.Object {
			return s.Mark(e2e.With(service, []any{e2e.Object{"port": json.Number("80"), "targetPort": port}}, "spec", "ports"))
		}
		a.Must(reconcile.Created, withTarget("8080"))
		c.Wants(service, `{metadata: {labels: {a: "5"}}, spec: {ports: [{port: 80, targetPort: 8080}]}}`)
		_, err := a.Apply(t.Context(), withTarget("9090"), reconcile.WithIgnore("spec.ports[port=80].targetPort"))
		require.NoError(t, err)
		c.Wants(service, `spec: {ports: [{port: 80, targetPort: 8080}]}`)
	})
}

func TestAnOverrideThatIndexesAnEmptyListIsSkippedWithAWarning(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := s.Mark(e2e.Annotated(c.Manifest("Scaler", `spec: {budget: 1, triggers: []}`), "overrides",
			`[{"path": "spec.budget", "value": null, "valueExpression": "self.spec.triggers[0].threshold", "condition": "self != null"}]`))
		a := c.Applier(s.Options(reconcile.Options{AllowOverrides: true}))
		a.Must(reconcile.Created, desired)
		assert.Contains(t, fmt.Sprint(a.Must(reconcile.Unchanged, desired).Warnings), "spec.budget")
		c.Wants(desired, `spec: {budget: 1}`)
	})
}

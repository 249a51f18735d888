package apply

import (
	"testing"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestOneCauseGivesOneMessage(t *testing.T) {
	c := e2e.OnReal(t)
	for name, tc := range map[string]struct{ kind, invalid string }{
		"labels":         {"ConfigMap", `metadata: {labels: {a: "a a", b: "b b", c: "c c", "d d": "d d"}}`},
		"keys":           {"Secret", `stringData: {"a a": one, "b b": two, "c c": three}`},
		"wrong types":    {"ConfigMap", `data: {a: 1, b: 2, c: 3}`},
		"directives":     {"ConfigMap", `metadata: {annotations: {eno.azure.io/a: x, eno.azure.io/b: x, eno.azure.io/c: x}}`},
		"resources":      {"Deployment", `container: {resources: {requests: {cpu: 2, memory: 2Gi}, limits: {cpu: 1, memory: 1Gi}}}`},
		"selector":       {"Job", `spec: {selector: {matchLabels: {app: own}}, template: {metadata: {labels: {app: own}}}}`},
		"unknown fields": {"Scaler", `spec: {a: 1, b: 2, c: 3, d: 4}`},
	} {
		for _, s := range e2e.Strategies {
			t.Run(name+"/"+string(s), func(t *testing.T) {
				a, invalid := c.Applier(s.Options(reconcile.Options{})), s.Mark(c.Manifest(tc.kind, tc.invalid))
				apply := func() error { _, err := a.Apply(t.Context(), invalid); return err }
				e2e.RequireSteady(t, apply)
				a.Must(reconcile.Created, s.Mark(c.Edit(invalid, `{}`)))
				e2e.RequireSteady(t, apply)
			})
		}
	}
}

func TestAUIDThatTheManifestStatesStaysInTheMessage(t *testing.T) {
	c := e2e.OnReal(t)
	const stated = "11111111-2222-3333-4444-555555555555"
	_ = c.Applier(reconcile.Options{}).Refuses(c.Manifest("ConfigMap", `metadata: {labels: {a: "`+stated+` "}}`), e2e.Words(stated))
}

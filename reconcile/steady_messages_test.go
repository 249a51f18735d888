package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// requireSteady calls often enough to see each order of a small map.
func requireSteady(t *testing.T, call func() error) {
	t.Helper()
	first := call()
	require.Error(t, first)
	for range 15 {
		require.EqualError(t, call(), first.Error())
	}
}

func TestOneCauseGivesOneMessage(t *testing.T) {
	c := onReal(t)
	for name, tc := range map[string]struct{ kind, invalid string }{
		"labels":         {"ConfigMap", `metadata: {labels: {a: "a a", b: "b b", c: "c c", "d d": "d d"}}`},
		"keys":           {"Secret", `stringData: {"a a": one, "b b": two, "c c": three}`},
		"wrong types":    {"ConfigMap", `data: {a: 1, b: 2, c: 3}`},
		"directives":     {"ConfigMap", `metadata: {annotations: {eno.azure.io/a: x, eno.azure.io/b: x, eno.azure.io/c: x}}`},
		"resources":      {"Deployment", `container: {resources: {requests: {cpu: 2, memory: 2Gi}, limits: {cpu: 1, memory: 1Gi}}}`},
		"selector":       {"Job", `spec: {selector: {matchLabels: {app: own}}, template: {metadata: {labels: {app: own}}}}`},
		"unknown fields": {"Scaler", `spec: {a: 1, b: 2, c: 3, d: 4}`},
	} {
		for _, s := range strategies {
			t.Run(name+"/"+string(s), func(t *testing.T) {
				a, invalid := c.applier(s.options(reconcile.Options{})), s.mark(c.manifest(tc.kind, tc.invalid))
				apply := func() error { _, err := a.Apply(t.Context(), invalid); return err }
				requireSteady(t, apply)
				a.must(reconcile.Created, s.mark(c.edit(invalid, `{}`)))
				requireSteady(t, apply)
			})
		}
	}
}

func TestOneCauseGivesOneMessageInASet(t *testing.T) {
	s := newSetSite(onReal(t))
	a := s.applier(reconcile.Options{})
	labelled := s.set(s.configMap())
	labelled.Labels = map[string]string{"a": "a a", "b": "b b", "c": "c c"}
	for _, set := range []reconcile.Set{labelled, s.set(s.manifest("ConfigMap", `data: {"a a": "", "b b": "", "c c": ""}`))} {
		requireSteady(t, func() error { _, err := a.ApplySet(t.Context(), set); return err })
	}
}

func TestAUIDThatTheManifestStatesStaysInTheMessage(t *testing.T) {
	c := onReal(t)
	const stated = "11111111-2222-3333-4444-555555555555"
	_ = c.applier(reconcile.Options{}).refuses(c.manifest("ConfigMap", `metadata: {labels: {a: "`+stated+` "}}`), words(stated))
}

func TestAnEnoPatchPointsToApplyFields(t *testing.T) {
	s := newSetSite(onReal(t))
	a := s.applier(reconcile.Options{})
	patch := s.inNamespace(`{apiVersion: eno.azure.io/v1, kind: Patch, patch: {apiVersion: v1, kind: ConfigMap, ops: []}}`)
	assert.True(t, reconcile.IsTerminal(a.refuses(patch, words("ApplyFields"))))

	_, err := a.ApplySet(t.Context(), s.set(s.configMap(), patch))
	require.ErrorContains(t, err, "ApplyFields")
	assert.True(t, reconcile.IsTerminal(err))
	assert.Empty(t, a.writes())

	other := &unstructured.Unstructured{Object: parse(t, `{apiVersion: other.example/v1, kind: Patch, metadata: {name: a}}`)}
	assert.False(t, reconcile.IsTerminal(a.refuses(other, words("CRD"))))
}

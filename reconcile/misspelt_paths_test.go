package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

// waysToKeep are the ways to name a path whose live value stays.
var waysToKeep = map[string]func(path string) reconcile.Option{
	"WithSetIfAbsent": func(path string) reconcile.Option { return reconcile.WithSetIfAbsent(path) },
	"WithIgnore":      func(path string) reconcile.Option { return reconcile.WithIgnore(path) },
}

func TestAMisspeltPathIsRefusedBeforeItLosesAValue(t *testing.T) {
	const secret, rotated = `stringData: {password: first, tls.key: first}`, `stringData: {password: second, tls.key: second}`
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		for _, tc := range []struct{ kind, from, to, path, meant string }{
			{"Secret", secret, rotated, "data.pasword", "`data.password`"},
			{"Secret", secret, rotated, "stringData.Password", "`data.password`"},
			{"Secret", secret, rotated, "stringdata.password", "`data.password`"},
			{"Secret", secret, rotated, "data.tls.key", "`data[\"tls.key\"]`"},
			{"Deployment", `spec: {replicas: 7}`, `spec: {replicas: 1}`, "spec.replica", "`spec.replicas`"},
			{"Deployment", `container: {image: a}`, `container: {image: b}`, "spec.template.spec.containers[0].iamge", "containers[0].image`"},
		} {
			a, first := c.applier(s.options(reconcile.Options{})), c.manifest(tc.kind, tc.from)
			before := a.must(reconcile.Created, s.mark(first)).Object
			changed := s.mark(c.edit(first, tc.to))
			for _, keep := range waysToKeep {
				a.must(reconcile.Unchanged, s.mark(first), keep(tc.path))
				assert.NotContains(t, a.refuses(changed, words(tc.meant), keep(tc.path)).Error(), "second")
			}
			_ = a.refuses(annotated(changed, "ignore-fields", tc.path), words(tc.meant))
			require.Equal(t, before, c.get(first))
		}
	})
}

func TestAMisspeltPathStopsARecreate(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		secret := c.manifest("Secret", `{immutable: true, stringData: {password: first}}`)
		c.applier(s.options(reconcile.Options{})).must(reconcile.Created, s.mark(secret))
		_ = c.survives(s, c.edit(secret, `{immutable: true, stringData: {password: second}}`), words("`data.password`"), reconcile.WithSetIfAbsent("data.pasword"))
	})
}

func TestAPathThatMatchesNothingMayBeRight(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		for _, tc := range []struct{ kind, from, to, path string }{
			{"Secret", `stringData: {password: a}`, `stringData: {password: b}`, "data.token"},
			{"Secret", `stringData: {key1: a}`, `stringData: {key1: b}`, "data.key2"},
			{"Secret", `stringData: {tls.crt: a}`, `stringData: {tls.crt: b}`, `data["tls.key"]`},
			{"Secret", `stringData: {password: a, user: a}`, `stringData: {password: a, user: b}`, "data.passwords"},
			{"ConfigMap", `data: {max-size: a}`, `data: {max-size: b}`, "data.min-size"},
			{"ConfigMap", `data: {replicas: a}`, `data: {replicas: b}`, "spec.replicas"},
		} {
			for _, keep := range waysToKeep {
				a, first := c.applier(s.options(reconcile.Options{})), c.manifest(tc.kind, tc.from)
				a.must(reconcile.Created, s.mark(first), keep(tc.path))
				a.must(reconcile.Updated, s.mark(c.edit(first, tc.to)), keep(tc.path))
			}
		}
	})
}

func TestAPathForAnotherMemberIsNoMisspelling(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		login, list := s.manifest("Secret", `stringData: {password: a}`), s.manifest("ConfigMap", `data: {passwords: a}`)
		keep := reconcile.WithSetIfAbsent("data.password")
		a.finishSet(s.set(login, list), keep)
		a.finishSet(s.set(login, s.edit(list, `data: {passwords: b}`)), keep)
		s.wants(list, `data: {passwords: b}`)

		_, err := a.ApplySet(t.Context(), s.set(s.edit(login, `stringData: {password: b}`)), reconcile.WithSetIfAbsent("data.pasword"))
		require.ErrorContains(t, err, "`data.password`")
	})
}

func TestIgnoringStringDataLeavesOnlyItsKeysAlone(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		for _, path := range []string{"stringData", "stringData[*]"} {
			for _, keep := range waysToKeep {
				a, secret := c.applier(s.options(reconcile.Options{})), c.manifest("Secret", `{}`)
				version := func(password, config string) *unstructured.Unstructured {
					return s.mark(c.edit(secret, `{stringData: {password: `+password+`}, data: {config: `+encode(config)+`}}`))
				}
				a.must(reconcile.Created, version("first", "old"), keep(path))
				a.must(reconcile.Unchanged, version("second", "old"), keep(path))
				a.must(reconcile.Updated, version("third", "new"), keep(path))
				c.wants(secret, `data: {password: `+encode("first")+`, config: `+encode("new")+`}`)
			}
		}
	})
}

func TestDeletingRefusesAnInvalidOption(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *applier) {
		member, single := s.configMap(), s.create(s.configMap(), "someone")
		a.finishSet(s.set(member))
		a.requests()
		for name, invalid := range map[string]reconcile.Option{
			"WithIgnore":             reconcile.WithIgnore("data["),
			"WithSetIfAbsent":        reconcile.WithSetIfAbsent(""),
			"WithAdopt":              reconcile.WithAdopt(" "),
			"WithOwner":              reconcile.WithOwner(nil),
			"WithParent":             reconcile.WithParent(nil),
			"WithTakeOver":           reconcile.WithTakeOver(reconcile.Set{}),
			"namespace":              reconcile.WithNamespace("a/b"),
			"manager":                reconcile.WithFieldManager(""),
			"misspelt key":           reconcile.WithDirectives(map[string]string{"deletion-stratgy": "orphan"}),
			"misspelt value":         reconcile.WithDirectives(map[string]string{"deletion-strategy": "orphaned"}),
			"misspelt on the parent": reconcile.WithParent(annotated(s.parent, "deletion-stratgy", "orphan")),
			"readiness":              reconcile.WithDirectives(map[string]string{"deletion-group": "last"}),
		} {
			result, err := a.DeleteSet(t.Context(), s.set(member), invalid)
			assert.True(t, reconcile.IsTerminal(err), "DeleteSet, %s: %v", name, err)
			assert.False(t, result.Done, name)
			if name != "readiness" {
				_, err = a.Delete(t.Context(), single, invalid)
				assert.True(t, reconcile.IsTerminal(err), "Delete, %s: %v", name, err)
			}
		}
		require.Empty(t, a.writes())

		shared := []reconcile.Option{
			reconcile.WithIgnore("spec.replicas"), reconcile.WithSetIfAbsent("data.password"), reconcile.WithNamespace(s.ns),
			reconcile.WithParent(s.parent), reconcile.WithDirectives(map[string]string{"recreate": "true", "readiness-group": "1"}),
		}
		a.deletes(reconcile.Deleted, single, shared...)
		shared = append(shared, reconcile.WithTakeOver(reconcile.Set{Name: "earlier", Namespace: s.ns}))
		untilSetIsDone(t, func() reconcile.SetResult { return a.deleteSet(s.set(member), shared...) })
		s.requireAbsent(member)
	})
}

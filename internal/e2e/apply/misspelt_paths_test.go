package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// waysToKeep are the ways to name a path whose live value stays.
var waysToKeep = map[string]func(path string) reconcile.Option{
	"WithSetIfAbsent": func(path string) reconcile.Option { return reconcile.WithSetIfAbsent(path) },
	"WithIgnore":      func(path string) reconcile.Option { return reconcile.WithIgnore(path) },
}

func TestAMisspeltPathIsRefusedBeforeItLosesAValue(t *testing.T) {
	const secret, rotated = `stringData: {password: first, tls.key: first}`, `stringData: {password: second, tls.key: second}`
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, tc := range []struct{ kind, from, to, path, meant string }{
			{"Secret", secret, rotated, "data.pasword", "`data.password`"},
			{"Secret", secret, rotated, "stringData.Password", "`data.password`"},
			{"Secret", secret, rotated, "stringdata.password", "`data.password`"},
			{"Secret", secret, rotated, "data.tls.key", "`data[\"tls.key\"]`"},
			{"Deployment", `spec: {replicas: 7}`, `spec: {replicas: 1}`, "spec.replica", "`spec.replicas`"},
			{"Deployment", `container: {image: a}`, `container: {image: b}`, "spec.template.spec.containers[0].iamge", "containers[0].image`"},
		} {
			a, first := c.Applier(s.Options(reconcile.Options{})), c.Manifest(tc.kind, tc.from)
			before := a.Must(reconcile.Created, s.Mark(first)).Object
			changed := s.Mark(c.Edit(first, tc.to))
			for _, keep := range waysToKeep {
				a.Must(reconcile.Unchanged, s.Mark(first), keep(tc.path))
				assert.NotContains(t, a.Refuses(changed, e2e.Words(tc.meant), keep(tc.path)).Error(), "second")
			}
			_ = a.Refuses(e2e.Annotated(changed, "ignore-fields", tc.path), e2e.Words(tc.meant))
			require.Equal(t, before, c.Get(first))
		}
	})
}

func TestAMisspeltPathStopsARecreate(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		secret := c.Manifest("Secret", `{immutable: true, stringData: {password: first}}`)
		c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, s.Mark(secret))
		_ = survives(c, s, c.Edit(secret, `{immutable: true, stringData: {password: second}}`), e2e.Words("`data.password`"), reconcile.WithSetIfAbsent("data.pasword"))
	})
}

func TestAPathThatMatchesNothingMayBeRight(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, tc := range []struct{ kind, from, to, path string }{
			{"Secret", `stringData: {password: a}`, `stringData: {password: b}`, "data.token"},
			{"Secret", `stringData: {key1: a}`, `stringData: {key1: b}`, "data.key2"},
			{"Secret", `stringData: {tls.crt: a}`, `stringData: {tls.crt: b}`, `data["tls.key"]`},
			{"Secret", `stringData: {password: a, user: a}`, `stringData: {password: a, user: b}`, "data.passwords"},
			{"ConfigMap", `data: {max-size: a}`, `data: {max-size: b}`, "data.min-size"},
			{"ConfigMap", `data: {replicas: a}`, `data: {replicas: b}`, "spec.replicas"},
		} {
			for _, keep := range waysToKeep {
				a, first := c.Applier(s.Options(reconcile.Options{})), c.Manifest(tc.kind, tc.from)
				a.Must(reconcile.Created, s.Mark(first), keep(tc.path))
				a.Must(reconcile.Updated, s.Mark(c.Edit(first, tc.to)), keep(tc.path))
			}
		}
	})
}

func TestIgnoringStringDataLeavesOnlyItsKeysAlone(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, path := range []string{"stringData", "stringData[*]"} {
			for _, keep := range waysToKeep {
				a, secret := c.Applier(s.Options(reconcile.Options{})), c.Manifest("Secret", `{}`)
				version := func(password, config string) *unstructured.Unstructured {
					return s.Mark(c.Edit(secret, `{stringData: {password: `+password+`}, data: {config: `+e2e.Encode(config)+`}}`))
				}
				a.Must(reconcile.Created, version("first", "old"), keep(path))
				a.Must(reconcile.Unchanged, version("second", "old"), keep(path))
				a.Must(reconcile.Updated, version("third", "new"), keep(path))
				c.Wants(secret, `data: {password: `+e2e.Encode("first")+`, config: `+e2e.Encode("new")+`}`)
			}
		}
	})
}

package intent_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/terminal"
)

var (
	config     = &intent.Config{Scheme: scheme.Scheme, Manager: "shop"}
	namespaced = cluster.Resource{Namespaced: true}
)

func secret(data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, StringData: data}
}

func owner(uid types.UID) *intent.Object {
	var obj intent.Object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "owner", UID: uid}}
	return &obj
}

func place(t *testing.T, obj intent.Object, purpose intent.Purpose, opts intent.Options) *intent.Intent {
	t.Helper()
	draft, err := config.Parse(obj, purpose, opts)
	require.NoError(t, err)
	in, err := draft.Place(namespaced)
	require.NoError(t, err)
	return in
}

func TestTheDigestDiffersForAllThatShapesTheObject(t *testing.T) {
	data := map[string]string{"user": "shop", "password": "one"}
	edited := func(key, value string) *corev1.Secret {
		changed := maps.Clone(data)
		changed[key] = value
		return secret(changed)
	}
	password := []string{"data.password"}
	seen := map[uint64]string{}
	for name, in := range map[string]*intent.Intent{
		"plain":               place(t, secret(data), intent.Apply, intent.Options{}),
		"another value":       place(t, edited("password", "two"), intent.Apply, intent.Options{}),
		"an empty value more": place(t, edited("more", ""), intent.Apply, intent.Options{}),
		"some fields":         place(t, secret(data), intent.ApplyFields, intent.Options{}),
		"a release":           place(t, secret(data), intent.ReleaseFields, intent.Options{}),
		"an owner":            place(t, secret(data), intent.Apply, intent.Options{Owner: owner("a")}),
		"its namesake":        place(t, secret(data), intent.Apply, intent.Options{Owner: owner("b")}),
		"an adoption":         place(t, secret(data), intent.Apply, intent.Options{Adopt: []string{"helm"}}),
		"ignored":             place(t, secret(data), intent.Apply, intent.Options{Ignore: password}),
		"set if absent":       place(t, secret(data), intent.Apply, intent.Options{SetIfAbsent: password}),
		"set if absent, none": place(t, secret(map[string]string{"user": "shop"}), intent.Apply, intent.Options{SetIfAbsent: password}),
		"a member":            place(t, secret(data), intent.Apply, intent.Options{Member: &intent.Member{Set: "a"}}),
		"of another set":      place(t, secret(data), intent.Apply, intent.Options{Member: &intent.Member{Set: "b"}}),
	} {
		assert.Empty(t, seen[in.Digest], name)
		seen[in.Digest] = name
	}
	assert.Equal(t, "plain", seen[place(t, secret(data), intent.Apply, intent.Options{}).Digest])
	assert.Equal(t, "set if absent", seen[place(t, edited("password", "drawn anew"), intent.Apply, intent.Options{SetIfAbsent: password}).Digest])
}

func TestADraftCanBePlacedAgainWhenItsKindChangesScope(t *testing.T) {
	draft, err := config.Parse(secret(nil), intent.Apply, intent.Options{})
	require.NoError(t, err)
	var placed []*intent.Intent
	for _, resource := range []cluster.Resource{{}, namespaced, {ScopeUnknown: true}, {}} {
		in, err := draft.Place(resource)
		require.NoError(t, err)
		placed = append(placed, in)
	}
	for i, want := range []string{"", "shop", "shop", ""} {
		manifest, err := placed[i].Manifest()
		require.NoError(t, err)
		assert.Equal(t, want, placed[i].Namespace)
		assert.Equal(t, want, jsonval.String(manifest, "metadata", "namespace"))
	}
	assert.Equal(t, "shop", draft.Identity().Namespace)
}

func TestAFaultOfPlacingIsTerminalEachTime(t *testing.T) {
	draft, err := config.Parse(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, intent.Apply, intent.Options{})
	require.NoError(t, err)
	for range 2 {
		_, err = draft.Place(namespaced)
		require.ErrorIs(t, err, intent.ErrNoNamespace)
		assert.True(t, terminal.Is(err))
	}
	_, err = draft.Place(cluster.Resource{})
	require.NoError(t, err)
}

func TestEachPurposeTakesItsPartAndItsManager(t *testing.T) {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Annotations: map[string]string{"eno.azure.io/disable-updates": "true"}},
		Spec:       corev1.ServiceSpec{ExternalName: "web.example"},
		Status:     corev1.ServiceStatus{Conditions: []metav1.Condition{{Type: "Ready"}}},
	}
	for purpose, want := range map[intent.Purpose]struct {
		manager            string
		hasSpec, hasStatus bool
	}{
		intent.Apply:         {"shop", true, false},
		intent.ApplyFields:   {"shop-fields", true, false},
		intent.ReleaseFields: {"shop-fields", false, false},
		intent.ApplyStatus:   {"shop", false, true},
	} {
		in := place(t, service, purpose, intent.Options{})
		manifest, err := in.Manifest()
		require.NoError(t, err)
		assert.Equal(t, want.manager, in.Manager)
		assert.Equal(t, want.hasSpec, manifest["spec"] != nil, purpose)
		assert.Equal(t, want.hasStatus, manifest["status"] != nil, purpose)
		assert.Empty(t, jsonval.Map(manifest, "metadata", "annotations"), "a directive is never stored")
	}
}

func TestOnlyExpressionsThatMayReadTheTimeOrTheParentHaveNoDigest(t *testing.T) {
	digestOf := func(override string) uint64 {
		allowing := intent.Config{Scheme: scheme.Scheme, Manager: "shop", Directives: annotations.Config{AllowOverrides: true}}
		draft, err := allowing.Parse(secret(nil), intent.Apply, intent.Options{Directives: &map[string]string{"overrides": "[" + override + "]"}})
		require.NoError(t, err)
		in, err := draft.Place(namespaced)
		require.NoError(t, err)
		return in.ExpressionDigest
	}
	when := func(condition string) string {
		return `{"path": "self.type", "value": "Opaque", "condition": "` + condition + `"}`
	}
	assert.NotZero(t, digestOf(when(`self.metadata.labels.parent == 'now'`)))
	for _, override := range []string{
		when(`\nnow > timestamp('2030-01-01T00:00:00Z')`),
		when(`\u006eow > timestamp('2030-01-01T00:00:00Z')`),
		when(`has(parent.spec)`),
		when(`has(composition.spec)`),
		`{"path": "self.type", "valueExpression": "parent.spec.type"}`,
		`{"path": "self.metadata.annotations['eno.azure.io/replace-when']", "valueExpression": "self.metadata.annotations.rule"}`,
	} {
		assert.Zero(t, digestOf(override), override)
	}
}

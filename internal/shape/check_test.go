package shape_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// The first lines of the manifests that are cleaned.
const (
	aPod       = "apiVersion: v1\nkind: Pod\n"
	aService   = "apiVersion: v1\nkind: Service\n"
	aConfigMap = "apiVersion: v1\nkind: ConfigMap\n"
	aSecret    = "apiVersion: v1\nkind: Secret\n"
	aQuota     = "apiVersion: v1\nkind: ResourceQuota\n"
	aRole      = "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\n"
	aPolicy    = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\n"
	aCustom    = "apiVersion: example.com/v1\nkind: Widget\n"
)

func manifestOf(t *testing.T, text string) (obj map[string]any) {
	t.Helper()
	require.NoError(t, utilyaml.Unmarshal([]byte(text), &obj))
	return obj
}

func cleanManifest(t *testing.T, obj map[string]any, duplicates shape.Duplicates) (map[string]any, []string, *shape.Fault) {
	t.Helper()
	kind := shape.BuiltIn((&unstructured.Unstructured{Object: obj}).GroupVersionKind())
	if kind == nil {
		kind = shape.Schemaless()
	}
	before := jsonval.Copy(obj)
	cleaned, warnings, fault := kind.Clean(obj, duplicates)
	require.Equal(t, before, obj, "Clean changed its argument")
	return cleaned, warnings, fault
}

func TestCleanReadsAManifestAsTheServerDoes(t *testing.T) {
	for _, tc := range []struct{ head, given, want, warning string }{
		{aPod, `spec: {hostname: null, nodeSelector: null}`, `spec: {}`, ""},
		{aPolicy, `spec: {podSelector: {matchLabels: null}}`, `spec: {podSelector: {}}`, ""},
		{aConfigMap, `data: {a: "1", b: null}`, `data: {a: "1"}`, "`data.b` is null"},
		{aSecret, `data: {b: null}`, `data: {}`, "`data.b` is null"},
		{aPod, `spec: {nodeSelector: {zone: null}}`, `spec: {nodeSelector: {}}`, "`spec.nodeSelector.zone` is null"},
		{aCustom, `metadata: {labels: {a: null}}`, `metadata: {labels: {}}`, "`metadata.labels.a` is null"},
		{aQuota, `spec: {hard: {pods: null}}`, `spec: {hard: {}}`, "give it a value"},
		{aRole, `rules: [{apiGroups: [null, apps]}]`, `rules: [{apiGroups: ["", apps]}]`, ""},
		{aPod, `spec: {imagePullSecrets: [{name: a}, {name: b}, {name: a}]}`, `spec: {imagePullSecrets: [{name: a}, {name: b}]}`, ""},
		{aPod, `metadata: {finalizers: [a/b, a/b]}`, `metadata: {finalizers: [a/b]}`, ""},
		{aService, `spec: {ports: [{port: 53}, {port: 53, protocol: TCP}, {port: 53, protocol: UDP}]}`, `spec: {ports: [{port: 53}, {port: 53, protocol: UDP}]}`, ""},
		{aPod, `spec: {containers: [{name: a, args: [-v, -v]}]}`, `spec: {containers: [{name: a, args: [-v, -v]}]}`, ""},
	} {
		cleaned, warnings, fault := cleanManifest(t, manifestOf(t, tc.head+tc.given), shape.RefuseDuplicates)
		require.Nil(t, fault, tc.given)
		assert.Equal(t, manifestOf(t, tc.head+tc.want), cleaned, tc.given)
		if tc.warning == "" {
			assert.Empty(t, warnings, tc.given)
		} else if assert.Len(t, warnings, 1, tc.given) {
			assert.Contains(t, warnings[0], tc.warning)
		}
	}
}

func TestCleanNamesWhatIsAmbiguous(t *testing.T) {
	const inSelector = "` is null in a label selector"
	for text, want := range map[string]string{
		aService + `spec: {selector: {app: null}}`:                                   "spec.selector.app" + inSelector,
		aPolicy + `spec: {ingress: [{from: [{podSelector: {matchLabels: {a: }}}]}]}`: "matchLabels.a" + inSelector,
		aCustom + `spec: {targets: {matchLabels: {a: null}}}`:                        "matchLabels.a" + inSelector,
		aPod + `spec: {securityContext: {supplementalGroups: [null]}}`:               "supplementalGroups[0]` is null, but must be a number",
		aPod + `spec: {hostAliases: [{ip: a}, {ip: a, hostnames: [b]}]}`:             "use the replace directive",
	} {
		_, _, fault := cleanManifest(t, manifestOf(t, text), shape.RefuseDuplicates)
		if assert.NotNil(t, fault, text) {
			assert.ErrorContains(t, fault, want)
			assert.False(t, fault.Unknown, text)
		}
	}
}

func TestKeepDuplicatesKeepsTheLastWord(t *testing.T) {
	const env = aPod + "spec: {containers: [{name: web, env: %s}]}"
	given := manifestOf(t, fmt.Sprintf(env, `[{name: A, value: x}, {name: B}, {name: A, value: z}, {name: B}, {name: A, value: x}]`))
	cleaned, _, fault := cleanManifest(t, given, shape.KeepDuplicates)
	require.Nil(t, fault)
	assert.Equal(t, manifestOf(t, fmt.Sprintf(env, `[{name: A, value: x}, {name: B}, {name: A, value: z}, {name: A, value: x}]`)), cleaned)
}

func TestWarningsOfNullsAreBounded(t *testing.T) {
	data := map[string]any{}
	for i := range 1000 {
		data[fmt.Sprint("key-", i)] = nil
	}
	_, warnings, _ := cleanManifest(t, jsonval.With(manifestOf(t, aConfigMap), data, "data"), shape.RefuseDuplicates)
	require.Len(t, warnings, 11)
	assert.Contains(t, warnings[10], "990 more keys")
}

func TestAJSONNumberIsWhatTheSchemaSays(t *testing.T) {
	useNumber := func(d *json.Decoder) *json.Decoder {
		d.UseNumber()
		return d
	}
	for _, tc := range []struct{ head, given, want string }{
		{aConfigMap, `data: {port: 5}`, `data: {port: "5"}`},
		{aService, `spec: {ports: [{port: 80, targetPort: 8080}, {port: 80, targetPort: 8080}]}`, `spec: {ports: [{port: 80, targetPort: 8080}]}`},
		{aQuota, `spec: {hard: {cpu: 0.5}}`, `spec: {hard: {cpu: "0.5"}}`},
		{aCustom, `{metadata: {labels: {a: 1}}, spec: [9007199254740993, 0.5]}`, `{metadata: {labels: {a: "1"}}, spec: [9007199254740993, 0.5]}`},
	} {
		given, want := manifestOf(t, tc.head), manifestOf(t, tc.head)
		require.NoError(t, yaml.Unmarshal([]byte(tc.given), &given, useNumber))
		require.True(t, jsonval.HasJSONNumber(given))
		for name, value := range manifestOf(t, tc.want) {
			want[name] = value
		}
		cleaned, _, fault := cleanManifest(t, given, shape.RefuseDuplicates)
		require.Nil(t, fault, tc.given)
		assert.Equal(t, want, cleaned)
	}
}

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

// bundle has its objects in the worst order. NAME stands for a name that no other test uses.
const bundle = `
{apiVersion: NAME.example/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: paused, annotations: {eno.azure.io/disable-reconciliation: "true"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, namespace: default}}
` + widgetCRD + `---
{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}
`

const widgetCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NAME.example}
spec:
  group: NAME.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestNamespacesAndCRDsComeFirst(t *testing.T) {
	p, name := onServer(t, testenv.Real(t)), "t"+rand.String(8)
	input := strings.ReplaceAll(bundle, "NAME", name)
	want := strings.Split(strings.ReplaceAll(`CustomResourceDefinition widgets.NAME.example created
Namespace NAME created
Widget NAME/w created
ConfigMap NAME/c created
ConfigMap NAME/paused skipped
ConfigMap default/NAME created`, "NAME", name), "\n")

	plan := p.lines(input, "-n", name, "--plan")
	require.Equal(t, want, summaries(plan))
	assert.Contains(t, strings.Join(plan[2].Warnings, ""), "its CRD does not exist yet")
	assert.Contains(t, strings.Join(plan[3].Warnings, ""), "its Namespace does not exist yet")
	assert.Equal(t, want, summaries(p.lines(input, "-n", name)))

	newVersion := strings.NewReplacer("example/v1", "example/v2",
		"  versions:\n", "  versions:\n    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n",
	).Replace(input)
	assert.Contains(t, p.lines(newVersion, "-n", name, "--plan")[2].Error, "apply that first")
	assert.Empty(t, p.lines(newVersion, "-n", name)[2].Error)
}

func TestAPlanDecidesAsTheApplyDoesBeforeANamespaceOrCRDExists(t *testing.T) {
	var objects strings.Builder
	for _, kind := range []string{"apiVersion: NAME.example/v1, kind: Widget", "apiVersion: v1, kind: ConfigMap"} {
		for i, directive := range []string{
			"", "eno.azure.io/replace: 'true'", "eno.azure.io/disable-updates: 'true'", "eno.azure.io/disable-reconciliation: 'true'",
			`eno.azure.io/overrides: '[{"path": "self.metadata.annotations[\"eno.azure.io/disable-reconciliation\"]", "value": "true"}]'`,
		} {
			fmt.Fprintf(&objects, "---\n{%s, metadata: {name: o%d, annotations: {%s}}}\n", kind, i, directive)
		}
	}
	for _, scope := range []string{"Namespaced", "Cluster"} {
		for _, flag := range []string{"--disable-ssa=false", "--disable-ssa"} {
			p, name := onServer(t, testenv.Real(t)), "t"+rand.String(8)
			input := strings.NewReplacer("NAME", name, "Namespaced", scope).
				Replace(objects.String() + widgetCRD + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}")
			plan, applied := p.lines(input, "-n", name, flag, "--plan"), p.lines(input, "-n", name, flag)
			require.Len(t, plan, 12)
			for i := range plan {
				require.Empty(t, plan[i].Error)
				plan[i].Warnings = applied[i].Warnings
			}
			assert.Equal(t, applied, plan)
		}
	}
}

func TestAPlanStillFailsWhereTheApplyWould(t *testing.T) {
	p, name := onServer(t, testenv.Real(t)), "t"+rand.String(8)
	input := strings.ReplaceAll(strings.Replace(bundle, "{name: w}", "{name: w, annotations: {eno.azure.io/replce: 'true'}}", 1), "NAME", name)
	lines := p.lines(input, "-n", "nowhere", "--plan")
	assert.Contains(t, lines[2].Error, "did you mean")
	assert.Contains(t, lines[3].Error, "nowhere")
}

func TestAnExportedObjectIsAManifest(t *testing.T) {
	cfg := testenv.Real(t)
	p, namespace := onServer(t, cfg), testenv.Namespace(t, cfg)
	p.one(configMap("name: a", "k: one"), "-n", namespace)

	client := corev1client.NewForConfigOrDie(cfg)
	export := func() string {
		data, err := client.RESTClient().Get().Namespace(namespace).Resource("configmaps").SetHeader("Accept", "application/yaml").DoRaw(t.Context())
		require.NoError(t, err)
		return string(data)
	}
	exported := export()
	require.Contains(t, exported, "managedFields")
	assert.Equal(t, reconcile.Unchanged, p.one(exported).Action)

	require.NoError(t, client.ConfigMaps(namespace).Delete(t.Context(), "a", metav1.DeleteOptions{}))
	assert.Equal(t, reconcile.Created, p.one(exported).Action)
	assert.Contains(t, export(), "k: one")
}

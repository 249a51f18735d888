package annotations_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/printable"
)

func parseOverrides(text string) (annotations.Directives, error) {
	return annotations.Config{AllowOverrides: true}.Parse(values{"overrides": text}, nil)
}

// setting is an override that sets a directive; rest holds its other fields.
func setting(key, rest string) string {
	return fmt.Sprintf(`{"path": "metadata.annotations['eno.azure.io/%s']", %s}`, key, rest)
}

var malformedOverrides = map[string]string{
	`[{"path": "a", "value": hunter2}]`:                                                      "invalid JSON at byte 25",
	`[{"path": "a", "value": "hunter2"}] []`:                                                 "invalid JSON",
	`{"path": "a", "value": "hunter2"}`:                                                      "not a list of objects",
	`["hunter2"]`:                                                                            "not a list of objects",
	`[{"path": "a", "value": {"hunter2": 1, "hunter2": 2}}]`:                                 "duplicate key",
	`[{"path": "a", "value": 1}, null]`:                                                      `override 2: "path" is missing`,
	`[{"path": "a..b", "value": "hunter2"}]`:                                                 "override 1: path `a..b`, position 3",
	`[{"path": "a"}]`:                                                                        `write "value": null`,
	`[{"path": "a", "value": "hunter2", "valueExpression": "1"}]`:                            "both given",
	`[{"path": "a", "value": "hunter2", "when": "false"}]`:                                   `unknown field "when"`,
	`[{"path": "a", "value": "hunter2", "condition": false}]`:                                `"condition" is not a string`,
	`[{"path": "a", "value": "hunter2", "condition": "1 +"}]`:                                "condition: line 1, column 4",
	`[{"path": "a", "valueExpression": "hunter2"}]`:                                          "valueExpression: line 1, column 1: unknown name",
	"[" + setting("recreate", `"value": "true"`) + "]":                                       "eno.azure.io/recreate: an override cannot set it",
	"[" + setting("overrides", `"valueExpression": "'[]'"`) + "]":                            "an override cannot set it",
	"[" + setting("replace", `"value": "hunter2"`) + "]":                                     "not a boolean",
	"[" + setting("replace", `"value": ["hunter2"]`) + "]":                                   "a list or a map",
	`[{"path": "metadata.annotations", "value": {"eno.azure.io/ignore-fields": "hunter2"}}]`: "an override cannot set it",
}

func TestMalformedOverrides(t *testing.T) {
	for text, want := range malformedOverrides {
		_, err := parseOverrides(text)
		requireFault(t, err, true, "eno.azure.io/overrides", want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

var protectedPaths = []string{
	"apiVersion", "self.kind", "metadata", "[*]", "[*].name", "[*][*]", "metadata[*]", "metadata.name", "['metadata']['namespace']",
	"metadata.name.x", "metadata.ownerReferences", "metadata.ownerReferences[0].uid", "metadata.ownerReferences[kind='Job']",
	"metadata[*][*].controller", "metadata.uid", "metadata.resourceVersion", "metadata.managedFields[*]",
	"metadata.deletionTimestamp", "metadata.generation", "status.phase",
}

func TestOverridesCannotReachProtectedFields(t *testing.T) {
	for _, path := range protectedPaths {
		for _, form := range []string{`"value": "x"`, `"value": null`, `"valueExpression": "1", "condition": "false"`} {
			_, err := parseOverrides(fmt.Sprintf(`[{"path": %q, %s}]`, path, form))
			requireFault(t, err, true, "no override may change")
		}
	}
}

func TestTheNumberOfOverridesIsLimited(t *testing.T) {
	const entry = `{"path": "a", "value": 1}`
	within := strings.Repeat(entry+",", limits.Overrides-1) + entry
	_, err := parseOverrides("[" + within + "]")
	require.NoError(t, err)
	_, err = parseOverrides("[" + within + "," + entry + "]")
	requireFault(t, err, true, "more overrides than the limit")
}

func FuzzOverrides(f *testing.F) {
	for text := range malformedOverrides {
		f.Add(text)
	}
	for text := range edits {
		f.Add("[" + text + "]")
	}
	for _, path := range protectedPaths {
		f.Add(fmt.Sprintf(`[{"path": %q, "value": null}]`, path))
	}
	f.Add("[" + setting("replace", `"value": true`) + "]")
	f.Fuzz(func(t *testing.T, text string) {
		directives, err := parseOverrides(text)
		if err != nil {
			requireFault(t, err, true)
			return
		}
		state := sampleState(t)
		after, got, err := directives.Override(t.Context(), state)
		require.Equal(t, sampleState(t).Vars, state.Vars)
		if err != nil {
			requireFault(t, err, false)
			return
		}
		require.Equal(t, identity(state.Vars.Desired), identity(got))
		left, err := annotations.Config{}.Read(&unstructured.Unstructured{Object: got})
		require.NoError(t, err)
		require.Empty(t, left)
		for _, warning := range after.Warnings {
			require.Equal(t, printable.String(warning), warning)
		}
	})
}

func identity(obj object) []any {
	metadata, _ := obj["metadata"].(object)
	return []any{obj["apiVersion"], obj["kind"], metadata["name"], metadata["namespace"], metadata["ownerReferences"], metadata["uid"]}
}

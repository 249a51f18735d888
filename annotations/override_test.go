package annotations_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/merge"
)

func fromJSON(t testing.TB, text string) (obj object) {
	t.Helper()
	require.NoError(t, utiljson.Unmarshal([]byte(text), &obj))
	return obj
}

func sampleState(t testing.TB) annotations.State {
	state := existing(fromJSON(t, `{"kind": "Widget", "data": {"a": "live", "n": 9007199254740993},
		"metadata": {"annotations": {"eno.azure.io/replace": "true", "team": "web"}}}`))
	state.Vars.Desired = fromJSON(t, `{"apiVersion": "v1", "kind": "Widget",
		"metadata": {"name": "w", "ownerReferences": [{"uid": "1"}], "annotations": {"eno.azure.io/recreate": "true"}},
		"data": {"a": "desired"}, "list": [{"name": "x"}, {"name": "y"}]}`)
	return state
}

// override applies a list's entries together with the other directives in own.
func override(t *testing.T, state annotations.State, own values, entries ...string) (annotations.Directives, object, error) {
	t.Helper()
	all := values{"overrides": "[" + strings.Join(entries, ",") + "]"}
	maps.Copy(all, own)
	directives := parse(t, all, nil)
	require.True(t, directives.HasOverrides() && directives.HasExpressions())
	return directives.Override(t.Context(), state)
}

// edits maps overrides to the top fields that they change in the sample.
var edits = map[string]string{
	`{"path": "data.a", "value": "self.data.a"}`:                                         `{"data": {"a": "self.data.a"}}`,
	`{"path": "data.a", "value": 0, "condition": "self.data.a == 'live'"}`:               `{"data": {"a": 0}}`,
	`{"path": "data.a", "value": 0, "condition": "self.data.a == 'other'"}`:              `{}`,
	`{"path": "data.a", "value": "", "condition": "", "valueExpression": " "}`:           `{"data": {"a": ""}}`,
	`{"path": "data.a", "value": 9007199254740993}`:                                      `{"data": {"a": 9007199254740993}}`,
	`{"path": "data.a", "value": null}`:                                                  `{"data": {}}`,
	`{"path": "new.n", "valueExpression": "self.data.n"}`:                                `{"new": {"n": 9007199254740993}}`,
	`{"path": "data.a", "valueExpression": "null"}`:                                      `{}`,
	`{"path": "list[name='x']", "value": null}`:                                          `{"list": [{"name": "y"}]}`,
	`{"path": "list[*].m", "value": {}}, {"path": "list[0].m.k", "value": 1}`:            `{"list": [{"name": "x", "m": {"k": 1}}, {"name": "y", "m": {}}]}`,
	`{"path": "data.a", "value": 1}, {"path": "data.a", "value": 2}`:                     `{"data": {"a": 2}}`,
	`{"path": "data.a", "value": 1}, {"path": "b", "valueExpression": "desired.data.a"}`: `{"data": {"a": 1}, "b": "desired"}`,
}

func TestOverridesEditACopy(t *testing.T) {
	for entries, changed := range edits {
		want := sampleState(t).Vars.Desired
		annotations.Config{}.Strip(want)
		maps.Copy(want, fromJSON(t, changed))

		state := sampleState(t)
		after, got, err := override(t, state, nil, entries)
		require.NoError(t, err, entries)
		assert.Equal(t, want, got, entries)
		assert.Empty(t, after.Warnings, entries)
		assert.Equal(t, sampleState(t), state, entries)
	}
}

func TestWithoutALiveObjectOnlyLiteralsApply(t *testing.T) {
	state := sampleState(t)
	state.Exists, state.Vars.Self = false, nil
	after, got, err := override(t, state, nil,
		`{"path": "data.a", "valueExpression": "'x'"}`, `{"path": "data.b", "value": "x", "condition": "!has(self.data)"}`)
	require.NoError(t, err)
	assert.Equal(t, object{"a": "desired", "b": "x"}, got["data"])
	assert.Empty(t, after.Warnings)
}

func TestPathManagedByEnoIsAboutTheOverridesPath(t *testing.T) {
	state := sampleState(t)
	state.Managed = func(p merge.Path) bool { return p.String() == "data.ours" }
	_, got, err := override(t, state, nil,
		`{"path": "self.data.ours", "valueExpression": "pathManagedByEno"}`, `{"path": "data.a", "value": null, "condition": "!pathManagedByEno"}`)
	require.NoError(t, err)
	assert.Equal(t, object{"ours": true}, got["data"])
}

func TestAMissingKeyOrItemSkipsItsOverride(t *testing.T) {
	after, got, err := override(t, sampleState(t), values{"fail-open": "true"},
		`{"path": "data.a", "value": "hunter2", "condition": "self.spec.on"}`,
		`{"path": "data.a", "valueExpression": "self.data.missing"}`,
		`{"path": "list[name='z'].a", "value": "hunter2"}`,
		`{"path": "data.b", "value": "set"}`)
	require.NoError(t, err)
	assert.Equal(t, object{"a": "desired", "b": "set"}, got["data"])
	require.Len(t, after.Warnings, 4)
	assert.Contains(t, after.Warnings[1], "override 1 (data.a) is skipped: condition: line 1, column 10: no such key: spec")
	assert.Contains(t, after.Warnings[3], "matches nothing")
	assert.NotContains(t, strings.Join(after.Warnings, ""), "hunter2")
}

func TestOtherFailuresAreErrors(t *testing.T) {
	large := `"` + strings.Repeat("x", 60<<10) + `"`
	for entries, want := range map[string]string{
		`{"path": "data.a", "value": "hunter2", "condition": "self.data.a"}`:                                                "override 1 (data.a): condition: the expression gives string",
		`{"path": "data.a", "valueExpression": "1 / 0"}`:                                                                    "valueExpression: line 1, column 3",
		`{"path": "data.a.b", "value": "hunter2"}`:                                                                          "does not apply to the value at `data.a`",
		setting("replace", `"valueExpression": "'hunter2'"`):                                                                "eno.azure.io/replace: the value is not a boolean",
		setting("replace", `"valueExpression": "['hunter2']"`):                                                              "give a string",
		`{"path": "l", "valueExpression": "lists.range(30)"}` + strings.Repeat(`, {"path": "l[*]", "value": `+large+`}`, 2): "override 3 (l[*]): the overrides write more than the limit",
	} {
		_, _, err := override(t, sampleState(t), nil, entries)
		requireFault(t, err, false, "eno.azure.io/overrides", want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOverridesSetDirectives(t *testing.T) {
	for _, tc := range []struct {
		own   values
		entry string
		want  string
	}{
		{nil, setting("replace", `"value": "true"`), "replace"},
		{nil, setting("replace", `"value": true, "condition": "false"`), "ssa"},
		{nil, setting("replace-when", `"value": "has(self.data.a)"`), "replace"},
		{nil, setting("disable-updates", `"valueExpression": "has(self.data.a)"`), "no updates"},
		{nil, `{"path": "metadata.annotations", "value": {"eno.azure.io/replace": "true"}}`, "replace"},
		{nil, `{"path": "metadata.annotations", "valueExpression": "self.metadata.annotations"}`, "ssa"},
		{values{"replace": "true"}, setting("replace", `"value": null`), "ssa"},
		{values{"disable-reconciliation": "true"}, setting("disable-reconciliation", `"value": "false"`), "ssa"},
		{values{"disable-updates": "true"}, `{"path": "metadata.annotations", "value": null}`, "no updates"},
	} {
		state := sampleState(t)
		after, got, err := override(t, state, tc.own, tc.entry)
		require.NoError(t, err, tc.entry)
		assert.Equal(t, tc.want, outcome(after.Decide(t.Context(), state)), tc.entry)
		assert.NotContains(t, fmt.Sprint(got), "eno.azure.io", tc.entry)
	}
}

func TestRemovingADirectiveUncoversTheParents(t *testing.T) {
	own := values{"reconcile-interval": "1m", "recreate": "true", "overrides": "[" + setting("reconcile-interval", `"value": null`) + "]"}
	after, _, err := parse(t, own, values{"reconcile-interval": "1h"}).Override(t.Context(), sampleState(t))
	require.NoError(t, err)
	assert.Equal(t, time.Hour, after.ReconcileInterval)
	assert.True(t, after.Recreate)
	assert.Equal(t, "1m", own["reconcile-interval"])
}

func TestBothReplaceIsCheckedAgain(t *testing.T) {
	_, _, err := override(t, sampleState(t), values{"replace-when": "false"}, setting("replace", `"value": "true"`))
	requireFault(t, err, false, "after the overrides")
	require.ErrorIs(t, err, annotations.ErrBothReplace)
}

func TestAFailureMattersOnlyIfItCouldChangeASkip(t *testing.T) {
	const fails = `"value": null, "condition": "1 / 0 == 1"`
	var (
		field, finalizers   = `{"path": "data.a", ` + fails + `}`, `{"path": "metadata.finalizers[0]", ` + fails + `}`
		disabled, noUpdates = values{"disable-reconciliation": "true"}, values{"disable-updates": "true"}
	)
	for _, tc := range []struct {
		own           values
		live, entries string
		want          string
	}{
		{disabled, "present", field, "disabled"},
		{disabled, absent, setting("disable-updates", fails), "disabled"},
		{disabled, "terminating", finalizers, "disabled"},
		{disabled, "present", setting("disable-reconciliation", fails), "error"},
		{disabled, "present", field + "," + setting("disable-reconciliation", `"value": "false"`), "error"},
		{nil, "present", field + "," + setting("disable-reconciliation", `"value": "true"`), "disabled"},
		{nil, "terminating", field, "terminating"},
		{nil, "terminating", setting("disable-updates", fails), "terminating"},
		{nil, "terminating", finalizers, "error"},
		{nil, "terminating", setting("disable-reconciliation", fails), "error"},
		{noUpdates, "present", field, "no updates"},
		{noUpdates, absent, field, "error"},
		{noUpdates, "present", setting("disable-updates", fails), "error"},
		{noUpdates, "present", setting("deletion-strategy", fails), "error"},
	} {
		state := sampleState(t)
		state.Exists, state.Terminating = tc.live != absent, tc.live == "terminating"
		after, _, err := override(t, state, tc.own, tc.entries)
		var decision annotations.Decision
		if err == nil {
			assert.Contains(t, strings.Join(after.Warnings, ""), "division by zero", "%v", tc)
			decision, err = after.Decide(t.Context(), state)
		}
		assert.Equal(t, tc.want, outcome(decision, err), "%v", tc)
	}
}

func TestOverridesObeyTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	own := values{"disable-reconciliation": "true", "overrides": `[{"path": "a", "valueExpression": "1"}]`}
	_, _, err := parse(t, own, nil).Override(ctx, sampleState(t))
	requireFault(t, err, false)
	require.ErrorIs(t, err, context.Canceled)
}

func TestOverridesAsEnosSDKWritesThem(t *testing.T) {
	after, got, err := override(t, sampleState(t), nil,
		`{"path": "self.data.a", "value": null, "valueExpression": "self.data.a", "condition": "self != null && composition != null"}`)
	require.NoError(t, err)
	assert.Equal(t, object{"a": "live"}, got["data"])
	assert.Empty(t, after.Warnings)
}

func TestAnIndexPastTheEndSkipsItsOverride(t *testing.T) {
	state := sampleState(t)
	state.Vars.Self["empty"] = []any{}
	for _, expression := range []string{"self.empty[0]", "self.empty[0].name", "desired.list.filter(i, i.name == 'z')[0].name", "self.data.a.split('/')[1]"} {
		after, got, err := override(t, state, nil, `{"path": "data.a", "valueExpression": "`+expression+`"}`)
		require.NoError(t, err, expression)
		assert.Equal(t, object{"a": "desired"}, got["data"], expression)
		require.Len(t, after.Warnings, 1, expression)
		assert.Contains(t, after.Warnings[0], "is skipped")
	}
}

func TestExpressionsSeeAJSONNumberAsItWillBeStored(t *testing.T) {
	state := existing(object{})
	state.Vars.Desired = object{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": object{"labels": object{"shard": json.Number("5")}}, "spec": object{"replicas": json.Number("5")}}
	const condition = "desired.metadata.labels.shard == '5' && desired.spec.replicas + 1 == 6"
	_, got, err := override(t, state, nil, `{"path": "spec.paused", "valueExpression": "`+condition+`"}`)
	require.NoError(t, err)
	assert.Equal(t, true, got["spec"].(object)["paused"])
	assert.Equal(t, "replace", outcome(parse(t, values{"replace-when": condition}, nil).Decide(t.Context(), state)))
}

package ready_test

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/ready"
)

type directives = map[string]string

func rulesOf(t *testing.T, kind string, given directives) ready.Rules {
	t.Helper()
	rules, _, err := ready.Parse(prefixed(annotations.DefaultPrefix), schema.ParseGroupKind(kind), given)
	require.NoError(t, err)
	return rules
}

func TestGroups(t *testing.T) {
	for _, tc := range []struct {
		given               directives
		readiness, deletion int
	}{
		{directives{"readiness-group": " 3\n"}, 3, -3},
		{directives{"readiness-group": "0"}, 0, 0},
		{directives{"readiness-group": "", "deletion-group": " "}, -100, 100},
		{directives{"deletion-group": "0"}, -100, 0},
		{directives{"readiness-group": "-5", "deletion-group": "+7"}, -5, 7},
	} {
		assert.Equal(t, ready.Rules{ReadinessGroup: tc.readiness, DeletionGroup: tc.deletion}, rulesOf(t, "Secret", tc.given), "%v", tc.given)
	}
}

func TestParseLeavesTheOtherDirectives(t *testing.T) {
	given := directives{"readiness": "true", "readiness-a": "", "readiness-group": "1", "deletion-group": "1", "replace": "true", "readines": "x"}
	before := maps.Clone(given)
	_, rest, err := ready.Parse(prefixed(annotations.DefaultPrefix), schema.GroupKind{}, given)
	require.NoError(t, err)
	assert.Equal(t, directives{"replace": "true", "readines": "x"}, rest)
	assert.Equal(t, before, given)
}

func TestMalformedDirectives(t *testing.T) {
	for _, tc := range []struct{ key, value, want string }{
		{"readiness-group", "first", "integer"},
		{"readiness-group", "1.5", "integer"},
		{"deletion-group", "99999999999", "integer"},
		{"readiness", "'hunter2' ==", "line 1"},
		{"readiness-db", "pathManagedByEno", "in an override"},
	} {
		_, _, err := ready.Parse(prefixed("shop.example"), schema.GroupKind{}, directives{tc.key: tc.value})
		require.ErrorContains(t, err, "annotation shop.example/"+tc.key+": ")
		assert.ErrorContains(t, err, tc.want)
		assert.NotContains(t, err.Error(), "hunter2")
		var directive *annotations.Error
		require.ErrorAs(t, err, &directive)
		assert.True(t, directive.Terminal())
	}
}

func TestJudge(t *testing.T) {
	const synced = "self.status.conditions.filter(c, c.type == 'Synced')"
	const up, stale = "status: {phase: Up}", "status: {observedGeneration: 1, phase: Up}"
	isUp := directives{"readiness": "self.status.phase == 'Up'"}
	for _, tc := range []struct {
		name, kind string
		given      directives
		fields     string
		state      ready.State
		message    string
	}{
		{"the kind's rule", job, directives{"readiness": " "}, "", ready.Waiting, "not completed"},
		{"true", widget, isUp, up, ready.Ready, ""},
		{"false", widget, isUp, "status: {phase: Down}", ready.Waiting, "eno.azure.io/readiness is not true"},
		{"a missing key", widget, isUp, "", ready.Waiting, "no such key: status)"},
		{"a missing item", widget, directives{"readiness": "self.status.ips[0] != ''"}, "status: {ips: []}", ready.Waiting, "not there yet"},
		{"an empty optional", widget, directives{"readiness": "self.?status.ok"}, "", ready.Waiting, "not true"},
		{"it replaces the kind's rule", "Pod", directives{"readiness": "has(self.status)"}, "status: {phase: Failed}", ready.Ready, ""},
		{"all must hold", widget, directives{"readiness": "1 < 2", "readiness-b": "false", "readiness-c": "false"}, up, ready.Waiting, "readiness-b is"},
		{"a true condition", widget, directives{"readiness": synced}, `status: {conditions: [{type: Synced, status: "True"}]}`, ready.Ready, ""},
		{"a false condition", widget, directives{"readiness": synced}, `status: {conditions: [{type: Synced, status: "False"}]}`, ready.Waiting, "not true"},
		{"another condition", widget, directives{"readiness": synced}, `status: {conditions: [{type: Ready, status: "True"}]}`, ready.Waiting, "not true"},
		{"one condition", widget, directives{"readiness": synced + "[0]"}, `status: {conditions: [{type: Synced, status: "True"}]}`, ready.Ready, ""},
		{"a string", widget, directives{"readiness": "self.status.phase"}, up, ready.Failed, "gives a string"},
		{"a failure beats a wait", widget, directives{"readiness-a": "false", "readiness-b": "self.status.phase > 1"}, up, ready.Failed, "readiness-b: line 1"},
		{"a stale custom resource", widget, isUp, stale, ready.Waiting, "not observed"},
		{"a stale workload", deployment, isUp, stale, ready.Waiting, "not observed"},
		{"another stale kind", "PodDisruptionBudget.policy", isUp, stale, ready.Ready, ""},
		{"opted out", deployment, directives{"readiness": "True"}, stale, ready.Ready, ""},
		{"opted out of the generation only", widget, directives{"readiness": "true", "readiness-a": "false"}, stale, ready.Waiting, "readiness-a is"},
		{"opted out and terminating", widget, directives{"readiness": "true"}, "metadata: {deletionTimestamp: now}", ready.Waiting, "terminating"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			vars := cel.Vars{Self: live(t, tc.fields)}
			assertVerdict(t, rulesOf(t, tc.kind, tc.given).Judge(t.Context(), schema.ParseGroupKind(tc.kind), vars, true), tc.state, tc.message)
		})
	}
}

func TestOnlyAPlainTrueOptsOut(t *testing.T) {
	optedOut := rulesOf(t, widget, directives{"readiness": "true"})
	assert.True(t, optedOut.OptsOut())
	assert.False(t, optedOut.HasExpressions())

	mixed := rulesOf(t, widget, directives{"readiness": "true", "readiness-a": "has(self.status)"})
	assert.False(t, mixed.OptsOut())
	assert.True(t, mixed.HasExpressions())
	assert.False(t, rulesOf(t, widget, nil).OptsOut())
}

func TestAFailedExpressionDoesNotQuoteASecret(t *testing.T) {
	rules := rulesOf(t, "Secret", directives{"readiness": "timestamp(self.data.a) < now"})
	verdict := rules.Judge(t.Context(), schema.GroupKind{Kind: "Secret"}, cel.Vars{Self: live(t, "kind: Secret, data: {a: hunter2}")}, false)
	assertVerdict(t, verdict, ready.Failed, "line 1")
	assert.NotContains(t, verdict.Message, "hunter2")
}

func TestAnEndedContextIsNotTheMembersFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	verdict := rulesOf(t, widget, directives{"readiness": "1 < 2"}).Judge(ctx, schema.ParseGroupKind(widget), cel.Vars{}, false)
	assertVerdict(t, verdict, ready.Waiting, "canceled")
}

func prefixed(prefix string) func(key string) string {
	return func(key string) string { return prefix + "/" + key }
}

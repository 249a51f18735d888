package annotations_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/merge"
)

func parse(t testing.TB, own, parent values) annotations.Directives {
	t.Helper()
	directives, err := annotations.Config{AllowOverrides: true}.Parse(own, parent)
	require.NoError(t, err)
	return directives
}

func requireFault(t testing.TB, err error, terminal bool, words ...string) {
	t.Helper()
	var bad *annotations.Error
	require.ErrorAs(t, err, &bad)
	require.Equal(t, terminal, bad.Terminal(), "Terminal of %v", err)
	require.Equal(t, printable.String(err.Error()), err.Error())
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	d := parse(t, values{
		"recreate": " True\n", "disable-reconciliation": "FALSE", "deletion-strategy": "Foreground ",
		"reconcile-interval": " 1h30m", "ignore-fields": "spec.replicas,\ndata['a,b']\n", "replace": " ", "overrides": "",
	}, nil)
	assert.True(t, d.Recreate)
	assert.False(t, d.DisableReconciliation)
	assert.Equal(t, annotations.Foreground, d.DeletionStrategy)
	assert.Equal(t, 90*time.Minute, d.ReconcileInterval)
	require.Len(t, d.IgnoreFields, 2)
	assert.Equal(t, `data["a,b"]`, d.IgnoreFields[1].String())
	assert.False(t, d.HasExpressions())
	assert.Empty(t, d.Warnings)
}

func TestCallersDoNotShareIgnoreFields(t *testing.T) {
	own := values{"ignore-fields": "spec.replicas"}
	parse(t, own, nil).IgnoreFields[0] = merge.Path{}
	assert.Equal(t, "spec.replicas", parse(t, own, nil).IgnoreFields[0].String())
}

var malformed = []struct{ key, value, want string }{
	{"replace", "has(self.data.a)", "put a condition in eno.azure.io/replace-when"},
	{"replace", "1", "not a boolean"},
	{"disable-updates", "yes", "not a boolean"},
	{"disable-reconciliation", "on", "not a boolean"},
	{"recreate", "t", "not a boolean"},
	{"replace-when", "self.a ==", "line 1, column 10"},
	{"replace-when", "pathManagedByEno", "only in an override"},
	{"reconcile-interval", "30", "with a unit"},
	{"reconcile-interval", "-1s", "is negative"},
	{"deletion-strategy", "delete", "orphan or foreground"},
	{"ignore-fields", "a, b[", "path `b[`, position 3"},
	{"overrides", "[]", "set AllowOverrides"},
	{"replace_when", "true", "did you mean eno.azure.io/replace-when?"},
	{"Replace", "", "did you mean eno.azure.io/replace?"},
	{"ignoreFields", "a", "did you mean eno.azure.io/ignore-fields?"},
	{"disable-update", "true", "did you mean eno.azure.io/disable-updates?"},
	{"eno.azure.io/recreate", "true", `without its prefix, as "recreate"`},
	{"\x1b[2J", "true", `eno.azure.io/\x1b[2J`},
	{"", "true", "no such directive"},
}

func TestMalformedDirectives(t *testing.T) {
	for _, tc := range malformed {
		_, err := annotations.Config{}.Parse(values{tc.key: tc.value}, nil)
		requireFault(t, err, true, printable.String("eno.azure.io/"+tc.key), tc.want)
	}
	_, err := annotations.Config{}.Parse(values{"replace-when": "=="}, nil)
	assert.ErrorAs(t, err, new(*cel.Error))
}

func TestOversizedDirectives(t *testing.T) {
	_, err := annotations.Config{}.Parse(values{"ignore-fields": strings.Repeat(",", limits.DirectiveBytes+1)}, nil)
	requireFault(t, err, true, "longer than the limit")

	_, err = annotations.Config{}.Parse(values{strings.Repeat("k", 1<<20): ""}, nil)
	requireFault(t, err, true, "no such directive")
	assert.Less(t, len(err.Error()), 200)
}

func TestTheSameFaultsGiveTheSameText(t *testing.T) {
	for want, own := range map[string]values{
		"eno.azure.io/a:":       {"c": "", "b": "", "a": "", "replace": "x"},
		"eno.azure.io/replace:": {"recreate": "x", "replace": "x", "ignore-fields": "["},
	} {
		for range 20 {
			_, err := annotations.Config{}.Parse(own, nil)
			requireFault(t, err, true, want)
		}
	}
}

func TestEnosOtherDirectivesWarn(t *testing.T) {
	d := parse(t, values{
		"readiness": "true", "readiness-group": "1", "readiness-blank": "", "deletion-group": "1", "fail-open": "true",
		"use-default-reconcile-interval": "true",
	}, nil)
	require.Len(t, d.Warnings, 5)
	assert.IsIncreasing(t, d.Warnings)
	assert.Equal(t, "annotation eno.azure.io/deletion-group has no effect outside Eno or a set", d.Warnings[0])
}

func TestAParentLendsWhatTheObjectLacks(t *testing.T) {
	parent := values{
		"disable-reconciliation": "true", "deletion-strategy": "orphan", "reconcile-interval": "1m",
		"recreate": "true", "ignore-fields": "[", "overrides": "[", "typo": "x", "readiness": "true",
	}
	d := parse(t, nil, parent)
	assert.True(t, d.DisableReconciliation)
	assert.Equal(t, annotations.Orphan, d.DeletionStrategy)
	assert.Equal(t, time.Minute, d.ReconcileInterval)
	assert.False(t, d.Recreate)
	assert.Empty(t, d.Warnings)

	d = parse(t, values{"disable-reconciliation": "false", "deletion-strategy": "", "reconcile-interval": "2m"}, parent)
	assert.False(t, d.DisableReconciliation)
	assert.Empty(t, d.DeletionStrategy)
	assert.Equal(t, 2*time.Minute, d.ReconcileInterval)
}

func TestAParentsMisspeltDirectiveWarns(t *testing.T) {
	d := parse(t, nil, values{"disable-reconcyliation": "true", "Replace": "true", "recreat": "true", "replicas": "3"})
	assert.False(t, d.DisableReconciliation)
	assert.Equal(t, []string{
		"annotation eno.azure.io/Replace of the parent has no effect; did you mean eno.azure.io/replace?",
		"annotation eno.azure.io/disable-reconcyliation of the parent has no effect; did you mean eno.azure.io/disable-reconciliation?",
	}, d.Warnings)
}

func TestReplaceAndReplaceWhenAreLentAsAPair(t *testing.T) {
	for _, tc := range []struct {
		own, parent values
		want        annotations.Strategy
	}{
		{nil, values{"replace": "true"}, annotations.Replace},
		{values{"recreate": "true"}, values{"replace-when": "true"}, annotations.Replace},
		{values{"replace-when": "false"}, values{"replace": "true"}, annotations.SSA},
		{values{"replace": "false"}, values{"replace-when": "true"}, annotations.SSA},
		{values{"replace-when": ""}, values{"replace": "true"}, annotations.SSA},
		{values{"replace": "true"}, values{"replace": "broken", "replace-when": "=="}, annotations.Replace},
	} {
		decision, err := parse(t, tc.own, tc.parent).Decide(t.Context(), existing(nil))
		require.NoError(t, err)
		assert.Equal(t, tc.want, decision.Strategy, "%v", tc)
	}
}

func TestAParentsFaultNamesTheParent(t *testing.T) {
	_, err := annotations.Config{}.Parse(nil, values{"disable-updates": "x"})
	requireFault(t, err, true, "eno.azure.io/disable-updates of the parent")

	_, err = annotations.Config{}.Parse(nil, values{"replace": "true", "replace-when": "true"})
	requireFault(t, err, true, "of the parent")
	require.ErrorIs(t, err, annotations.ErrBothReplace)
}

func FuzzDirectives(f *testing.F) {
	for _, tc := range malformed {
		f.Add(tc.key, tc.value, "replace", "true")
	}
	f.Add("ignore-fields", "a[*].b, c", "replace-when", "self.a > 1")
	f.Add("readiness-\x00", "x", "reconcile-interval", "1s")
	f.Fuzz(func(t *testing.T, key, value, parentKey, parentValue string) {
		directives, err := annotations.Config{}.Parse(values{key: value}, values{parentKey: parentValue})
		if err != nil {
			requireFault(t, err, true)
			return
		}
		decision, err := directives.Decide(t.Context(), existing(object{"a": int64(1)}))
		if err != nil {
			requireFault(t, err, false)
			return
		}
		require.NotEqual(t, decision.Skip == 0, decision.Strategy == "")
		for _, warning := range directives.Warnings {
			require.Equal(t, printable.String(warning), warning)
		}
	})
}

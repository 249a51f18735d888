package main

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestAPlanIsADiffAndWritesNothing(t *testing.T) {
	p, _ := onFake(t)
	before := configMap("name: a", `file: "1\n2\n3\n4\n5\n6\n7", old: gone, port: "80"`)
	p.text(before)
	after := configMap("name: a", `file: "1\n2\n3\n4\nfive\n6\n7", new: here, port: "8080"`)
	assert.Equal(t, output{stdout: `ConfigMap default/a would be updated (ssa)
  ~ data.file
        3
        4
      - 5
      + five
        6
        7
  + data.new
      + here
  - data.old
      - gone
  ~ data.port
      - "80"
      + "8080"
`}, p.text(after, "--plan"))
	assert.Equal(t, reconcile.Unchanged, p.one(before).Action)
}

func TestAPlanShowsNoSecretValue(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter"
	p, _ := onFake(t)
	p.text(secret + "2}}")
	for _, format := range []string{"text", "json"} {
		out := p.text(secret+"3}}", "--plan", "-o", format)
		assert.Contains(t, out.stdout, "data.password")
		assert.NotContains(t, out.stdout+out.stderr, "hunter")
		assert.NotContains(t, out.stdout+out.stderr, "aHVudGVy")
	}
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	env := func(name, value string) func(string) string {
		return func(asked string) string { return map[string]string{name: value}[asked] }
	}
	assert.True(t, wantsColour(true, env("TERM", "xterm")))
	assert.False(t, wantsColour(false, env("TERM", "xterm")))
	assert.False(t, wantsColour(true, env("NO_COLOR", "1")))
	assert.False(t, wantsColour(true, env("TERM", "dumb")))

	text := textReporter{system{colour: true}, true, "us"}.describe(reconcile.Result{Changes: []merge.Change{{Path: "a", From: 1, To: 2, Manager: "hpa"}}})
	for _, want := range []string{"\x1b[33m~ a (owned by hpa)\x1b[0m\n", "\x1b[31m- 1\x1b[0m\n", "\x1b[32m+ 2\x1b[0m\n"} {
		assert.Contains(t, text, want)
	}
}

func TestControlCharactersAreNeverRaw(t *testing.T) {
	const hostile = "\x1b[2J\x7f\u009b\u202e\U000e0001\r"
	result := reconcile.Result{
		Ref: reconcile.Ref{Kind: hostile, Namespace: hostile, Name: hostile}, Action: reconcile.Skipped, Reason: hostile,
		Changes:  []merge.Change{{Path: hostile, From: hostile + "\n", To: map[string]any{hostile: hostile}, Manager: hostile}},
		Warnings: []string{hostile},
	}
	var text, lines strings.Builder
	for _, failure := range []error{nil, errors.New(hostile)} {
		require.NoError(t, textReporter{system{stdout: &text, stderr: &text}, true, "us"}.report(result, failure))
		require.NoError(t, jsonReporter{&lines}.report(result, failure))
	}
	all := strings.ReplaceAll(text.String()+lines.String(), "\n", "")
	assert.NotRegexp(t, `\p{C}`, all)

	var l line
	require.NoError(t, json.NewDecoder(strings.NewReader(lines.String())).Decode(&l))
	assert.Equal(t, hostile, l.Name)
}

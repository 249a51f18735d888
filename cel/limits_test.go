package cel_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// largeVars holds an object with 5,000 env entries of 1.5 MiB in all, and 1 MiB of text.
func largeVars() cel.Vars {
	env, data := make([]any, 5000), object{}
	for i := range env {
		name := fmt.Sprint("VAR_", i)
		env[i], data[name] = object{"name": name, "value": strings.Repeat("v", 300)}, ""
	}
	obj := object{"kind": "Widget", "env": env, "data": data, "text": strings.Repeat("x", 1<<20)}
	return cel.Vars{Self: obj, Desired: obj}
}

var largeTruths = []string{
	"self.env.all(e, has(e.value) && e.name.startsWith('VAR_') && !e.value.contains('secret'))",
	"!self.env.exists(e, e.name in ['A', 'B', 'C'] || e.value.matches('^v+x$'))",
	"self.env.filter(e, e.value != '').map(e, e.name.lowerAscii()).sort().size() == 5000",
	"self.env.all(e, e.name in desired.data && size(desired.env) > 0 && desired.env != null)",
	"self.data.all(k, self.data[k] == '')",
	"self == desired && self.text.matches('^x+$')",
	"sets.contains(self.env.map(e, e.name), ['VAR_4999'])",
}

func TestLargeObjectsAreWithinTheCostLimit(t *testing.T) {
	vars := largeVars()
	for _, expression := range largeTruths {
		got, err := compile(t, expression).Bool(t.Context(), vars)
		require.NoError(t, err, expression)
		assert.True(t, got, expression)
	}
	_, err := compile(t, "self").Value(t.Context(), vars)
	require.NoError(t, err)
}

var (
	// sharedParts is a list of 2^40 parts that takes no work to make.
	sharedParts = "[1]" + strings.Repeat(".map(a, [a, a])", 40)

	runaways = map[string]string{
		"nested loops":   "self.env.all(a, self.env.all(b, self.env.all(c, true)))",
		"no calls":       "self.env.map(a, self.env.filter(b, false))",
		"swallowed":      "self.env.all(a, self.env.all(b, true)) || true",
		"map keys":       "self.env.all(a, self.data.exists(k, true))",
		"replace":        "self.text.replace('', self.text)",
		"join":           "self.env.map(e, e.name).join(self.text)",
		"doubled text":   "[self.text]" + strings.Repeat(".map(s, s + s)", 40),
		"doubled list":   "[self.env]" + strings.Repeat(".map(l, l + l)", 40),
		"repeated text":  "self.env.map(e, self.text).join()",
		"range":          "self.env.map(e, lists.range(1000000))",
		"split":          "self.env.map(e, self.text.split(''))",
		"search":         "self.text.indexOf(self.text.substring(500000) + 'y')",
		"regex":          "self.text.matches('(x?){1000}y')",
		"distinct":       "lists.range(100000).distinct()",
		"sets":           "sets.equivalent(lists.range(100000), lists.range(100000))",
		"in":             "self.env.all(e, self.env[4999] in self.env)",
		"shared equals":  sharedParts + " == " + sharedParts,
		"shared flatten": sharedParts + ".flatten(40)",
		"shared format":  "'%s'.format(" + sharedParts + ")",
	}
	// slowRunaways do much of the work that the limit allows before they are refused.
	slowRunaways = []string{"nested loops", "swallowed", "map keys", "range", "split", "shared equals", "shared flatten", "shared format"}
)

func TestRunawayEvaluationsAreRefused(t *testing.T) {
	vars := largeVars()
	for name, expression := range runaways {
		t.Run(name, func(t *testing.T) {
			if slices.Contains(slowRunaways, name) && !testsize.Full() {
				t.Skip("it is slow; hack/test.sh without -race runs it")
			}
			_, err := compile(t, expression).Value(t.Context(), vars)
			assert.ErrorContains(t, err, fmt.Sprint("costs more than the limit of ", limits.ExpressionCost))
		})
	}
	_, err := compile(t, sharedParts).Value(t.Context(), vars)
	assert.ErrorContains(t, err, "too large")
}

func TestOversizedExpressionsAreRefused(t *testing.T) {
	longest := "'" + strings.Repeat("x", limits.ExpressionBytes-2) + "'"
	compile(t, longest)
	compile(t, strings.Repeat("has(self.a) || ", 1000)+"true")
	for expression, want := range map[string]string{
		longest + " ": "longer than the limit",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000): "nests too deeply",
		"self" + strings.Repeat(".a", 5000):                   "nests too deeply",
		"[1]" + strings.Repeat(".map(a, {a: a})", 40):         "computed keys",
	} {
		_, err := cel.Compile(expression)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheContextStopsAnEvaluation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	vars, turns := largeVars(), 0
	vars.PathManaged = func() bool {
		turns++
		cancel()
		return true
	}
	_, err := compile(t, "self.env.all(e, pathManagedByEno)").Bool(ctx, vars)
	require.ErrorIs(t, err, context.Canceled)
	assert.Less(t, turns, 1000)

	_, err = compile(t, "true").Bool(ctx, vars)
	require.ErrorIs(t, err, context.Canceled)
}

func BenchmarkLoopOverLargeObject(b *testing.B) {
	vars, program := largeVars(), compile(b, largeTruths[0])
	for b.Loop() {
		if _, err := program.Bool(b.Context(), vars); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	vars := largeVars()
	for _, name := range slices.Sorted(maps.Keys(runaways)) {
		program := compile(b, runaways[name])
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := program.Value(b.Context(), vars); err == nil {
					b.Fatal("not refused")
				}
			}
		})
	}
}

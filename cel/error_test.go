package cel_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/printable"
)

var compileFaults = map[string]string{
	"":                               "ends too early",
	"self.data.a ==":                 "line 1, column 15: the expression ends too early",
	"self.a == 1 &&\n  self.b = 2":   "line 2, column 10: syntax error",
	"self.data.a == 'hunter2":        "column 16: syntax error",
	"self.data.a 'hunter2'":          "column 13: syntax error",
	"self.data.a == hunter2":         "column 16: unknown name",
	"hunter2(self)":                  "unknown name",
	"has(self.data['hunter2'])":      "has() takes a field",
	"1 + 'hunter2'":                  "column 3: found no matching overload for '_+_' applied to '(int, string)'",
	"'hunter2'.a":                    "type 'string' does not support field selection",
	"'hunter2'.all(c, true)":         "loop over a list or a map",
	"'hunter2' && true":              "expected type 'bool' but found 'string'",
	"'%hunter2'.format([1])":         "not valid CEL",
	"compareResourceQuantities('1')": "no matching overload",
}

func TestCompileErrorsGiveThePositionAndQuoteNothing(t *testing.T) {
	for expression, want := range compileFaults {
		_, err := cel.Compile(expression)
		require.ErrorAs(t, err, new(*cel.Error), expression)
		assert.ErrorContains(t, err, want, expression)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEvaluationErrors(t *testing.T) {
	for expression, want := range map[string]string{
		"true &&\nself.data.missing == 'x'":                  "line 2, column 10: no such key: missing; test for it with has()",
		`self.data['\x1b[2J']`:                               `no such key: \x1b[2J`,
		"self.spec.list[2]":                                  "index out of bounds: 2",
		"self.data.a + 1":                                    "column 13: no such overload",
		"self.data.a > 1":                                    "column 13: no such overload",
		"size(self.spec.big)":                                "column 5: no such overload",
		"1 / (self.spec.cpu - 1)":                            "column 3: division by zero",
		"compareResourceQuantities('lots', '1')":             "is not a quantity",
		"compareResourceQuantities(self.spec, '1')":          "is not a quantity",
		"compareResourceQuantities('1e999999999', '1') == 0": "is not a quantity",
		"compareResourceQuantities('1', '1e-99999999') == 0": "is not a quantity",
		"0.0 / 0.0":             "cannot hold",
		"{1: 2}":                "map key of type int",
		"[type(1)]":             "cannot hold",
		"18446744073709551615u": "cannot hold",
	} {
		_, err := compile(t, expression).Value(t.Context(), sampleVars())
		var failed *cel.Error
		require.ErrorAs(t, err, &failed, expression)
		assert.ErrorContains(t, err, want, expression)
		isMissing := strings.Contains(want, "no such key") || strings.Contains(want, "out of bounds")
		assert.Equal(t, isMissing, failed.MissingKey, expression)
	}
}

func TestAConditionMustGiveABoolean(t *testing.T) {
	_, err := compile(t, "self.data.a").Bool(t.Context(), sampleVars())
	assert.ErrorContains(t, err, "gives string, not a boolean")
}

func TestNoSecretValueIsInAnError(t *testing.T) {
	data := object{"password": "hunter2"}
	for _, variable := range []string{"self", "desired", "parent", "composition"} {
		for _, form := range []string{
			"self[%s]", "timestamp(%s)", "duration(%s)", "int(%s)", "'a'.matches('(' + %s)", "now.getHours(%s)",
			"('%%' + %s).format([1])", "compareResourceQuantities(%s, '1')", "{'a': 1}[%s]", "[1][%s]", "%s",
		} {
			expression := fmt.Sprintf(form, variable+".data.password")
			for _, secret := range []object{{"kind": "Secret", "data": data}, {"data": data}} {
				vars := map[string]cel.Vars{
					"self": {Self: secret}, "desired": {Desired: secret}, "parent": {Parent: secret}, "composition": {Parent: secret},
				}[variable]
				_, err := compile(t, expression).Bool(t.Context(), vars)
				require.Error(t, err, expression)
				assert.NotContains(t, fmt.Sprintf("%v %#v", err, err), "hunter2", expression)
				assert.NoError(t, errors.Unwrap(err), expression)
			}
		}
	}
}

func TestASecretsErrorKeepsThePositionAndTheKind(t *testing.T) {
	program := compile(t, "self.data[self.data.key] == ''")
	data := object{"key": "hunter2"}

	_, err := program.Bool(t.Context(), cel.Vars{Self: object{"kind": "ConfigMap", "data": data}})
	require.ErrorContains(t, err, "line 1, column 10: no such key: hunter2;")
	_, err = program.Bool(t.Context(), cel.Vars{Self: object{"kind": "Secret", "data": data}})
	require.ErrorContains(t, err, "line 1, column 10: no such key; test for it with has()")
}

func FuzzExpression(f *testing.F) {
	for _, expression := range truths {
		f.Add(expression)
	}
	for expression := range compileFaults {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		program, err := cel.Compile(expression)
		if err == nil {
			_, err = program.Value(t.Context(), sampleVars())
		}
		if err != nil {
			require.ErrorAs(t, err, new(*cel.Error))
			require.Equal(t, printable.String(err.Error()), err.Error())
		}
	})
}

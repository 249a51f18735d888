package cel

import (
	"fmt"
	"math/rand"
	"strings"
	"testing"

	"github.com/google/cel-go/common/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// Metering takes over how cel-go makes calls and runs loops. These tests compare its results with
// those that plain cel-go gives for the same expressions.

var meteredSample = Vars{Self: map[string]any{
	"text": "a,b", "number": int64(2), "ratio": 0.5, "on": true, "unset": nil, "empty": []any{},
	"texts": []any{"b", "a", "b"}, "numbers": []any{int64(3), int64(1)}, "nested": []any{[]any{int64(1)}, []any{}},
	// A loop over more keys than one would show plain cel-go's random order.
	"map": map[string]any{"a": int64(1)},
}}

// operands are dynamic, so that each overload is chosen at run time, or found missing.
var operands = []string{
	"self.text", "self.number", "self.ratio", "self.on", "self.unset", "self.empty", "self.texts", "self.numbers",
	"self.nested", "self.map", "self.absent", "dyn(0)", "dyn(-1)", "dyn(1u)", "dyn('')", "dyn('a')", "dyn('1')", "dyn('%s')", "dyn(b'a')",
	"dyn(timestamp(1))", "dyn(duration('1h'))", "dyn(optional.of(1))",
}

// forms have a _ for each operand.
var forms = strings.Split(`_ == _; _ != _; _ < _; _ >= _; _ + _; _ - _; _ * _; _ / _; _ % _; -(_); !(_); _ && _; _ || _; _ ? _ : _; _ in _;
	_[_]; _[?_]; _.a; _.?a.orValue(_); has(_.a); [_, _]; {'k': _}; size(_); _.size(); type(_) == type(_);
	int(_); uint(_); double(_); string(_); bytes(_); bool(_); timestamp(_); duration(_); _.getHours(); _.getDate(_);
	_.contains(_); _.startsWith(_); _.endsWith(_); _.matches(_); matches(_, _); _.charAt(_); _.indexOf(_); _.lastIndexOf(_, _);
	_.lowerAscii(); _.upperAscii(); _.trim(); _.replace(_, _); _.replace(_, _, 1); _.split(_); _.split(_, 1); _.substring(_); _.join(); _.join(_);
	_.format([_]); strings.quote(_); _.reverse(); _.slice(0, _); _.flatten(); _.flatten(_); _.distinct(); _.sort(); _.sortBy(x, x);
	lists.range(_); sets.contains(_, _); sets.intersects(_, _); sets.equivalent(_, _); base64.encode(_); base64.decode(_);
	_.first(); _.last(); optional.ofNonZeroValue(_); optional.unwrap([_]); _.optMap(x, [x]); compareResourceQuantities(_, _);
	_.all(x, x == _); _.exists(x, x != _); _.exists_one(x, x == _); _.map(x, [x, _]); _.filter(x, x != _); (self.on ? _ : _).map(x, x)`, ";")

func fillIn(form string, operand func() string) string {
	var expression strings.Builder
	for i, char := range form {
		if char == '_' && !strings.HasSuffix(form[:i], "exists") {
			expression.WriteString(operand())
		} else {
			expression.WriteRune(char)
		}
	}
	return expression.String()
}

// compareWithPlain reports whether the expression gave a value.
func compareWithPlain(t *testing.T, expression string) bool {
	t.Helper()
	env, err := sharedEnvironment()
	require.NoError(t, err)
	checked, err := env.check(expression)
	require.NoError(t, err, expression)
	plain, plainErr := env.Program(checked)
	metered, err := compile(expression)
	require.NoError(t, plainErr, expression)
	require.NoError(t, err, expression)

	want, _, wantErr := plain.Eval(newEvaluation(t.Context(), meteredSample))
	got, _, gotErr := metered.program.Eval(newEvaluation(t.Context(), meteredSample))
	if wantErr != nil {
		if assert.Error(t, gotErr, expression) {
			assert.Equal(t, classify(evalFaults, wantErr.Error()).kind, classify(evalFaults, gotErr.Error()).kind, "%s: %v and %v", expression, wantErr, gotErr)
		}
		return false
	}
	if assert.NoError(t, gotErr, expression) {
		assert.Equal(t, types.Format(want), types.Format(got), expression)
	}
	return true
}

func TestMeteringChangesNoCall(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	anyOperand := func() string { return operands[random.Intn(len(operands))] }
	values := 0
	compare := func(expression string) {
		if compareWithPlain(t, expression) {
			values++
		}
	}
	for _, form := range forms {
		// Most calls take operands of one type, which chance would seldom bring together.
		for _, same := range operands {
			compare(fillIn(form, func() string { return same }))
		}
		for range testsize.Of(3, len(operands)) {
			compare(fillIn(form, anyOperand))
		}
	}
	assert.Greater(t, values, testsize.Of(300, 500), "too few expressions give a value for the comparison to mean much")
}

func TestMeteringChangesNoNestedExpression(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	var nested func(depth int) string
	nested = func(depth int) string {
		if depth == 0 {
			return operands[random.Intn(len(operands))]
		}
		return fmt.Sprintf("dyn(%s)", fillIn(forms[random.Intn(len(forms))], func() string { return nested(random.Intn(depth)) }))
	}
	expressions, values := testsize.Of(300, 3000), 0
	for range expressions {
		if compareWithPlain(t, nested(3)) {
			values++
		}
	}
	assert.Greater(t, values, expressions/30, "too few expressions give a value for the comparison to mean much")
}

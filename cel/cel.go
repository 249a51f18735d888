// Package cel compiles and evaluates conditions on Kubernetes objects, written in the Common
// Expression Language.
//
// The directives replace-when, overrides and readiness are evaluated by this package. Use it to test such
// an expression without a cluster: call [Compile], and then [Program.Bool] or [Program.Value].
//
// An expression sees the variables of [Vars]. Besides standard CEL, it may use:
//
//   - optional syntax, as in self.?spec.paused.orValue(false);
//   - cel-go's strings, lists, sets and encoders extensions;
//   - compareResourceQuantities(a, b), which gives -1, 0 or 1 for quantities such as '500m' and '2Gi'.
//
// Loops visit a map's keys in sorted order, so the same input always gives the same result.
package cel

import (
	"context"
	"fmt"
	"slices"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/memory"
)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	program celgo.Program
	source  *ast.SourceInfo
	// names are the variables that the expression mentions.
	names []string
}

var programs memory.Parsed[string, *Program]

// Compile parses an expression and checks its types. Recent programs are cached, so it is cheap to
// compile the same text on every reconcile.
//
// An invalid or oversized expression gives an [*Error]. Its text never quotes the expression, which may
// contain a secret.
func Compile(expression string) (*Program, error) {
	if len(expression) > limits.ExpressionBytes {
		return nil, &Error{message: fmt.Sprintf("the expression is longer than the limit of %d bytes; shorten it", limits.ExpressionBytes)}
	}
	return programs.Get(expression, len(expression), compile)
}

func compile(expression string) (*Program, error) {
	env, err := sharedEnvironment()
	if err != nil {
		return nil, &Error{message: "setting up CEL: " + err.Error()}
	}
	checked, err := env.check(expression)
	if err != nil {
		return nil, err
	}
	tree := checked.NativeRep()
	program, err := env.Program(checked, celgo.CustomDecoratorV2(newMetering(env, tree).decorate))
	if err != nil {
		return nil, &Error{message: invalidCEL}
	}
	return &Program{program: program, source: tree.SourceInfo(), names: namesIn(tree)}, nil
}

func namesIn(tree *ast.AST) []string {
	var names []string
	for _, reference := range tree.ReferenceMap() {
		if reference.Name != "" && !slices.Contains(names, reference.Name) {
			names = append(names, reference.Name)
		}
	}
	return names
}

// Uses reports whether the expression mentions a variable, such as "self". If it does not, you can leave
// that field of [Vars] unset.
func (p *Program) Uses(variable string) bool { return slices.Contains(p.names, variable) }

// Bool evaluates a condition. It returns an [*Error] if the evaluation fails, if the result is not a
// boolean, or if ctx ends. It also does if the evaluation reaches the cost limit, as nested loops over
// thousands of items do.
func (p *Program) Bool(ctx context.Context, vars Vars) (bool, error) {
	result, err := p.eval(newEvaluation(ctx, vars))
	if err != nil {
		return false, err
	}
	b, ok := result.(types.Bool)
	if !ok {
		return false, &Error{message: "the expression gives " + result.Type().TypeName() + ", not a boolean; compare it with something"}
	}
	return bool(b), nil
}

// Value evaluates an expression of any type. It returns a JSON value that shares nothing with vars: nil,
// bool, int64, float64, string, []any or map[string]any. An empty optional becomes nil, bytes become
// base64, a timestamp becomes RFC 3339 text, and a duration becomes text such as "1h30m0s".
//
// The evaluation can fail as in [Program.Bool]. A result that is too large for a Kubernetes object, or
// that has no JSON form, gives an [*Error] too.
func (p *Program) Value(ctx context.Context, vars Vars) (any, error) {
	result, err := p.eval(newEvaluation(ctx, vars))
	if err != nil {
		return nil, err
	}
	// Parts of a result can be shared, so it may be far larger than the work that made it.
	if weigh(result, resultWeight) > resultWeight {
		return nil, &Error{message: "the expression gives a value that is too large for an object; select less"}
	}
	return toJSON(result)
}

func (p *Program) eval(e *evaluation) (ref.Val, error) {
	if err := e.ctx.Err(); err != nil {
		return nil, cancelled(err)
	}
	result, _, err := p.program.Eval(e)
	switch {
	case e.stopped != nil:
		return nil, e.stopped
	case err != nil:
		return nil, evalError(err, p.source, e.vars.includeSecret())
	}
	return result, nil
}

package cel

import (
	"fmt"
	"slices"
	"sync"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/ext"

	"github.com/kconverge/kconverge/internal/limits"
)

// environment is the variables and functions that every expression sees.
type environment struct {
	*celgo.Env
	// bindings holds the functions' implementations, by overload ID and by name.
	bindings map[string]*functions.Overload
}

var sharedEnvironment = sync.OnceValues(func() (*environment, error) {
	// Objects are dynamic, as in Eno. With a map type, `self != null` would not compile.
	object := celgo.DynType
	env, err := celgo.NewEnv(
		// Each extension is pinned to a version. A program that imports this library may build with a
		// newer cel-go. That must neither change what an expression means, nor add a function whose cost
		// we do not meter.
		celgo.OptionalTypes(celgo.OptionalTypesVersion(2)),
		ext.Strings(ext.StringsVersion(5)),
		ext.Lists(ext.ListsVersion(4)),
		ext.Sets(ext.SetsVersion(0)),
		ext.Encoders(ext.EncodersVersion(1)),

		celgo.CrossTypeNumericComparisons(true),
		celgo.DefaultUTCTimeZone(true),
		celgo.Variable("self", object),
		celgo.Variable("desired", object),
		celgo.Variable("parent", object),
		celgo.Variable("composition", object),
		celgo.Variable("now", celgo.TimestampType),
		celgo.Variable(PathManagedVariable, celgo.BoolType),
		celgo.Function("compareResourceQuantities", celgo.Overload("compare_resource_quantities",
			[]*celgo.Type{celgo.DynType, celgo.DynType}, celgo.IntType, celgo.BinaryBinding(compareQuantities))),
		celgo.ParserRecursionLimit(limits.ExpressionNesting),
	)
	if err != nil {
		return nil, err
	}
	bindings := map[string]*functions.Overload{}
	for _, function := range env.Functions() {
		overloads, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range overloads {
			bindings[overload.Operator] = overload
		}
	}
	return &environment{env, bindings}, nil
})

// check parses an expression and checks its types. It applies the limits in between, since checking
// types can take exponential time.
func (env *environment) check(expression string) (*celgo.Ast, error) {
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, compileError(issues)
	}
	if len(ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), hasComputedKey)) > limits.ComputedKeyMaps {
		return nil, &Error{message: fmt.Sprintf(
			"the expression has more maps with computed keys than the limit of %d; use constant keys", limits.ComputedKeyMaps)}
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, compileError(issues)
	}
	return checked, nil
}

func hasComputedKey(e ast.NavigableExpr) bool {
	return e.Kind() == ast.MapKind && slices.ContainsFunc(e.AsMap().Entries(), func(entry ast.EntryExpr) bool {
		return entry.AsMapEntry().Key().Kind() != ast.LiteralKind
	})
}

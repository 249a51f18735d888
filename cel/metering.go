package cel

import (
	"cmp"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// metering charges the cost of each loop turn and call before it runs. cel-go's own cost tracker
// charges a call afterwards, when one replace() may have filled the memory, and its bookkeeping
// takes time quadratic in the length of a loop.
type metering struct {
	env *environment
	// turnCosts holds the size of each loop's body, by the ID of the loop's condition.
	turnCosts map[int64]int
	// ranges holds the IDs of the expressions that loops run over.
	ranges map[int64]bool
}

func newMetering(env *environment, tree *ast.AST) metering {
	m := metering{env: env, turnCosts: map[int64]int{}, ranges: map[int64]bool{}}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		loop := e.AsComprehension()
		m.ranges[loop.IterRange().ID()] = true
		ast.PostOrderVisit(loop.LoopStep(), ast.NewExprVisitor(func(ast.Expr) { m.turnCosts[loop.LoopCondition().ID()]++ }))
	}
	return m
}

// decorate is called by cel-go for each node of a program, and returns the node to run in its place.
func (m metering) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := node.(interpreter.InterpretableCall); ok {
		node = meterCall(m.env, call)
	}
	if cost, ok := m.turnCosts[node.ID()]; ok {
		return loopCondition{node, cost}, nil
	}
	if !m.ranges[node.ID()] {
		return node, nil
	}
	if attribute, ok := node.(interpreter.InterpretableAttribute); ok {
		return attributeRange{attribute}, nil
	}
	return valueRange{node}, nil
}

// loopCondition runs once for each turn of its loop, and pays for the turn.
type loopCondition struct {
	interpreter.InterpretableV2
	cost int
}

func (c loopCondition) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	evaluationOf(frame).charge(c.cost)
	return c.InterpretableV2.Exec(frame)
}

// valueRange is what a loop runs over, in a fixed order.
type valueRange struct{ interpreter.InterpretableV2 }

func (r valueRange) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return inOrder(frame, r.InterpretableV2.Exec(frame))
}

// attributeRange is a valueRange that stays an attribute, as the planner demands.
type attributeRange struct {
	interpreter.InterpretableAttribute
}

func (r attributeRange) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return inOrder(frame, r.InterpretableAttribute.Exec(frame))
}

// inOrder turns a map into its sorted keys. In Go's random order, a value built by a loop would
// differ on each reconcile, and be written each time.
func inOrder(frame *interpreter.ExecutionFrame, v ref.Val) ref.Val {
	m, ok := v.(traits.Mapper)
	if !ok {
		return v
	}
	evaluationOf(frame).charge(sortFactor * length(m))
	return types.NewRefValList(types.DefaultTypeAdapter, sortedKeys(m))
}

// sortedKeys orders keys of different types by the names of those types.
func sortedKeys(m traits.Mapper) []ref.Val {
	return slices.SortedFunc(items(m), func(a, b ref.Val) int {
		comparer, ok := a.(traits.Comparer)
		if !ok || a.Type() != b.Type() {
			return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
		}
		order, _ := comparer.Compare(b).(types.Int)
		return int(order)
	})
}

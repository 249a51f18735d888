package cel

import (
	"context"
	"fmt"

	"github.com/google/cel-go/interpreter"

	"github.com/kconverge/kconverge/internal/limits"
)

const (
	// evaluationName is how metered steps find their evaluation. No expression can spell it.
	evaluationName = "#evaluation"
	// contextInterval is the cost between two checks of the context.
	contextInterval = 1024
)

// evaluation is one run of a program: its variables, and the cost so far.
type evaluation struct {
	ctx       context.Context
	vars      Vars
	cost      int
	lastCheck int
	stopped   *Error
}

func newEvaluation(ctx context.Context, vars Vars) *evaluation {
	return &evaluation{ctx: ctx, vars: vars}
}

func evaluationOf(frame *interpreter.ExecutionFrame) *evaluation {
	e, _ := frame.ResolveName(evaluationName)
	return e.(*evaluation)
}

func (e *evaluation) ResolveName(name string) (any, bool) {
	if name == evaluationName {
		return e, true
	}
	return e.vars.resolve(name)
}

func (e *evaluation) Parent() interpreter.Activation { return nil }

// charge ends the evaluation if it cannot afford the next piece of work, or the context has ended.
func (e *evaluation) charge(cost int) {
	if cost > limits.ExpressionCost-e.cost {
		e.stop(&Error{message: fmt.Sprintf(
			"the evaluation costs more than the limit of %d; avoid loops within loops over large lists", limits.ExpressionCost)})
	}
	e.cost += cost
	if e.cost-e.lastCheck < contextInterval {
		return
	}
	e.lastCheck = e.cost
	if err := e.ctx.Err(); err != nil {
		e.stop(cancelled(err))
	}
}

// stop ends the evaluation with a panic that cel-go's Eval recovers from. Returning an error value would
// not stop it, because || and && can ignore one.
func (e *evaluation) stop(err *Error) {
	e.stopped = err
	panic(interpreter.EvalCancelledError{Message: err.message})
}

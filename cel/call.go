package cel

import (
	"cmp"

	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// meteredCall evaluates a call's arguments, pays for the call, and only then makes it.
type meteredCall struct {
	interpreter.InterpretableCall
	args    []interpreter.InterpretableV2
	binding *functions.Overload
	cost    costFunc
}

// equalities stand in for operators that cel-go's planner implements without a binding.
var equalities = map[string]*functions.Overload{
	operators.Equals:    {Binary: types.Equal},
	operators.NotEquals: {Binary: func(a, b ref.Val) ref.Val { return types.Bool(types.Equal(a, b) != types.True) }},
}

// meterCall leaves a call as it is if it does constant work, or if it evaluates its own arguments,
// as && and ?: do.
func meterCall(env *environment, call interpreter.InterpretableCall) interpreter.InterpretableV2 {
	binding := cmp.Or(equalities[call.Function()], env.bindings[call.OverloadID()], env.bindings[call.Function()])
	cost := costOf(call.Function())
	if binding == nil || binding.NonStrict || cost == nil {
		return call
	}
	return &meteredCall{InterpretableCall: call, args: call.Args(), binding: binding, cost: cost}
}

func (c *meteredCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Exec(frame)
		if types.IsError(args[i]) {
			return args[i]
		}
	}
	evaluationOf(frame).charge(c.cost(args))
	result := c.invoke(args)
	if err, failed := result.(*types.Err); failed {
		// Some of cel-go's errors are shared values, so the position goes on a new one.
		return types.NewErrWithNodeID(c.ID(), "%s", err.Error())
	}
	return result
}

// invoke chooses among the forms of a binding as cel-go's interpreter does.
func (c *meteredCall) invoke(args []ref.Val) ref.Val {
	switch b := c.binding; {
	case b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
		if receiver, ok := args[0].(traits.Receiver); ok {
			return receiver.Receive(c.Function(), c.OverloadID(), args[1:])
		}
		return types.NewErr("no such overload: %s", c.Function())
	case len(args) == 1 && b.Unary != nil:
		return b.Unary(args[0])
	case len(args) == 2 && b.Binary != nil:
		return b.Binary(args[0], args[1])
	default:
		return b.Function(args...)
	}
}

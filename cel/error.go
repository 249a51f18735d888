package cel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"

	"github.com/kconverge/kconverge/internal/printable"
)

// Error is an expression that does not compile, or an evaluation that failed.
// Its text gives the position, the cause and the way out.
type Error struct {
	// Line and Column give the place in the expression, counted from 1. They are 0 where the
	// error is about the whole expression.
	Line, Column int
	// MissingKey is true if the evaluation read a field or a list item that the object does not have.
	MissingKey bool

	message string
	cause   error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.message
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.message)
}

// Unwrap returns the context's error if that ended the evaluation, and otherwise nil.
func (e *Error) Unwrap() error { return e.cause }

func cancelled(err error) *Error {
	return &Error{message: "the evaluation was stopped: " + err.Error(), cause: err}
}

func errorAt(location common.Location, message string) *Error {
	if location.Line() < 1 {
		return &Error{message: message}
	}
	return &Error{Line: location.Line(), Column: max(location.Column(), 0) + 1, message: message}
}

// A fault is one kind of cel-go's messages, recognised by its prefix. Those messages quote the expression
// and the values that it read, which may be secret. kind describes the fault without them.
type fault struct{ prefix, kind, wayOut string }

const (
	invalidCEL = "the expression is not valid CEL"
	missingKey = "no such key"
	// missingItem and missingComputedItem are cel-go's words for a list in an object, and for one
	// that the expression made.
	missingItem         = "index out of bounds"
	missingComputedItem = "index '"
)

// compileFaults without a kind are shown in cel-go's words, which name only types and functions.
var compileFaults = []fault{
	{"Syntax error: mismatched input '<EOF>'", "the expression ends too early", "complete it"},
	{"Syntax error", "syntax error", "check the quotes, brackets and operators here"},
	{"undeclared reference", "unknown name", "the variables are self, desired, parent and now, and text needs quotes"},
	{"invalid argument to has()", "has() takes a field, as in has(self.spec.paused)", "test another key with 'key' in self.data"},
	{"expression recursion limit", "the expression nests too deeply", "simplify it"},
	{"max recursion depth", "the expression nests too deeply", "simplify it"},
	{"found no matching overload", "", "convert the operands with int(), string() or the like"},
	{"type '", "", "select fields of objects and maps only"},
	{"expression of type", "", "loop over a list or a map"},
	{"expected type", "", "convert the value with int(), string() or the like"},
	{"", invalidCEL, "correct it at this place"},
}

var evalFaults = []fault{
	{missingKey, missingKey, "test for it with has(), or give a default as in self.?a.b.orValue(0)"},
	{missingItem, missingItem, "test size() first"},
	{missingComputedItem, missingItem, "test size() first"},
	{"no such overload", "an operand has the wrong type", "convert it with int(), string() or the like"},
	{"type conversion error", "a value cannot be converted", "test its form first"},
	{"division by zero", "division by zero", "test the divisor first"},
	{"modulus by zero", "modulus by zero", "test the divisor first"},
	{"optional.none()", "an optional is empty", "use orValue()"},
	{notAQuantity, notAQuantity, "give it values such as '500m' or '2Gi'"},
	{"", "an operation cannot take its operands", "check the values that the expression reads"},
}

// classify returns the first fault that matches. Each table's last entry matches every message.
func classify(faults []fault, message string) fault {
	return faults[slices.IndexFunc(faults, func(f fault) bool { return strings.HasPrefix(message, f.prefix) })]
}

func compileError(issues *celgo.Issues) *Error {
	first := issues.Errors()[0]
	f := classify(compileFaults, first.Message)
	if f.kind == "" {
		f.kind = excerpt(first.Message)
	}
	return errorAt(first.Location, f.kind+"; "+f.wayOut)
}

// evalError keeps no link to err, whose text may hold a Secret's value.
func evalError(err error, source *ast.SourceInfo, secret bool) *Error {
	var location common.Location = common.NoLocation
	var located *types.Err
	if errors.As(err, &located) {
		location = source.GetStartLocation(located.NodeID())
	}
	f := classify(evalFaults, err.Error())
	if !secret {
		f.kind = excerpt(err.Error())
	}
	e := errorAt(location, f.kind+"; "+f.wayOut)
	e.MissingKey = slices.Contains([]string{missingKey, missingItem, missingComputedItem}, f.prefix)
	return e
}

// excerpt makes a message of cel-go short enough for a log, and safe for a terminal.
func excerpt(message string) string {
	const length = 300
	if len(message) > length {
		message = strings.ToValidUTF8(message[:length], "") + "..."
	}
	return printable.String(message)
}

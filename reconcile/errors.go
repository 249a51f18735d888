package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/printable"
)

// ErrNotControlled is wrapped by the error of a call with [WithOwner] whose live object is not that
// owner's: for Apply one that another controls, and for Delete also one that nobody does.
var ErrNotControlled = errors.New("the owner does not control it")

// Conflict is a field that a write would change or remove, and another manager that holds it.
type Conflict struct {
	// Path is the field, as merge.ParsePath reads it.
	Path    string
	Manager string
}

// ConflictError is a write that the policy [Fail] stopped.
type ConflictError struct {
	// Conflicts are sorted by path. A field with two managers stands twice.
	Conflicts []Conflict
}

func (e *ConflictError) Error() string {
	held := make([]string, len(e.Conflicts))
	for i, c := range e.Conflicts {
		held[i] = fmt.Sprintf("`%s` is held by %q", c.Path, c.Manager)
	}
	return "conflict: " + brief(held) + "; ignore the field, adopt the manager, or give it the policy Force or Yield"
}

// ImmutableError is a valid manifest that no update can reach from the live object. It wraps the
// server's refusal.
type ImmutableError struct {
	// Fields are the fields that the server refused to change, in its own notation.
	Fields []string

	refusal error
	wayOut  string
}

func (e *ImmutableError) Error() string {
	return fmt.Sprintf("cannot change the immutable %s; %s: %s", brief(e.Fields), e.wayOut, abridge(fmt.Sprint(e.refusal)))
}

// Unwrap returns the server's refusal.
func (e *ImmutableError) Unwrap() error { return e.refusal }

// IsTerminal reports whether err is a fault in the input alone, so that trying the same input again
// cannot help. Conflicts, immutable fields, failed evaluations, unknown kinds and admission denials
// can all pass, so they are not terminal. Joined errors are terminal if each of them is.
func IsTerminal(err error) bool {
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case terminalError:
		return true
	case *annotations.Error:
		return err.Terminal()
	case interface{ Unwrap() error }:
		return IsTerminal(err.Unwrap())
	case interface{ Unwrap() []error }:
		return len(err.Unwrap()) > 0 && !slices.ContainsFunc(err.Unwrap(), func(e error) bool { return !IsTerminal(e) })
	default:
		return false
	}
}

// terminalError marks a fault in the input.
type terminalError struct{ error }

func (e terminalError) Unwrap() error { return e.error }

func terminalf(format string, args ...any) error { return terminalError{fmt.Errorf(format, args...)} }

// objectError names the object in front of every error that a call returns.
type objectError struct {
	ref   Ref
	cause error
}

func (e *objectError) Error() string {
	return e.ref.String() + ": " + printable.String(e.cause.Error())
}
func (e *objectError) Unwrap() error { return e.cause }

// brief joins the first few of many items.
func brief(items []string) string {
	const most = 10
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// abridge cuts the middle from a refusal that quotes a whole pod template.
func abridge(message string) string {
	const end = 200
	if len(message) <= 3*end {
		return message
	}
	return strings.ToValidUTF8(message[:end]+" … "+message[len(message)-end:], "")
}

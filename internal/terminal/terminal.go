// Package terminal marks the errors that lie in the input alone, so that no retry can mend them.
package terminal

import (
	"fmt"
	"slices"

	"github.com/kconverge/kconverge/annotations"
)

type marked struct{ error }

func (e marked) Unwrap() error { return e.error }

// Mark returns err as a terminal error. Nil stays nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Errorf is fmt.Errorf for a terminal error.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }

// Is reports whether err is terminal. Joined errors are terminal only if each of them is, because
// a retry may still mend one of the others.
func Is(err error) bool {
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case marked:
		return true
	case *annotations.Error:
		return err.Terminal()
	case interface{ Unwrap() error }:
		return Is(err.Unwrap())
	case interface{ Unwrap() []error }:
		canPass := func(one error) bool { return !Is(one) }
		return len(err.Unwrap()) > 0 && !slices.ContainsFunc(err.Unwrap(), canPass)
	default:
		return false
	}
}

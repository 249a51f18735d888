package annotations

import (
	"errors"

	"github.com/kconverge/kconverge/internal/printable"
)

// ErrBothReplace is the cause when replace and replace-when both have a value under [FailClosed].
var ErrBothReplace = errors.New("replace and replace-when both have a value")

// Error is a directive that is malformed, or that could not be judged. It never quotes a
// directive's value, apart from the paths in it.
type Error struct {
	// Key is the annotation's full key, prefix included.
	Key string

	cause error
	// lent is true if the value came from the parent.
	lent bool
	// canPass is true if another live object could give another outcome.
	canPass bool
}

func (e *Error) Error() string {
	where := "annotation " + printable.String(e.Key)
	if e.lent {
		where += " of the parent"
	}
	if e.cause == nil {
		return where
	}
	return where + ": " + e.cause.Error()
}

// Unwrap returns the cause, which may be or wrap [ErrBothReplace] or a *cel.Error.
func (e *Error) Unwrap() error { return e.cause }

// Terminal reports whether the fault lies in the input alone, so that trying again cannot help. It
// is false where the outcome depends on the live object.
func (e *Error) Terminal() bool { return !e.canPass }

func (c Config) fault(key string, cause error) *Error {
	return &Error{Key: c.fullKey(key), cause: cause}
}

// failure is a fault that showed only against the live object.
func (d *Directives) failure(key string, cause error) *Error {
	err := d.fault(key, cause)
	err.canPass = true
	return err
}

func (d *Directives) fault(key string, cause error) *Error {
	err := d.config.fault(key, cause)
	err.lent = d.borrows(key) && d.parent[key] != ""
	return err
}

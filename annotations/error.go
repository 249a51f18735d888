package annotations

import (
	"errors"

	"github.com/kconverge/kconverge/internal/printable"
)

// ErrBothReplace is the cause when replace and replace-when both have a value under [FailClosed].
var ErrBothReplace = errors.New("replace and replace-when both have a value")

// Error reports a directive that is malformed, or whose expression failed. Its text names the annotation
// and the way out. It never quotes a directive's value, apart from the paths in it, because the value may
// contain a secret.
type Error struct {
	// Key is the annotation's full key, prefix included.
	Key string

	cause error
	// fromParent is true if the parent lent the value.
	fromParent bool
	// dependsOnLive is true if another live object could give another outcome.
	dependsOnLive bool
}

func (e *Error) Error() string {
	where := "annotation " + printable.String(e.Key)
	if e.fromParent {
		where += " of the parent"
	}
	if e.cause == nil {
		return where
	}
	return where + ": " + e.cause.Error()
}

// Unwrap returns the cause, which may be or wrap [ErrBothReplace] or a *cel.Error.
func (e *Error) Unwrap() error { return e.cause }

// Terminal reports whether the directive itself is wrong, so that trying again cannot help. It is false
// if an expression or an override failed, because it may succeed once the live object has changed.
func (e *Error) Terminal() bool { return !e.dependsOnLive }

// inputError is for a fault in a directive itself, so it is terminal.
func (c Config) inputError(key string, cause error) *Error {
	return &Error{Key: c.fullKey(key), cause: cause}
}

// evaluationError is for a fault that showed only against the live object, so it is not terminal.
func (d *Directives) evaluationError(key string, cause error) *Error {
	err := d.inputError(key, cause)
	err.dependsOnLive = true
	return err
}

// inputError also says whether the faulty value is the parent's.
func (d *Directives) inputError(key string, cause error) *Error {
	err := d.config.inputError(key, cause)
	err.fromParent = d.borrows(key) && d.parent[key] != ""
	return err
}

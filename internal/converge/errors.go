package converge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/printable"
)

// ConflictError is a write that would take fields which other managers must keep.
type ConflictError struct {
	// Conflicts are sorted by path.
	Conflicts []engine.Conflict
}

func (e *ConflictError) Error() string {
	owned := make([]string, len(e.Conflicts))
	for i, c := range e.Conflicts {
		owned[i] = fmt.Sprintf("`%s` is owned by %q", c.Path, c.Manager)
	}
	return "conflict: " + printable.List(owned) + "; ignore the field, adopt the manager, or give it the policy Force or Yield in Conflicts.ByManager"
}

func conflict(conflicts []engine.Conflict) step {
	byPath := func(a, b engine.Conflict) int { return strings.Compare(a.Path, b.Path) }
	return failure{&ConflictError{slices.SortedStableFunc(slices.Values(conflicts), byPath)}}
}

// ImmutableError is a valid manifest that no update can reach from the live object.
type ImmutableError struct {
	// Fields are in the server's notation.
	Fields []string
	// Refusal is the server's error.
	Refusal error
	WayOut  string
}

func (e *ImmutableError) Error() string {
	return fmt.Sprintf("cannot change the immutable %s; %s: %s", printable.List(e.Fields), e.WayOut, printable.Abridge(fmt.Sprint(e.Refusal)))
}

func (e *ImmutableError) Unwrap() error { return e.Refusal }

package converge

import (
	"slices"
	"time"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// Action is what a call did. The values are those of reconcile.Action.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Recreated Action = "recreated"
	Deleted   Action = "deleted"
	Unchanged Action = "unchanged"
	Skipped   Action = "skipped"
)

// IsWrite reports whether the action changes the cluster. The empty one, of a call that failed, does not.
func (a Action) IsWrite() bool { return a != "" && a != Unchanged && a != Skipped }

// Outcome says what a call did, and why.
type Outcome struct {
	Identity     intent.Identity
	Action       Action
	Strategy     annotations.Strategy
	Reason       string
	Changes      []engine.Change
	Warnings     []string
	RequeueAfter time.Duration
	// DeletionStrategy and Paused are the directives after any overrides, once there is an Action.
	DeletionStrategy annotations.DeletionStrategy
	Paused           bool
	// Live is the object after the call. It is nil if there is none, or the call failed.
	Live *observe.Snapshot
	// Open is set if the call has not ended. See [Call.Commit].
	Open *Open
}

// WhileDeleting is the RequeueAfter for an object that finalizers hold.
const WhileDeleting = 5 * time.Second

// Warn adds warnings that the Outcome does not have yet.
func (o *Outcome) Warn(warnings ...string) {
	for _, warning := range warnings {
		if warning = printable.String(warning); warning != "" && !slices.Contains(o.Warnings, warning) {
			o.Warnings = append(o.Warnings, warning)
		}
	}
}

// Sooner returns the shorter of two delays, of which 0 is none.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

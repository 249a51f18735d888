package converge

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// Revision is a write that no manifest describes, as of a set's inventory, its finalizer and its former
// members. Just one of its fields is set.
type Revision struct {
	// EditMetadata changes a copy of the object's metadata.
	EditMetadata func(metadata map[string]any)
	// Store is the whole object as it should be. It carries the live uid and resourceVersion, if any.
	Store map[string]any
	// Delete is the propagation with which to delete the object.
	Delete metav1.DeletionPropagation
}

// ErrOutdated is for a Revision of an object that has changed since it was read.
var ErrOutdated = errors.New("it keeps changing; try again, and look for a writer that fights over it")

// Revise makes one write, guarded by a reading from the server, and returns the object after it. Beside
// ErrOutdated, it returns the object as it is instead. The draft comes from [intent.Config.Named].
func (c *Converger) Revise(ctx context.Context, draft *intent.Draft, live *observe.Snapshot, revision Revision) (*observe.Snapshot, error) {
	call := c.Start(draft, Options{})
	call.live = live
	call.revision = &revision
	outcome, err := call.Decide(ctx)
	if outcome.Open != nil {
		outcome, err = call.Commit(ctx, Permit{})
	}
	switch {
	case outcome.Open == nil:
		return cmp.Or(outcome.Live, observe.OnServer(nil)), err
	case call.live.Revision() == live.Revision() && call.lastRace != nil && call.lastRace.IsNotFound():
		// The 404 was about another object, such as a binding's role.
		return observe.OnServer(nil), call.lastRace
	default:
		return call.live, ErrOutdated
	}
}

func (s *situation) prepareRevision() step {
	switch r := s.revision; {
	case r.Delete != "":
		return deletion{r.Delete}
	case r.EditMetadata != nil:
		return s.editMetadata(Updated, r.EditMetadata)
	case s.live.Exists():
		return plainWrite{write: write{request: engine.Request{Method: engine.Update, Body: r.Store}, target: r.Store}, action: Updated}
	default:
		return plainWrite{write: write{request: engine.Request{Method: engine.Create, Body: r.Store}, target: r.Store}, action: Created}
	}
}

// Look reads an object, from the cache if that is allowed and can tell. The draft is as for Revise.
func (c *Converger) Look(ctx context.Context, draft *intent.Draft, opts Options) (*observe.Snapshot, error) {
	call := c.Start(draft, opts)
	outcome, err := call.Decide(ctx)
	if outcome.Open != nil && !call.live.Exists() && !call.subject.TrustsAbsence(call.live) {
		outcome, err = call.advance(ctx, readFromServer)
	}
	if outcome.Open == nil {
		return observe.OnServer(nil), err
	}
	return call.live, nil
}

package converge

import (
	"context"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/shape"
)

// plainWrite is a change that carries no manifest, such as a patch of metadata.
type plainWrite struct {
	write
	action  Action
	changes []engine.Change
	reason  string
}

func (plainWrite) isStep() {}

func (w plainWrite) commit(ctx context.Context, c *Call) step {
	after, _, refusal := c.server.write(ctx, c.live, w.write)
	if refusal != nil {
		return c.afterRefusal(ctx, refusal)
	}
	c.outcome.Changes = w.changes
	return settled{action: w.action, live: after, reason: w.reason}
}

// editMetadata prepares a patch of the live object's metadata, to be reported as the given action.
func (s *situation) editMetadata(action Action, edit func(metadata map[string]any)) step {
	// A patch replaces a list whole, so it must not rest on what a cache may have stripped.
	if s.live.Cached() {
		return readFromServer
	}
	request, target := engine.EditMetadata(engine.Input{Live: s.live.Object(), GoneVersions: s.goneVersions}, edit)
	if target == nil {
		return settled{action: Unchanged, live: s.live}
	}
	return plainWrite{write: write{request: request, target: target}, action: action}
}

// listRemoval takes items out of one list in the live object's metadata, and out of our record.
type listRemoval struct {
	list string
	// wanted is the manifest's list. drops is as in [engine.Release].
	wanted any
	drops  func(item any, pruned, applied bool) bool
	// ifDone is the action if an item goes, and ifNone if none does.
	ifDone, ifNone Action
	reason         string
}

func (s *situation) removeItems(r listRemoval) step {
	in := s.intent
	if !s.subject.TrustsContent(s.live) {
		return readFromServer
	}
	t := shape.Schemaless()
	desired, _, fault := t.Clean(map[string]any{"metadata": map[string]any{r.list: r.wanted}}, shape.RefuseDuplicates)
	if fault != nil {
		return failure{in.Fault(fault)}
	}
	plan, err := engine.Release(engine.Input{
		Type: t, Desired: desired, Live: s.live.Object(), Manager: in.Manager, Part: in.Purpose.Part(),
		Ignore: in.Ignore, GoneVersions: s.goneVersions,
	}, r.list, r.drops)
	switch {
	case err != nil:
		return failure{err}
	case !s.subject.TrustsRelease(s.live, plan):
		return readFromServer
	case plan.Verdict == engine.Same:
		return settled{action: r.ifNone, live: s.live, reason: r.reason}
	default:
		return plainWrite{write: write{request: plan.Request, target: plan.Target()}, action: r.ifDone, changes: plan.Changes, reason: r.reason}
	}
}

package converge

import (
	"context"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file has the writes that change nothing but metadata.

// editMetadata patches the live object's metadata, and reports that as the given action.
func (p *pass) editMetadata(ctx context.Context, action Action, edit func(metadata map[string]any)) (next, error) {
	// A patch replaces a list whole, so it must not rest on what a cache may have stripped.
	if p.live.Cached() {
		return readFromServer, nil
	}
	live := p.live.Object()
	request, changed := engine.EditMetadata(engine.Input{Live: live, GoneVersions: p.reading.goneVersions}, edit)
	if !changed {
		return p.finish(Unchanged, p.live)
	}
	predict := func() map[string]any {
		metadata := jsonval.Copy(jsonval.Map(live, "metadata"))
		edit(metadata)
		return jsonval.With(live, metadata, "metadata")
	}
	return p.writeMetadata(ctx, sureWrite(request, predict), action, nil)
}

// writeMetadata sends a patch that changes nothing but metadata.
func (p *pass) writeMetadata(ctx context.Context, w write, action Action, changes []engine.Change) (next, error) {
	if step, err := p.probeVersions(ctx); step != proceed {
		return step, err
	}
	patched, err := p.call.executor.write(ctx, p, w)
	if err != nil {
		return p.stepAfter(ctx, w.request, err)
	}
	p.outcome.Changes = changes
	return p.finish(action, patched.live)
}

// listRemoval takes items out of one list in the live object's metadata.
type listRemoval struct {
	list string
	// wanted is the manifest's list. drops is told whether merging that would prune the item.
	wanted any
	drops  func(item any, pruned bool) bool
	// ifDone is the action if an item goes, and ifNone if none does.
	ifDone, ifNone Action
}

func (p *pass) removeItems(ctx context.Context, r listRemoval) (next, error) {
	in, subject := p.call.intent, p.call.subject
	if !subject.TrustsContent(p.live) {
		return readFromServer, nil
	}
	t := shape.Schemaless()
	desired, _, fault := t.Clean(map[string]any{"metadata": map[string]any{r.list: r.wanted}}, shape.RefuseDuplicates)
	if fault != nil {
		return done, in.Fault(fault)
	}
	plan, err := engine.Release(engine.Input{
		Type: t, Desired: desired, Live: p.live.Object(), Manager: in.Manager, Part: in.Purpose.Part(),
		Ignore: in.Ignore, GoneVersions: p.reading.goneVersions,
	}, r.list, r.drops)
	switch {
	case err != nil:
		return done, err
	case !subject.TrustsRelease(p.live, plan):
		return readFromServer, nil
	case plan.Verdict == engine.Same:
		return p.finish(r.ifNone, p.live)
	}
	return p.writeMetadata(ctx, sureWrite(plan.Request, plan.Target), r.ifDone, plan.Changes)
}

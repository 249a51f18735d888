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
	call.current = &reading{live: live}
	outcome, err := call.run(ctx, func(p *pass, ctx context.Context) (next, error) {
		switch {
		case p.live != live && p.live.Revision() == live.Revision() && call.race != nil && call.race.IsNotFound():
			// The 404 was about another object, such as a binding's role.
			return done, call.race
		case p.live != live:
			p.outcome.Live = p.live
			return done, ErrOutdated
		case revision.Delete != "":
			return p.deleteLive(ctx, revision.Delete)
		case revision.EditMetadata != nil:
			return p.editMetadata(ctx, Updated, revision.EditMetadata)
		default:
			return p.store(ctx, revision.Store)
		}
	})
	return cmp.Or(outcome.Live, observe.OnServer(nil)), err
}

// Look reads an object, from the cache if that is allowed and can tell. The draft is as for Revise.
func (c *Converger) Look(ctx context.Context, draft *intent.Draft, opts Options) (*observe.Snapshot, error) {
	live := observe.OnServer(nil)
	_, err := c.Start(draft, opts).run(ctx, func(p *pass, _ context.Context) (next, error) {
		if !p.live.Exists() && !p.call.subject.TrustsAbsence(p.live) {
			return readFromServer, nil
		}
		live = p.live
		return done, nil
	})
	return live, err
}

func (p *pass) store(ctx context.Context, obj map[string]any) (next, error) {
	w := sureWrite(engine.Request{Method: engine.Update, Body: obj}, func() map[string]any { return obj })
	action := Updated
	if !p.live.Exists() {
		w.request.Method, action = engine.Create, Created
	}
	stored, err := p.call.executor.write(ctx, p, w)
	if err != nil {
		return p.stepAfter(ctx, w.request, err)
	}
	return p.finish(action, stored.live)
}

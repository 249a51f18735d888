package converge

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// Revision is what a Judge wants done with a live object. At most one of its fields is set, and the
// zero value leaves the object alone.
type Revision struct {
	// EditMetadata changes a copy of the object's metadata.
	EditMetadata func(metadata map[string]any)
	// Store is the whole object as it should be. It carries the live uid and resourceVersion, if any.
	Store map[string]any
	// Delete is the propagation with which to delete the object.
	Delete metav1.DeletionPropagation
}

// Judge decides on one reading from the server. It is asked again if the object changes before the write.
type Judge func(ctx context.Context, live *observe.Snapshot) (Revision, error)

// Revise reads an object from the server and makes the one guarded write that judge asks for. It is
// for what no manifest describes: a set's inventory, its finalizer and its former members.
//
// If no object of that kind and scope can exist, judge is not asked, and the Outcome is Unchanged.
// The draft comes from [intent.Config.Named].
func (c *Converger) Revise(ctx context.Context, draft *intent.Draft, opts Options, judge Judge) (Outcome, error) {
	opts.SkipCache = true
	return c.newCall(draft, opts).run(ctx, func(p *pass, ctx context.Context) (next, error) {
		revision, err := judge(ctx, p.live)
		switch {
		case err != nil:
			return done, err
		case revision.Delete != "":
			return p.deleteLive(ctx, revision.Delete)
		case revision.EditMetadata != nil:
			return p.editMetadata(ctx, Updated, revision.EditMetadata)
		case revision.Store != nil:
			return p.store(ctx, revision.Store)
		default:
			return p.finish(Unchanged, p.live)
		}
	})
}

// Look reads an object, from the cache if that is allowed and can tell. The draft is as for Revise.
func (c *Converger) Look(ctx context.Context, draft *intent.Draft, opts Options) (*observe.Snapshot, error) {
	live := observe.OnServer(nil)
	_, err := c.newCall(draft, opts).run(ctx, func(p *pass, _ context.Context) (next, error) {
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

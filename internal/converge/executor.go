package converge

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// executor carries out what a pass has planned. It is all that differs between a call and its dry run.
// An error from the server is a *cluster.Refusal.
type executor interface {
	write(ctx context.Context, p *pass, w write) (written, error)
	// delete reports whether the object is known to outlast its deletion.
	delete(ctx context.Context, p *pass, propagation metav1.DeletionPropagation) (lingers bool, err error)
	remember(p *pass, found observe.Finding)
	// countWrite reports whether a write with these changes looks like part of a loop.
	countWrite(p *pass, changes []engine.Change) (loops bool)
}

// write is one request, and what the executors need to know of it.
type write struct {
	request engine.Request
	// predict returns the object that the request should give.
	predict func() map[string]any
	// alters reports whether a reply differs from the live object.
	alters func(reply map[string]any) bool
	// previewed is the reply to a dry run of this request, if one was made.
	previewed map[string]any
	// bypassesStatus sends the request to the object itself, though the call writes to /status.
	bypassesStatus bool
}

func (w write) address(c *Call) cluster.Address {
	if w.bypassesStatus {
		return c.address()
	}
	return c.writeAddress()
}

func writeOf(plan *engine.Plan) write {
	return write{request: plan.Request, predict: plan.Target, alters: func(reply map[string]any) bool { return plan.Review(reply).Alters }}
}

// sureWrite is a request that is certain to change the object.
func sureWrite(request engine.Request, predict func() map[string]any) write {
	return write{request: request, predict: predict, alters: func(map[string]any) bool { return true }}
}

// written is the object after a write.
type written struct {
	live *observe.Snapshot
	// changed is false if the server found nothing to store.
	changed bool
}

// storing is the executor that changes the cluster.
type storing struct{}

func (storing) write(ctx context.Context, p *pass, w write) (written, error) {
	c := p.call
	reply, refusal := p.send(ctx, w.address(c), w.request, false)
	if refusal != nil {
		c.subject.NoteUnknownOutcome(p.live)
		// controller-runtime's fake answers the removal of the last finalizer by deleting the object,
		// and then failing to find it.
		if c.cluster.IsFake() && p.live.Terminating() && refusal.IsNotFound() && !c.writesStatusSubresource() {
			return written{live: observe.OnServer(w.predict()), changed: true}, nil
		}
		return written{}, refusal
	}
	after := observe.OnServer(reply)
	if c.intent.Purpose == intent.ApplyStatus && !w.bypassesStatus {
		c.subject.NoteStatusWrite(p.live, after)
	} else {
		c.subject.NoteWrite(p.live, after)
	}
	if !p.live.Exists() {
		return written{live: after, changed: true}, nil
	}
	// An API server moves the resourceVersion exactly if it stores something. Fake clients do not. Nor
	// does a write that removes the last finalizer, which deletes the object instead of storing it.
	version := after.Metadata().GetResourceVersion()
	if version == "" || c.cluster.IsFake() || (p.live.Terminating() && !after.HasFinalizers()) {
		return written{live: after, changed: w.alters(reply)}, nil
	}
	return written{live: after, changed: version != p.live.Metadata().GetResourceVersion()}, nil
}

func (storing) delete(ctx context.Context, p *pass, propagation metav1.DeletionPropagation) (bool, error) {
	c := p.call
	judged := cluster.Revision{UID: p.live.UID(), ResourceVersion: p.live.Metadata().GetResourceVersion()}
	refusal := c.cluster.Delete(ctx, c.address(), judged, propagation)
	c.subject.NoteUnknownOutcome(p.live)
	if refusal != nil {
		return false, p.redacted(ctx, refusal)
	}
	// Finalizers may be gone a moment later, so only the next request can tell.
	return false, nil
}

func (storing) remember(p *pass, found observe.Finding) { p.call.subject.Remember(found) }

func (storing) countWrite(p *pass, changes []engine.Change) bool {
	return len(changes) > 0 && p.call.subject.CountWrite(p.call.intent, changes)
}

// dryRunning is the executor that stores and remembers nothing. It asks the server's dry run where
// there is one, and otherwise goes by the engine's prediction.
type dryRunning struct{}

func (dryRunning) write(ctx context.Context, p *pass, w write) (written, error) {
	reply := w.previewed
	canAsk, err := p.canDryRun(ctx)
	// The server still has the object that a recreate would have deleted, and would refuse its successor.
	followsDelete := p.outcome.Action == Deleted
	switch {
	case err != nil:
		return written{}, err
	case reply != nil:
	case !canAsk, followsDelete:
		reply = w.predict()
	default:
		var refusal *cluster.Refusal
		if reply, refusal = p.send(ctx, w.address(p.call), w.request, true); refusal != nil {
			return written{}, refusal
		}
	}
	return written{live: observe.OnServer(reply), changed: !p.live.Exists() || w.alters(reply)}, nil
}

func (dryRunning) delete(_ context.Context, p *pass, propagation metav1.DeletionPropagation) (bool, error) {
	// Any other propagation adds a finalizer.
	lingers := p.live.HasFinalizers() || propagation != metav1.DeletePropagationBackground
	return lingers, nil
}

func (dryRunning) remember(*pass, observe.Finding) {}

func (dryRunning) countWrite(*pass, []engine.Change) bool { return false }

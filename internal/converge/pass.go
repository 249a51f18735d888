package converge

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// pass is one try at a call, on one reading of the live object.
type pass struct {
	call    *Call
	reading *reading
	// live is the reading's object, or its absence once a recreate has deleted it.
	live     *observe.Snapshot
	decision intent.Decision
	// desired is the manifest as the engine gets it.
	desired map[string]any
	// createsMarked is true if values are stored for the object; see [carrier].
	createsMarked bool

	outcome Outcome
	// race is the refusal behind lostRace.
	race *cluster.Refusal
}

// converge is the pass of every call that applies something.
func (p *pass) converge(ctx context.Context) (next, error) {
	in, subject := p.call.intent, p.call.subject

	if decided := subject.RecallDecided(in, p.live); decided != nil {
		p.outcome.Strategy, p.outcome.Reason, p.outcome.RequeueAfter = decided.Strategy, decided.Reason, decided.ReconcileInterval
		p.outcome.DeletionStrategy = decided.DeletionStrategy
		p.outcome.Warn(decided.Warnings...)
		return p.finish(Unchanged, p.live)
	}
	if step, err := p.requireObject(); step != proceed {
		return step, err
	}
	if step, err := p.decide(ctx); step != proceed {
		return step, err
	}
	if p.decision.Skip == 0 && subject.Recall(in, &p.decision, p.live) {
		return p.finish(Unchanged, p.live)
	}
	if in.Member != nil && !p.isPermitted() {
		return p.leaveOpen(false)
	}
	if p.decision.Skip != 0 {
		return p.skip(ctx)
	}
	if err := p.admit(); err != nil {
		return done, err
	}
	if !subject.TrustsContent(p.live) {
		return readFromServer, nil
	}
	if hasRead, err := p.call.sources.confirm(ctx, p.live); err != nil {
		return done, err
	} else if hasRead {
		p.call.intent = p.call.sources.intent()
		return planAgain, nil
	}

	input, err := p.engineInput(ctx)
	if err != nil {
		return done, err
	}
	if in.Member == nil {
		if step, err := p.guardReferences(ctx); step != proceed {
			return step, err
		}
	}
	if !p.live.Exists() {
		if step, err := (carrier{p}).deliver(ctx, &input); step != proceed {
			return step, err
		}
		return p.create(ctx, input, Created)
	}
	return p.update(ctx, input)
}

// requireObject ends a call that never creates, if its object does not exist.
func (p *pass) requireObject() (next, error) {
	in := p.call.intent
	switch {
	case in.Purpose == intent.Apply, p.live.Exists() && !p.isAnotherObject():
		return proceed, nil
	case in.Purpose != intent.ReleaseFields:
		notFound := apierrors.NewNotFound(p.call.resource.GroupResource(), in.Name)
		if p.live.Exists() {
			return done, fmt.Errorf("%w; the live object has another uid than the one that was passed, so read it again", notFound)
		}
		return done, fmt.Errorf("%w; this call never creates an object, so wait for it or use Apply", notFound)
	case !p.call.subject.TrustsAbsence(p.live), p.live.Exists() && p.live.Cached():
		return readFromServer, nil
	default:
		p.outcome.Reason = "there is no such object"
		return p.finish(Unchanged, nil)
	}
}

// isAnotherObject reports whether the caller's object was read from the cluster, and the live one is
// a later object of the same name.
func (p *pass) isAnotherObject() bool {
	uid := p.call.intent.UID
	return uid != "" && uid != p.live.UID()
}

// admit refuses a live object that has another controller. For a member, its set has done that.
func (p *pass) admit() error {
	in, controller := p.call.intent, p.live.Controller()
	if in.Member != nil || in.Owner == nil || controller == nil || in.Owner.Is(*controller) {
		return nil
	}
	return intent.ErrControlledBy(*controller)
}

// finish ends the call with an action, and the object as it then is.
func (p *pass) finish(action Action, live *observe.Snapshot) (next, error) {
	if action == Unchanged && p.reading.handedOver {
		action = Updated
	}
	p.outcome.Action, p.outcome.Live = action, nil
	if live != nil && live.Exists() {
		p.outcome.Live = live
	}
	return done, nil
}

// remember notes that an object is as the intent wants it.
func (p *pass) remember(live *observe.Snapshot, plan *engine.Plan) {
	p.call.executor.remember(p, observe.Finding{
		Intent: p.call.intent, Decision: &p.decision, Live: live, Written: live != p.live, AwaitsOthers: plan.AwaitsOthers,
	})
}

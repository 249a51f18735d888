package reconcile

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/engine"
)

// update is the write to a live object.
type update struct {
	*attempt
	in      engine.Input
	outcome *engine.Plan
	write   engine.Request
	// gone are the API versions in managedFields that are no longer served, once probed.
	gone   []string
	probed bool
}

func (a *attempt) updateLive(ctx context.Context, in engine.Input) error {
	outcome, err := engine.Compute(in)
	if err != nil {
		return err
	}
	u := &update{attempt: a, in: in, outcome: outcome}
	if err := u.trustVerdict(); err != nil {
		return err
	}
	a.warnOfSharing(outcome)
	if outcome.Verdict == engine.Same {
		return a.settle()
	}
	err = u.run(ctx)
	// This is how an apply fails on an entry of a version that is gone.
	if apierrors.IsInternalError(err) && u.write.Method == engine.Apply && !IsTerminal(err) && a.result.Action == "" {
		if u.probeVersions(ctx) == nil && len(u.gone) > 0 {
			err = u.run(ctx)
		}
	}
	return err
}

func (u *update) run(ctx context.Context) (err error) {
	if err = u.replan(); err != nil {
		return err
	}
	if u.outcome.Verdict == engine.Different {
		if err := u.trustWrite(); err != nil {
			return err
		}
	}
	conflict := u.conflicts(nil)
	switch {
	case u.canDryRun() && (u.plan || u.outcome.Verdict == engine.Unsure || conflict != nil || u.outcome.SharedAcrossVersions):
		return u.rehearse(ctx, conflict)
	case conflict != nil:
		return conflict
	case u.plan:
		target := u.outcome.Target()
		u.reportReply(target, target)
		return nil
	default:
		return u.commit(ctx)
	}
}

func (u *update) replan() (err error) {
	if len(u.gone) > 0 {
		u.in.GoneVersions = u.gone
		if u.outcome, err = engine.Compute(u.in); err != nil {
			return err
		}
	}
	u.write = u.outcome.Request
	return nil
}

// rehearse lets the server's dry run say what would really change. conflict is the local guess.
func (u *update) rehearse(ctx context.Context, conflict error) error {
	reply, err := u.send(ctx, u.write, true)
	switch {
	case apierrors.IsInvalid(err) && conflict != nil:
		return conflict
	case err != nil:
		return u.refused(ctx, err)
	case !u.outcome.Review(reply).Alters:
		return u.settle()
	}
	seen := u.asRead(reply)
	if u.live.typed && !u.outcome.Review(seen).Alters {
		// The difference is in a field that the Go type lacks, so it may have been there before.
		return errAskServer
	}
	if err := u.trustWrite(); err != nil {
		return err
	}
	if err := u.conflicts(seen); err != nil {
		return err
	}
	if u.plan {
		u.reportReply(reply, seen)
		return nil
	}
	return u.commit(ctx)
}

func (u *update) commit(ctx context.Context) (err error) {
	if u.write.Method != engine.Apply && !u.probed {
		if err := u.probeVersions(ctx); err != nil {
			return err
		}
		if len(u.gone) > 0 {
			if err = u.replan(); err != nil {
				return err
			}
		}
	}
	reply, err := u.send(ctx, u.write, false)
	if err != nil {
		return u.refused(ctx, err)
	}
	viewed, seen := u.view(reply), reply
	if u.live.typed {
		seen = viewed
	}
	u.rememberWritten(viewed)
	after := live{object: reply}
	if after.version() == u.live.version() && (after.version() != "" || !u.outcome.Review(reply).Alters) {
		u.report(Unchanged, reply, nil)
		return nil
	}
	u.reportReply(reply, seen)
	return nil
}

// reportReply reports a write by its reply, and by that as seen through the live object's Go type.
func (u *update) reportReply(reply, seen map[string]any) {
	u.report(Updated, reply, u.outcome.Review(seen).Changes)
	if u.write.FallbackReason != "" {
		u.result.Reason += "; this write is a merge, because " + u.write.FallbackReason
	}
}

func (u *update) probeVersions(ctx context.Context) (err error) {
	u.probed = true
	u.gone, err = u.goneVersions(ctx)
	return err
}

// settle reports an object that already is as desired.
func (a *attempt) settle() error {
	a.rememberFound()
	a.report(Unchanged, a.live.object, nil)
	return nil
}

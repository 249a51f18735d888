package converge

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
)

// previewIfInDoubt lets the server's dry run say what the request would really change, wherever the
// engine cannot know. It returns the reply, or nil if it made no request.
func (p *pass) previewIfInDoubt(ctx context.Context, input engine.Input, plan *engine.Plan) (map[string]any, next, error) {
	c := p.call
	predictedConflict := conflictError(plan.Conflicts)
	// If only our own values differ and the manifest is not known to have changed, admission may have
	// rewritten them. A webhook that also stamps each write would then make us write for ever.
	mayBeAdmission := plan.OnlyOwnValuesDiffer && !c.subject.IntentChanged(c.intent, &p.decision) && c.intent.Purpose != intent.ApplyStatus
	inDoubt := plan.Verdict == engine.Unsure || predictedConflict != nil || plan.SharedAcrossVersions || mayBeAdmission
	if !inDoubt {
		return nil, proceed, nil
	}
	canAsk, err := p.canDryRun(ctx)
	switch {
	case err != nil:
		return nil, done, err
	case !canAsk && predictedConflict != nil:
		return nil, done, predictedConflict
	case !canAsk:
		step, err := p.checkMayWrite(ctx, plan)
		return nil, step, err
	}

	reply, refusal := p.send(ctx, c.writeAddress(), plan.Request, true)
	if refusal == nil {
		step, err := p.judgePreview(ctx, plan, reply)
		return reply, step, err
	}
	if apierrors.IsInvalid(refusal) && predictedConflict != nil {
		return nil, done, predictedConflict
	}
	step, err := p.afterRefusedUpdate(ctx, input, plan, refusal)
	return nil, step, err
}

func (p *pass) judgePreview(ctx context.Context, plan *engine.Plan, reply map[string]any) (next, error) {
	subject := p.call.subject
	if whole := plan.Review(reply); !whole.Alters {
		p.outcome.Warn(whole.Warnings...)
		return p.settle(plan)
	}
	asRead := plan.Review(subject.AsRead(p.live, reply))
	if !subject.TrustsDryRun(p.live, asRead.Alters) {
		return readFromServer, nil
	}
	if step, err := p.checkMayWrite(ctx, plan); step != proceed {
		return step, err
	}
	if err := conflictError(asRead.Conflicts); err != nil {
		return done, err
	}
	return proceed, nil
}

package converge

import (
	"context"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

var strategies = map[annotations.Strategy]engine.Strategy{
	annotations.SSA: engine.SSA, annotations.Merge: engine.Merge, annotations.Replace: engine.Replace,
}

// engineInput gathers all that the engine needs for a plan.
func (p *pass) engineInput(ctx context.Context) (input engine.Input, err error) {
	in, policy := p.call.intent, p.call.converger.Policy
	input = engine.Input{
		Kind: in.Kind.GroupKind(), Live: p.live.Object(), Strategy: strategies[p.decision.Strategy],
		Manager: in.Manager, Part: in.Purpose.Part(), StatusSubresource: p.call.writesStatusSubresource(),
		Ignore: in.Ignore, SetIfAbsent: in.SetIfAbsent, Fails: policy.Fails, Yields: policy.Yields,
		Replicas: p.replicasPath(), Admitted: p.reading.admitted, Unremovable: p.reading.unremovable, GoneVersions: p.reading.goneVersions,
	}
	input.ForcesByName = policy.ForcesByName
	input.Adopt, input.AdoptPatches = in.Adoptions()
	input.AdoptFinalizers = in.AdoptFinalizers
	if p.desired, err = p.decision.Desired(); err != nil {
		return input, err
	}
	var whyPodsRestart string
	p.desired, whyPodsRestart = p.call.sources.stamp(p.desired, input.Live)
	p.outcome.Reason += whyPodsRestart
	if in.Member != nil {
		ties, metadata := p.reading.permit.Ties, jsonval.Copy(jsonval.Map(p.desired, "metadata"))
		input.Marker = ties.Marker
		input.DropOwner = func(ref map[string]any) bool { return ties.Drops(intent.Reference(ref)) }
		if err := ties.AddTo(metadata); err != nil {
			return input, in.Fault(err)
		}
		p.desired = jsonval.With(p.desired, metadata, "metadata")
	} else if in.Owner != nil && p.decision.Disowns(in.Owner.ControllerReference()) {
		input.DropOwner = func(ref map[string]any) bool { return p.decision.Disowns(intent.Reference(ref)) }
		p.desired = p.decision.WithoutDisowned(p.desired)
	}
	if input.Type, input.Desired, err = p.checkDesired(ctx); err != nil {
		return input, err
	}
	p.desired = input.Desired
	p.warnOfPaths(input)
	return input, nil
}

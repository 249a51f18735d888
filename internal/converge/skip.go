package converge

import (
	"context"
	"slices"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// skip is for an object that is not converged. Some kinds of skip still write a little.
func (p *pass) skip(ctx context.Context) (next, error) {
	switch {
	case p.decision.Skip == annotations.SkipTerminating:
		p.outcome.requeueWithin(WhileDeleting)
		if step, err := (carrier{p}).follow(ctx); step != proceed {
			return step, err
		}
		return p.releaseDroppedFinalizers(ctx)
	case p.decision.Skip == annotations.SkipUpdatesDisabled && p.call.intent.Member != nil:
		return p.markAsMember(ctx)
	case p.decision.Skip == annotations.SkipUpdatesDisabled && slices.ContainsFunc(p.live.Metadata().GetOwnerReferences(), p.decision.Disowns):
		// The reference decides whether the object outlives its owner, so it must be right even if nothing else is.
		return p.editMetadata(ctx, Skipped, func(metadata map[string]any) { intent.DropReferences(metadata, p.decision.Disowns) })
	default:
		return p.finish(Skipped, p.live)
	}
}

// releaseDroppedFinalizers removes the finalizers that we applied and the manifest now lacks. They
// would otherwise hold the object for ever.
func (p *pass) releaseDroppedFinalizers(ctx context.Context) (next, error) {
	if !p.live.HasFinalizers() {
		return p.finish(Skipped, p.live)
	}
	desired, err := p.decision.Desired()
	if err != nil {
		return done, err
	}
	return p.removeItems(ctx, listRemoval{
		list:   "finalizers",
		wanted: jsonval.Get(desired, "metadata", "finalizers"),
		drops:  func(_ any, pruned bool) bool { return pruned },
		ifDone: Skipped, ifNone: Skipped,
	})
}

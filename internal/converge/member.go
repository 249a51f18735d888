package converge

import (
	"context"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/observe"
)

// The call of a set's member stops before it writes. The set then checks its own guards, and resumes the
// call with a Permit, which holds for that one reading.

// Open is a member that has been read and decided, and is not known to be as desired.
type Open struct {
	Live *observe.Snapshot
	// DesiredOwnsData is [kinds.OwnsData] of the manifest after its overrides.
	DesiredOwnsData bool
	// NeedsRecreate is true once it is known that no update will do.
	NeedsRecreate bool

	strategy annotations.DeletionStrategy
	paused   bool
}

// Permit lets an open member be written.
type Permit struct {
	Ties        intent.Ties
	MayRecreate bool
}

// Run applies the call's object. For a member it writes no manifest, and may return an open Outcome.
func (c *Call) Run(ctx context.Context) (Outcome, error) { return c.run(ctx, applyPass) }

// Resume goes on with an open call. The Outcome is open again if the object had to be read again, or
// needs a recreate that was not permitted.
func (c *Call) Resume(ctx context.Context, permit Permit) (Outcome, error) {
	c.current.permit = &permit
	return c.Run(ctx)
}

// isPermitted is false also if an override that reads the time has since changed what the set was asked.
func (p *pass) isPermitted() bool {
	asked := p.reading.open
	return p.reading.permit != nil && asked.strategy == p.outcome.DeletionStrategy && asked.paused == p.outcome.Paused
}

func (p *pass) leaveOpen(needsRecreate bool) (next, error) {
	open := &Open{Live: p.live, NeedsRecreate: needsRecreate, strategy: p.outcome.DeletionStrategy, paused: p.outcome.Paused}
	if kind := p.call.intent.Kind.GroupKind(); kinds.MayOwnData(kind) {
		// A manifest that cannot be built fails the call elsewhere.
		desired, _ := p.decision.Desired()
		open.DesiredOwnsData = kinds.OwnsData(kind, desired)
	}
	p.reading.open, p.outcome.Open = open, open
	return done, nil
}

// markAsMember gives a member whose updates are disabled its marker and its owner references. They
// decide who may delete it, so they must be right even if nothing else is.
func (p *pass) markAsMember(ctx context.Context) (next, error) {
	ties := p.reading.permit.Ties
	if ties.AreIn(p.live.Metadata()) {
		return p.finish(Skipped, p.live)
	}
	return p.editMetadata(ctx, Skipped, func(metadata map[string]any) {
		metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), ties.Marker, fields.MarkerKey)
		// The set has refused an object with another controller, which is all that can fail here.
		_ = ties.AddTo(metadata)
	})
}

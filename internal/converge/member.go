package converge

import (
	"context"
	"slices"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// MemberWrite is a write to a member of a set that is about to be sent.
type MemberWrite struct {
	// Claims is true if it creates the member, or gives it its marker or its owner reference.
	Claims bool
	// Deletes is true for the first half of a recreate.
	Deletes bool
	// Exists is true if there is a live object.
	Exists bool
	// DeletionStrategy and Paused are the directives after any overrides.
	DeletionStrategy annotations.DeletionStrategy
	Paused           bool
}

func (p *pass) beforeWrite(ctx context.Context, w MemberWrite) error {
	hook := p.call.opts.BeforeWrite
	if hook == nil {
		return nil
	}
	w.Exists, w.DeletionStrategy, w.Paused = p.live.Exists(), p.outcome.DeletionStrategy, p.outcome.Paused
	return hook(ctx, w)
}

// markAsMember gives a member whose updates are disabled its marker and its owner references. They
// decide who may delete it, so they must be right even if nothing else is.
func (p *pass) markAsMember(ctx context.Context) (next, error) {
	if err := p.admit(); err != nil {
		return done, err
	}
	in := p.call.intent
	var live map[string]any
	if kinds.MayOwnData(in.Kind.GroupKind()) {
		if !p.call.subject.TrustsContent(p.live) {
			return readFromServer, nil
		}
		live = p.live.Object()
	}
	ties := p.decision.Ties(live)
	p.claims = p.lacksTie(ties)
	if !p.claims && !slices.ContainsFunc(p.live.Metadata().GetOwnerReferences(), ties.Drops) {
		return p.finish(Skipped, p.live)
	}
	return p.editMetadata(ctx, Skipped, func(metadata map[string]any) {
		metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), ties.Marker, fields.MarkerKey)
		intent.DropReferences(metadata, ties.Drops)
		if p.lacksReference(ties) {
			others, _ := metadata["ownerReferences"].([]any)
			metadata["ownerReferences"] = append(others, ties.Reference)
		}
	})
}

// belongsToAnotherSet is needed because all sets of one controller write as the same field manager.
func (p *pass) belongsToAnotherSet() bool {
	if p.call.opts.Admit == nil {
		return false
	}
	_, err := p.call.opts.Admit(p.live)
	return err != nil
}

// lacksTie reports whether the live object has yet to get the set's marker or the owner's reference.
func (p *pass) lacksTie(ties intent.Ties) bool {
	return p.live.Annotation(fields.MarkerKey) != ties.Marker || p.lacksReference(ties)
}

func (p *pass) lacksReference(ties intent.Ties) bool {
	return ties.Reference != nil && !slices.ContainsFunc(p.live.Metadata().GetOwnerReferences(), p.call.intent.Owner.Is)
}

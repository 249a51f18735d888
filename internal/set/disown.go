package set

import (
	"context"
	"fmt"
	"slices"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
)

// disownOrphans takes the reference to the owner off each listed object whose deletion strategy is
// orphan, and that the pass has neither applied nor released. The owner may be deleted before its
// turn comes, and the garbage collector would then delete it.
func (p *pass) disownOrphans(ctx context.Context) error {
	if p.spec.DryRun || (p.owner == nil && p.parent == nil) {
		return nil
	}
	orphans := slices.DeleteFunc(p.formerMembers(), func(e inventory.Entry) bool { return !p.orphans(e) })
	for i := range p.members {
		m := &p.members[i]
		isWritten := m.result.Outcome.Action != "" && !m.entry.Paused
		if m.entry.Strategy == annotations.Orphan && m.outOfReach == nil && !isWritten {
			orphans = append(orphans, m.entry)
		}
	}
	var first error
	for _, e := range orphans {
		id, err := p.inServedVersion(ctx, e, func(id intent.Identity) error { return p.disown(ctx, id) })
		if err != nil && first == nil && !p.hasReportedError(e.Key) {
			first = fmt.Errorf("on the owner reference of %s, whose deletion-strategy is orphan: %w", Describe(id), err)
		}
	}
	return first
}

// disown makes no request if the cache shows no reference.
func (p *pass) disown(ctx context.Context, id intent.Identity) error {
	key := inventory.KeyOf(id)
	live, err := p.converger.Look(ctx, p.draftOf(id), converge.Options{})
	if err != nil || !p.isOwnedMember(key, live) {
		return err
	}
	_, err = p.converger.Revise(ctx, p.draftOf(id), p.options(), func(_ context.Context, live *observe.Snapshot) (converge.Revision, error) {
		if !p.isOwnedMember(key, live) {
			return converge.Revision{}, nil
		}
		return p.disowning(key), nil
	})
	return err
}

func (p *pass) disowning(key inventory.Key) converge.Revision {
	return converge.Revision{EditMetadata: func(metadata map[string]any) { intent.DropReferences(metadata, p.isToOurOwner(key)) }}
}

// isOwnedMember reports whether an object has both the set's marker and a reference to its owner.
func (p *pass) isOwnedMember(key inventory.Key, live *observe.Snapshot) bool {
	marker, err := inventory.ReadMarker(live.Annotation(fields.MarkerKey), key)
	return err == nil && p.isOurs(marker.Set, &p.stored.header) && slices.ContainsFunc(live.Metadata().GetOwnerReferences(), p.isToOurOwner(key))
}

// hasReportedError reports whether a current or former member already has an error in its own result.
func (p *pass) hasReportedError(key inventory.Key) bool {
	if m := p.byKey[key]; m != nil {
		return m.result.Err != nil
	}
	return slices.ContainsFunc(p.removed, func(r MemberResult) bool { return r.Err != nil && inventory.KeyOf(r.Outcome.Identity) == key })
}

package set

import (
	"context"
	"slices"

	"github.com/kconverge/kconverge/internal/converge"
)

// apply is the pass of a set whose parent is not being deleted.
func (p *pass) apply(ctx context.Context) error {
	p.parseMembers()
	if err := p.spec.checkLabels(); err != nil {
		return err
	}
	if err := p.obeyDirectives(p.lender()); err != nil {
		return err
	}
	if err := p.prepareMembers(ctx); err != nil {
		return err
	}
	if err := p.prepareInventory(ctx); err != nil {
		return err
	}

	if p.spec.Prune == PruneFirst {
		if err := p.prune(ctx); err != nil {
			return err
		}
	}
	if p.applyMembers(ctx); p.stopped != nil {
		return p.stopped
	}
	// Overrides may have changed the directives that an entry holds.
	if p.settleEntries() && !p.spec.DryRun {
		if err := p.confirmInventory(ctx); err != nil {
			return err
		}
	}

	if p.spec.Prune == PruneWhenReady {
		p.waitForPausedRollouts()
	}
	allReady := p.allMembers(func(m *member) bool { return m.result.State == Ready })
	// A dry run cannot see anything become ready.
	allApplied := p.allMembers(func(m *member) bool { return m.isApplied && (m.result.State != Failed || p.spec.DryRun) })
	switch policy := p.spec.Prune; {
	case policy == PruneFirst, policy == PruneNever:
	case allReady, allApplied && (policy == PruneWhenApplied || p.spec.DryRun):
		if err := p.prune(ctx); err != nil {
			return err
		}
	default:
		p.reportBlocked(p.formerMembers())
	}
	p.finished = allReady && p.allRemoved()
	return p.disownOrphans(ctx)
}

// prepareInventory does what must come before the first member is written.
func (p *pass) prepareInventory(ctx context.Context) error {
	if err := p.lookAtInventory(ctx); err != nil {
		return err
	}
	if err := p.admitInventory(ctx, p.stored.live, p.stored.header, len(p.stored.entries)); err != nil {
		return err
	}
	allAreListed := p.listsMembers()
	if !allAreListed {
		p.leaveForbiddenUnlisted(ctx)
		allAreListed = p.listsMembers()
	}
	p.keepFinalizerForFormerMembers()
	if err := p.lookForEarlierSets(ctx); err != nil {
		return err
	}
	if err := p.lookForMovedInventories(ctx); err != nil {
		return err
	}
	hasLeftovers := len(p.setsToMerge(p.stored.header))+len(p.stored.header.MovedFrom) > 0
	isUpToDate := allAreListed && p.headerIsCurrent() && !hasLeftovers
	if !isUpToDate {
		if err := p.checkFits(); err != nil {
			return err
		}
	}
	if err := p.settleFinalizer(ctx); err != nil || isUpToDate {
		return err
	}
	if home := p.byKey[namespaceKey(p.namespace)]; home != nil && !p.stored.live.Exists() && !p.spec.DryRun {
		if err := p.createHome(ctx, home); err != nil {
			return err
		}
	}
	if err := p.confirmInventory(ctx); err != nil || p.spec.DryRun {
		return err
	}
	if err := p.removeEarlierInventories(ctx); err != nil {
		return err
	}
	return p.removeMovedInventories(ctx)
}

// createHome applies the Namespace that will hold the inventory. It is the one member that can be
// created before it is listed. If it is then forgotten, no more is lost than by releasing it.
func (p *pass) createHome(ctx context.Context, home *member) error {
	p.applyMember(ctx, home, func(ctx context.Context, m *member, w converge.MemberWrite) error {
		if !w.Exists {
			return nil
		}
		return p.beforeWrite(ctx, m, w)
	})
	if home.result.Err != nil {
		return errInvalidMembers
	}
	return p.stopped
}

// applyMembers applies the groups in order, each once all lower ones are ready.
func (p *pass) applyMembers(ctx context.Context) {
	members := make([]*member, len(p.members))
	for i := range p.members {
		members[i] = &p.members[i]
	}
	// unready is the first member that holds back later groups.
	var unready *member
	for _, stage := range inTurns(members, turnToApply) {
		if p.stopped != nil || (unready != nil && unready.readinessGroup() < stage[0].readinessGroup()) {
			return
		}
		inParallel(stage, func(m *member) {
			if !m.isApplied && p.hasWhatItNeeds(m) {
				p.applyMember(ctx, m, p.beforeWrite)
			}
		})
		if i := slices.IndexFunc(stage, p.holdsBack); i >= 0 && unready == nil {
			unready = stage[i]
		}
	}
}

// holdsBack reports whether others must wait for a member. In a dry run nothing becomes ready, so only
// an error counts.
func (p *pass) holdsBack(m *member) bool {
	if p.spec.DryRun {
		return m.result.Err != nil || m.result.State == Blocked
	}
	return m.result.State != Ready
}

func (p *pass) hasWhatItNeeds(m *member) bool {
	for _, needed := range []*member{m.namespace, m.definition} {
		if needed != nil && p.holdsBack(needed) {
			m.result.Message = "it needs " + Describe(needed.intent.Identity)
			return false
		}
	}
	return true
}

func (p *pass) allMembers(test func(*member) bool) bool {
	for i := range p.members {
		if !test(&p.members[i]) {
			return false
		}
	}
	return true
}

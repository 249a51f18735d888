package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
)

// finishIfNothingIsStored spares the requests of a DeleteSet that is called in every pass, as for a
// feature that is switched off. It goes by the cache alone.
func (p *pass) finishIfNothingIsStored() Step {
	w := p.want
	mayHoldParent := w.Passed.Terminating || slices.Contains(w.Passed.Finalizers, w.Finalizer) || (w.Finalizer != "" && w.Parent.UID == "")
	if mayHoldParent || len(w.earlierIDs) > 0 {
		return nil
	}
	own, step := p.read(w.home, FromCache, 0)
	if step != nil || own.Exists || p.view.Objects[w.home.Key].Source != Cached {
		return step
	}
	if w.Finalizer != "" {
		// The parent may have been passed as it was before an ApplySet.
		if parent, step := p.read(targetOfOwner(w.Parent), FromCache, 0); step != nil || slices.Contains(parent.Finalizers, w.Finalizer) {
			return step
		}
	}
	return Finish{Done: true}
}

// admitTeardown halts unless the members are this pass's to remove.
func (p *pass) admitTeardown() Step {
	w := p.want
	live, step := p.readParent(0)
	if step == nil {
		step = p.admitSources()
	}
	if step != nil || w.Parent == nil {
		return step
	}
	switch {
	case !live.Exists && w.Explicit:
		return nil
	case !p.isParent(live) && len(p.sources) == 0:
		return Finish{Done: true}
	case !p.isParent(live), !live.Terminating && !w.Explicit && p.has(checksParentTerminates):
		// The members now belong to a new parent of the same name, or are left to an explicit DeleteSet.
		// With a client that gives no uids, a new parent shows only by not being terminating. So an ApplySet
		// that finds its parent alive never tears down.
		return halt(parentIsGone)
	default:
		return p.checkIsCurrent(live)
	}
}

// goesByGivenMembers reports whether the inventory is lost. If the parent lives and lacks the finalizer,
// it may as well be in another namespace by now, or an earlier teardown may have deleted it.
func (p *pass) goesByGivenMembers() bool {
	parent := p.liveParent()
	shouldHaveOne := p.want.Parent != nil && (!parent.Exists || parent.Terminating || slices.Contains(parent.Finalizers, p.want.Finalizer))
	return p.isLost() && len(p.sources) == 0 && shouldHaveOne
}

// listGivenMembers stands in for a lost inventory with the marked members that the caller still passes.
// It writes none, since that Namespace may be terminating, and each call passes them again.
func (p *pass) listGivenMembers() Step {
	if !p.goesByGivenMembers() || !p.has(listsGivenMembers) {
		return nil
	}
	if p.want.GivenErr != nil {
		return Finish{Err: p.want.GivenErr}
	}
	if step := p.readAll(p.givenEntries(), FromServer); step != nil {
		return step
	}
	p.entries = map[Key]Entry{}
	for _, e := range p.givenEntries() {
		fact := p.view.Objects[e.Key]
		_, wasChanged := p.view.Attempts[e.Key]
		// A member that we may not read was never listed.
		if p.isMarked(fact.Value) || wasChanged || fact.Source == Unanswered {
			p.entries[e.Key] = e
		} else if fact.Value.Exists {
			p.keptNamespaces = append(p.keptNamespaces, e.Namespace)
		}
	}
	return nil
}

// givenEntries cannot evaluate overrides, which may have set deletion-strategy. Only the reference to the
// owner shows that they have not.
func (p *pass) givenEntries() (entries []Entry) {
	for _, m := range p.want.Given {
		if m.HasOverrides && !p.view.Objects[m.Key].Value.hasReference(p.isToOurOwner(m.Key)) && !p.wasDeleted(m.Entry) {
			m.Strategy = annotations.Orphan
		}
		entries = append(entries, m.Entry)
	}
	return entries
}

// detectOrphaning sets orphaned, and writes it down before anything is removed. The garbage collector
// shows such a deletion by the parent's finalizer, and then by the references that it has taken off.
func (p *pass) detectOrphaning() Step {
	hasOrphanFinalizer := func(parent Object) bool {
		return parent.Terminating && slices.Contains(parent.Finalizers, metav1.FinalizerOrphanDependents)
	}
	isOrphaned := hasOrphanFinalizer(p.want.Passed) || hasOrphanFinalizer(p.liveParent()) ||
		slices.ContainsFunc(p.sources, func(s source) bool {
			return s.header().Orphaned || (s.hasLostReference(p.want) && p.has(seesLostReference))
		})

	if !isOrphaned {
		var step Step
		if isOrphaned, step = p.haveMembersLostReferences(); step != nil {
			return step
		}
	}
	p.orphaned = isOrphaned
	return p.forget(nil)
}

// awaitFinalize comes before any member is removed, for a parent that the set still holds. Members
// that are orphaned go on running, and may use what is outside the cluster, so that is orphaned too.
func (p *pass) awaitFinalize() Step {
	w, parent := p.want, p.liveParent()
	isOurs := func(name string) bool {
		return name == w.Finalizer || name == w.SpareFinalizer || slices.Contains(p.finalizers, name)
	}
	switch {
	case !w.Finalizes || !slices.ContainsFunc(parent.Finalizers, isOurs):
		return nil
	case p.orphaned || p.orphans(Entry{}):
		return halt(FinalizeIsMoot)
	default:
		return halt(FinalizeIsDue)
	}
}

// leaveToCollector is for a controller whose set has no finalizer. The garbage collector deletes its members
// once the parent is gone. Until then, whoever holds the parent may need them, as for a last backup.
func (p *pass) leaveToCollector() Step {
	w := p.want
	holdsParent := len(p.finalizers) > 0 || slices.Contains(p.liveParent().Finalizers, w.Finalizer)
	if w.SpareFinalizer == "" || holdsParent || p.orphaned || p.orphans(Entry{}) {
		return nil
	}
	if step := p.amendUnwritten(); step != nil {
		return step
	}
	p.formerMembers = []Entry{}
	return Finish{Done: true}
}

// haveMembersLostReferences is for an owner to which no inventory has a reference. A few of the members
// that should have one then answer instead. One may never have got it, so it takes all of them, and only
// before the teardown has deleted any. Without an inventory to say that all should have it, one is enough.
func (p *pass) haveMembersLostReferences() (bool, Step) {
	isMoot := func(s source) bool {
		return s.header().Owned || s.header().DeletionBegan || s.header().Owner != keyOf(p.want.Owner)
	}
	candidates := p.former()
	if p.goesByGivenMembers() {
		candidates = p.givenEntries()
	}
	if slices.ContainsFunc(p.sources, isMoot) || slices.ContainsFunc(candidates, p.wasDeleted) {
		return false, nil
	}
	witnesses := nextBatch(filter(candidates, func(e Entry) bool {
		return p.want.mayOwn(e.Key) && !e.Paused && !p.outlivesOwner(e, Object{})
	}), 0, firstBatch)
	if step := p.readAll(witnesses, FromServer); step != nil {
		return false, step
	}
	witnesses = filter(witnesses, func(e Entry) bool {
		live := p.view.Objects[e.Key].Value
		// With no inventory to write it in, a member that this pass has released still has to count.
		done, isDone := p.view.hasDone(e.Key)
		wasOurs := p.isMarked(live) || (isDone && done.Why != "" && len(p.sources) == 0)
		return wasOurs && !p.outlivesOwner(e, live)
	})
	var isAnyLost, isAnyIntact bool
	for _, e := range witnesses {
		live, deletedAt := p.view.Objects[e.Key].Value, p.liveParent().DeletedAt
		hasReference := live.hasReference(p.isToOurOwner(e.Key))
		// A pass that was under way may have created it after the garbage collector had been there.
		isOlder := deletedAt.IsZero() || live.CreatedAt.Before(deletedAt)
		isAnyLost, isAnyIntact = isAnyLost || !hasReference, isAnyIntact || (hasReference && isOlder)
	}
	return isAnyLost && (!isAnyIntact || len(p.sources) == 0), nil
}

func (p *pass) wasDeleted(e Entry) bool { return p.view.Attempts[e.Key].Verb == Delete }

// deleteInventories comes once all members are removed. The set's own goes last, because it names the others.
func (p *pass) deleteInventories() Step {
	if slices.ContainsFunc(p.removals(), Removal.isPending) {
		return Finish{}
	}
	for _, s := range p.sources {
		// A terminating inventory keeps its finalizer for now. It would go at once, and no later call could
		// tell that a retired finalizer on the parent is the set's.
		if step := p.letGoOf(s); step != nil && !s.Terminating {
			return step
		}
	}
	if step := p.changeParentFinalizers("", p.retired(p.want.Finalizer)...); step != nil {
		return step
	}
	for _, s := range slices.Backward(p.sources) {
		if step := p.deleteInventory(s); step != nil {
			return step
		}
		why := "another call has written it again"
		if s.Terminating {
			why = TerminatingMessage(s.Finalizers)
		}
		return halt("waiting for its inventory, " + s.String() + ": " + why)
	}
	return nil
}

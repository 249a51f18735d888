package plan_test

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// The invariants have their numbers from docs/architecture.md. They ask the planner nothing, and each
// exception stands beside its invariant.

type violation struct {
	invariant int
	what      string
}

func violates(invariant int, format string, args ...any) *violation {
	return &violation{invariant, fmt.Sprintf(format, args...)}
}

// checkDelete comes before a delete of the set's has its effect.
func (r *stepRun) checkDelete(t *thing, fact plan.Fact[plan.Object]) {
	slot, parentAsRead := r.slotOf(t.key), r.view.Objects[r.keys[parentSlot]].Value
	if slot < firstMemberSlot {
		return
	}
	// No request can be guarded by another object, so a pass may act on a parent that has just changed.
	parentHasJustChanged := parentAsRead.Generation != r.parent().Generation || parentAsRead.UID != r.parent().UID ||
		parentAsRead.Terminating != r.parent().Terminating
	isUsed := slices.ContainsFunc(r.things[:len(r.keys)], func(user *thing) bool {
		return r.wanted.has(r.slotOf(user.key)) && t.key.Kind == "Secret" && (user.uses == t.key.Name || user.runs == t.key.Name)
	})
	switch {
	case !r.isMarked(t), fact.Source != plan.Server, !r.lists(t.key) && !r.past.lostInventory && !r.past.wasOvertaken:
		r.broken = violates(2, "%s is deleted, but is not listed and marked, as the server has it", t.key)
	case r.want.Teardown && !r.want.Explicit && parentAsRead.Exists && !parentAsRead.Terminating:
		r.broken = violates(6, "ApplySet has seen its parent alive, and tears down %s", t.key)
	case r.wanted.has(slot):
		r.broken = violates(3, "%s is deleted, but has been wanted ever since the pass began", t.key)
	case isUsed && r.prune == plan.PruneWhenReady && !r.want.Teardown && !parentHasJustChanged:
		r.broken = violates(8, "%s is pruned, but a member still uses it", t.key)
	}
}

// checkWrite comes with any other write. seq is the place in the pass of the reading that guards it.
func (r *stepRun) checkWrite(before, after *thing, seq int) {
	gainsReference := len(after.Owners) > 0 && (len(before.Owners) == 0 || before.Owners[0].UID != after.Owners[0].UID)
	wish, _ := r.wishFor(r.passed, after.key)
	switch owner := r.view.Objects[r.keys[parentSlot]]; {
	case !gainsReference:
	case wish.orphan || r.isKept(after):
		r.broken = violates(4, "%s gets a reference to the owner, but the set would not delete it", after.key)
	case before.Exists && (owner.Source != plan.Server || owner.Seq < seq || !owner.Value.Exists || owner.Value.Terminating):
		r.broken = violates(5, "%s gains a reference, but the owner was not seen alive after it was read", after.key)
	}
}

// isKept reports whether an object must outlive the set, whatever the parent comes to want.
func (m *model) isKept(t *thing) bool {
	kind := t.key.GroupKind()
	holdsData := kinds.LostOnDelete(kind) != "" && !slices.Contains(m.allowDelete, kind)
	var isOrphan, isPlain bool
	for _, release := range m.releases {
		for _, wish := range release {
			isOrphan, isPlain = isOrphan || (wish.key == t.key && wish.orphan), isPlain || (wish.key == t.key && !wish.orphan)
		}
	}
	return t.Exists && (holdsData || t.isStrangers || (isOrphan && !isPlain))
}

// sparedByOrphaning lists the members that must survive if the parent is now deleted with orphan
// propagation. One that has yet to get its reference may still get it, from a pass that has just seen
// the owner alive. And only an inventory with a reference can show such a deletion.
func (m *model) sparedByOrphaning(s *state) (spared slotSet) {
	wanted := m.wantedBy(s.parent())
	if s.parent().Terminating {
		wanted = ^slotSet(0)
	} else if s.want != nil {
		wanted &= s.wanted & m.wantedBy(s.passed)
	}
	refersToParent := func(t *thing) bool { return len(t.Owners) > 0 && t.Owners[0].UID == s.parent().UID }
	if !refersToParent(s.things[inventorySlot]) && !refersToParent(s.things[earlierInventorySlot]) {
		return 0
	}
	for slot := range m.memberSlots {
		t := s.things[slot]
		mayGainReference := m.owned && t.key.Namespace == home && !refersToParent(t)
		if t.isAlive() && m.isMarked(t) && wanted.has(slot) && !mayGainReference {
			spared = spared.with(slot)
		}
	}
	return spared
}

// checkMove comes after every move.
func (m *model) checkMove(before, after *cluster, mv move) *violation {
	for slot := range m.memberSlots {
		was, is := before.things[slot], after.things[slot]
		// A Namespace in AllowDelete takes all with it but data and the set's own. Only the inventory knows those.
		isUnknown := was.isStrangers || after.past.lostInventory || after.past.wasOvertaken || after.past.successorOverlapped
		mayGoWithNamespace := was.key.Namespace == namespace.Name && was.key.Kind == "Secret" && isUnknown
		// Once the inventory is lost, only a member's own lost reference shows orphan propagation.
		showsItself := m.owned && was.key.Namespace == home && !before.things[inventorySlot].Exists
		isSpared := before.past.spared.has(slot) && (!after.past.lostInventory || showsItself)
		switch wasDeleted := was.isAlive() && !is.isAlive() && mv.kind != userDeletesMember; {
		case wasDeleted && isSpared:
			return violates(7, "%s is deleted after its owner was deleted with orphan propagation", was.key)
		case wasDeleted && m.isKept(was) && !mayGoWithNamespace:
			return violates(7, "%s is deleted, but is to be kept", was.key)
		case m.isMarked(is) && !after.lists(is.key) && !after.past.lostInventory && !after.past.wasOvertaken:
			// Just after someone deletes an inventory, nothing lists its members. And no create can be
			// guarded by the inventory, which an overlapping pass may have changed.
			return violates(1, "%s is marked, but no inventory lists it", is.key)
		}
	}
	named := slices.Concat(after.things[inventorySlot].Inventory.AllFinalizers(), after.things[earlierInventorySlot].Inventory.AllFinalizers(),
		[]string{after.finalizer, metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents})
	for _, name := range after.parent().Finalizers {
		if !slices.Contains(named, name) && !after.mayHaveForgottenFinalizer() {
			return violates(9, "the parent has the finalizer %s, which is neither wanted nor named by an inventory", name)
		}
	}
	return nil
}

// mayHaveForgottenFinalizer is the exception to invariant 9. The last step of a teardown has only
// Set.Finalizer to go by, and so has a set whose inventory is lost.
func (c *cluster) mayHaveForgottenFinalizer() bool {
	return c.past.lostInventory || c.past.changedFinalizerLate
}

// maxPasses bounds the passes that a cluster needs once nothing disturbs it.
const maxPasses = 5

// checkComesToRest is invariant 10, and those that hold only at rest.
func (m *model) checkComesToRest(start cluster) *violation {
	start.stale = [slots]*thing{}
	if m.rests[start] {
		return nil
	}
	s := &state{cluster: start}
	for passes := 0; ; passes++ {
		// A pass comes before the controllers, so that it meets a rollout that has not ended.
		var finish plan.Finish
		var view *plan.View
		var requests []request
		before := s.cluster
		if s.parent().Exists {
			var broken *violation
			if finish, view, requests, broken = m.wholePass(&s.cluster, manager); broken != nil {
				return broken
			}
			if broken := cmp.Or(m.checkMove(&before, &s.cluster, move{kind: passSteps}), m.checkOrphansAreDisowned(&s.cluster, finish)); broken != nil {
				return broken
			}
		}
		for moves := m.controllerMoves(&s.cluster); len(moves) > 0; moves = m.controllerMoves(&s.cluster) {
			if _, broken := m.make(s, moves[0], nil); broken != nil {
				return broken
			}
		}
		if s.cluster == before && !slices.ContainsFunc(requests, func(r request) bool { return r.isWrite }) {
			m.rests[start] = true
			return m.checkRest(&s.cluster, finish, view, requests)
		}
		if passes == maxPasses {
			return violates(10, "the set still writes after %d passes", maxPasses)
		}
	}
}

// checkOrphansAreDisowned comes after a pass that nothing has disturbed, whether or not it is done.
func (m *model) checkOrphansAreDisowned(c *cluster, finish plan.Finish) *violation {
	for slot := range m.memberSlots {
		t := c.things[slot]
		if wish, _ := m.wishFor(c.parent(), t.key); wish.orphan && m.isMarked(t) && len(t.Owners) > 0 && finish.Halt == "" {
			return violates(4, "%s is an orphan, and has a reference to the owner after a whole pass", t.key)
		}
	}
	return nil
}

// checkRest judges a cluster in which nothing happens any more, and the pass that found it so.
func (m *model) checkRest(c *cluster, finish plan.Finish, view *plan.View, requests []request) *violation {
	parent := c.parent()
	hasFailed := finish.Err != nil || (view != nil && slices.ContainsFunc(view.Members, func(p plan.Progress) bool { return p.Err != nil }))
	switch {
	case parent.Terminating && !c.mayHaveForgottenFinalizer():
		return violates(10, "the parent never goes; it has the finalizers %v", parent.Finalizers)
	case parent.Terminating:
		return nil
	case parent.Exists && hasFailed:
		// All that can fail for good here is a member that is someone else's.
		if slices.ContainsFunc(c.things[:len(m.keys)], func(t *thing) bool { return t.isStrangers }) {
			return nil
		}
		return violates(10, "the set fails for good: %v", finish.Err)
	case parent.Exists && !finish.Done:
		return violates(10, "the set is never done, and reports no failure (%s)", finish.Halt)
	case parent.Exists && m.releases[parent.release] != nil && len(requests) > 0 && !c.things[inventorySlot].Terminating:
		return violates(10, "the set is at rest, and makes a request for %s", m.nameOfSlot(max(0, requests[0].slot)))
	}
	for slot := range m.memberSlots {
		if broken := m.checkMemberAtRest(c, c.things[slot]); broken != nil {
			return broken
		}
	}
	mayStay := c.past.mayHaveReleased || c.past.wasOvertaken || c.past.leftInventory || m.givesNoUIDs
	if !parent.Exists && c.things[inventorySlot].Exists && !mayStay {
		return violates(10, "the parent is gone, and its inventory stays")
	}
	return nil
}

func (m *model) checkMemberAtRest(c *cluster, t *thing) *violation {
	parent := c.parent()
	_, isWanted := m.wishFor(parent, t.key)
	isUsed := slices.ContainsFunc(c.things[:len(m.keys)], func(user *thing) bool { return user.uses == t.key.Name && t.key.Kind == "Secret" })
	// Without a finalizer, the members that the garbage collector leaves keep their markers.
	mayBeLeft := !parent.Exists && slices.Contains(m.finalizers, "")
	// Without an inventory, only the members of the parent's last release are known.
	isInEveryRelease := !slices.ContainsFunc(m.releases, func(r release) bool {
		return !slices.ContainsFunc(r, func(w wish) bool { return w.key == t.key })
	})
	mayBeUnknown := (c.past.lostInventory && !isInEveryRelease) || c.past.wasOvertaken
	isMember, isHeld := t.isAlive() && m.isMarked(t), isUsed && parent.Exists
	switch {
	case isWanted && !isMember:
		return violates(10, "the set is done, but %s is not its member", t.key)
	case !isWanted && m.isMarked(t) && !isHeld && !mayBeLeft && !mayBeUnknown:
		return violates(10, "the set is done, but %s is left over", t.key)
	default:
		return nil
	}
}

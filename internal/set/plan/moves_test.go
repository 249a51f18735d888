package plan_test

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// move is one thing that happens. The meaning of its numbers depends on the kind.
type move struct {
	kind      moveKind
	slot, arg int
}

type moveKind uint8

const (
	// These happen any number of times.
	passStarts moveKind = iota
	passSteps
	cacheCatchesUp
	podsRollOut
	collectorOrphans
	collectorDeletes
	collectorLetsGo
	containerGoes

	// These are disturbances, of which a history has a bounded number.
	stepGoesWrong // slot is the position of the request, and arg its mishap
	processCrashes
	cacheFallsBehind // arg is a slotSet
	userEditsParent  // arg is the release
	userDeletesParent
	userCreatesParent
	userChangesFinalizer
	userDeletesInventory
	userDeletesMember
	strangerCreates
	rivalSetTakes
	laterLeaderRuns
	backupIsRestored // arg is 1 if it keeps the owner references
)

func (mv move) isDisturbance() bool { return mv.kind >= stepGoesWrong }

var propagations = []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}

// controllerMoves lists what Kubernetes' own controllers may do next.
func (m *model) controllerMoves(c *cluster) (moves []move) {
	parent := c.parent()
	orphans, waits := slices.Contains(parent.Finalizers, metav1.FinalizerOrphanDependents), slices.Contains(parent.Finalizers, metav1.FinalizerDeleteDependents)
	isHeld := false
	for slot := inventorySlot; slot < len(m.keys); slot++ {
		t := c.things[slot]
		isDependent := len(t.Owners) > 0 && parent.Exists && t.Owners[0].UID == parent.UID
		isDangling := len(t.Owners) > 0 && !isDependent
		isHeld = isHeld || (isDependent && (orphans || t.Owners[0].BlockOwnerDeletion != nil))
		switch {
		case m.givesNoUIDs || !t.Exists:
		case isDependent && orphans:
			moves = append(moves, move{kind: collectorOrphans, slot: slot})
		case !t.Terminating && (isDangling || (isDependent && waits) || m.isInTerminating(c, t.key)):
			moves = append(moves, move{kind: collectorDeletes, slot: slot})
		case slices.Contains(t.Finalizers, metav1.FinalizerDeleteDependents):
			moves = append(moves, move{kind: collectorLetsGo, slot: slot})
		case t.Terminating && holdsOthers(t.key) && !slices.ContainsFunc(c.things[:len(m.keys)], func(o *thing) bool { return o.Exists && isIn(o.key, t.key) }):
			moves = append(moves, move{kind: containerGoes, slot: slot})
		case !t.Terminating && t.rollsOut:
			moves = append(moves, move{kind: podsRollOut, slot: slot})
		}
	}
	if (orphans || waits) && !isHeld {
		moves = append(moves, move{kind: collectorLetsGo, slot: parentSlot})
	}
	return moves
}

func (m *model) isInTerminating(c *cluster, key plan.Key) bool {
	return slices.ContainsFunc(c.things[:len(m.keys)], func(container *thing) bool { return container.Terminating && isIn(key, container.key) })
}

// freeMoves lists all that may happen next and is no disturbance.
func (m *model) freeMoves(s *state) []move {
	moves := m.controllerMoves(&s.cluster)
	switch {
	case s.want != nil:
		return append(moves, move{kind: passSteps})
	case s.stale != [slots]*thing{}:
		moves = append(moves, move{kind: cacheCatchesUp})
	}
	if s.cached(parentSlot).Exists {
		moves = append(moves, move{kind: passStarts})
	}
	return moves
}

// disturbances lists the rest. requests are those of the pass's next step.
func (m *model) disturbances(s *state, requests []request) (moves []move) {
	add := func(isPossible bool, kind moveKind, slot, arg int) {
		if isPossible {
			moves = append(moves, move{kind, slot, arg})
		}
	}
	for i, r := range requests {
		add(true, stepGoesWrong, i, int(requestFails))
		add(r.isWrite, stepGoesWrong, i, int(replyIsLost))
		add(r.slot < 0, stepGoesWrong, i, int(requestIsForbidden))
	}
	// Nothing that the pass does before its next request can depend on the cluster.
	if s.want != nil && len(requests) == 0 {
		return nil
	}
	parent, isInPass := s.parent(), s.want != nil
	add(isInPass, processCrashes, 0, 0)
	// A test on a fake client may start a second process, but does not run two at a time.
	add(isInPass != m.givesNoUIDs && parent.Exists, laterLeaderRuns, 0, 0)

	const everyMember = slotSet(1<<slots - 1<<firstMemberSlot)
	for _, behind := range []slotSet{1 << parentSlot, 1 << inventorySlot, everyMember, 1<<slots - 1} {
		add(s.stale == [slots]*thing{}, cacheFallsBehind, 0, int(behind))
	}
	for i := range m.releases {
		add(parent.isAlive() && i != parent.release, userEditsParent, 0, i)
	}
	for i := range propagations {
		add(parent.isAlive() && (i == 0 || !m.givesNoUIDs), userDeletesParent, 0, i)
	}
	// A second delete can ask for orphan propagation, which counts for a teardown that has yet to ask for the parent.
	isTornDownInOrder := parent.Terminating && !slices.ContainsFunc(parent.Finalizers, func(name string) bool { return !strings.Contains(name, "/") })
	add(isTornDownInOrder && !m.givesNoUIDs && (!isInPass || s.view.Objects[parent.key].Source == plan.Unread), userDeletesParent, 0, 2)
	add(!parent.Exists, userCreatesParent, 0, 0)
	for i, name := range m.finalizers {
		add(name != s.finalizer, userChangesFinalizer, 0, i)
	}
	add(s.things[inventorySlot].Exists, userDeletesInventory, inventorySlot, 0)
	for slot := range m.memberSlots {
		t := s.things[slot]
		add(t.isAlive() && !holdsOthers(t.key), userDeletesMember, slot, 0)
		add(t.isAlive() && m.isMarked(t) && t.key.Kind == "Secret", rivalSetTakes, slot, 0)
		// No list can rule out an object that comes between it and the delete.
		comesAfterList := isInPass && len(s.view.Lists) > 0 && slices.ContainsFunc(m.keys, func(other plan.Key) bool { return isIn(t.key, other) })
		add(!t.Exists && t.key.Kind != "Deployment" && (&stepRun{model: m, state: s}).hasRoomFor(t, t) && !comesAfterList, strangerCreates, slot, 0)
	}
	for keepsReferences := range 2 {
		add(parent.isAlive() && !m.givesNoUIDs && !isInPass, backupIsRestored, 0, keepsReferences)
	}
	return moves
}

// make makes a move in a state that is the caller's own, and returns the requests of a step.
func (m *model) make(s *state, mv move, step plan.Step) (requests []request, broken *violation) {
	before := s.cluster
	switch mv.kind {
	case passStarts:
		m.startPass(s, manager)
	case passSteps, stepGoesWrong:
		run := &stepRun{model: m, state: s, victim: mv.slot, mishap: mishap(mv.arg)}
		run.run(step)
		requests, broken = run.requests, run.broken
	case processCrashes:
		s.endPass()
	case laterLeaderRuns:
		s.stale = [slots]*thing{}
		_, _, _, broken = m.wholePass(&s.cluster, manager)
		s.stale = before.stale
		for slot := range m.keys {
			if s.want != nil && s.things[slot] != before.things[slot] {
				s.rewritten = s.rewritten.with(slot)
			}
		}
		s.past.wasOvertaken = s.past.wasOvertaken || (s.want != nil && m.isOvertaken(s, before.parent()))
		if s.want != nil && s.want.Teardown && s.parent().Exists && s.parent().UID != s.passed.UID {
			s.past.successorOverlapped = true
		}
	case userChangesFinalizer:
		s.finalizer = m.finalizers[mv.arg]
		s.past.changedFinalizerLate = s.past.changedFinalizerLate || (s.parent().Terminating && !s.things[inventorySlot].Exists)
		s.endPass()
	default:
		m.changeCluster(s, mv)
	}
	s.wanted &= m.wantedBy(s.parent())
	if broken == nil {
		broken = m.checkMove(&before, &s.cluster, mv)
	}
	return requests, broken
}

// isOvertaken reports whether a new leader has undone what a pass has checked before it creates something.
func (m *model) isOvertaken(s *state, parentBefore *thing) bool {
	hasTornDown := parentBefore.Terminating && !slices.Equal(parentBefore.Finalizers, s.parent().Finalizers)
	confirmed := s.view.Objects[m.keys[inventorySlot]]
	return (hasTornDown && !s.want.Teardown) || slices.ContainsFunc(s.want.Members, func(member plan.Member) bool {
		return confirmed.Source == plan.Server && confirmed.Value.Inventory.Entries[member.Key].Key == member.Key && !s.lists(member.Key)
	})
}

// changeCluster makes the moves in which the set has no part.
func (m *model) changeCluster(s *state, mv move) {
	c := &s.cluster
	edit := func(change func(*thing)) { m.edit(c, mv.slot, change) }
	switch mv.kind {
	case cacheCatchesUp:
		c.stale = [slots]*thing{}
	case cacheFallsBehind:
		for slot := range m.keys {
			if slotSet(mv.arg).has(slot) {
				c.stale[slot] = c.things[slot]
			}
		}
	case podsRollOut:
		edit(func(t *thing) { t.runs, t.rollsOut = t.uses, false })
	case collectorOrphans:
		edit(func(t *thing) { t.Owners = nil })
	case collectorDeletes, userDeletesMember:
		c.past.lostInventory = c.past.lostInventory || mv.slot < firstMemberSlot
		c.past.spared &^= slotSet(0).with(mv.slot)
		m.delete(c, mv.slot, metav1.DeletePropagationBackground)
	case collectorLetsGo:
		edit(func(t *thing) {
			t.Finalizers = without(without(t.Finalizers, metav1.FinalizerOrphanDependents), metav1.FinalizerDeleteDependents)
		})
	case containerGoes:
		edit(func(t *thing) { t.Exists = false })
	case userDeletesInventory:
		c.past.lostInventory = true
		edit(func(t *thing) { t.Exists = false })
	case userEditsParent:
		edit(func(t *thing) { t.release, t.Generation = mv.arg, t.Generation+1 })
	case userDeletesParent:
		if propagations[mv.arg] == metav1.DeletePropagationOrphan {
			c.past.mayHaveReleased, c.past.spared = true, m.sparedByOrphaning(s)
		}
		c.past.leftInventory = c.past.leftInventory || (!m.owned && c.finalizer == "" && (c.things[inventorySlot].Exists || s.want != nil))
		m.delete(c, parentSlot, propagations[mv.arg])
	case userCreatesParent:
		c.past.spared = 0
		edit(func(t *thing) { t.Exists, t.UID, t.Generation = true, m.uid("2"), 1 })
	case strangerCreates:
		edit(func(t *thing) {
			t.Exists, t.UID, t.isStrangers, t.showsNoEvidence = true, m.uid("stranger's "+t.key.Name), true, true
		})
	case rivalSetTakes:
		c.past.spared &^= slotSet(0).with(mv.slot)
		edit(func(t *thing) { t.Marker, t.Owners, t.isStrangers = inventory.Marker{Set: "rival"}, nil, true })
	case backupIsRestored:
		c.stale, c.past.mayHaveReleased = [slots]*thing{}, true
		edit(func(t *thing) { t.UID, t.Generation = t.UID+"'", 1 })
		for slot := inventorySlot; slot < len(m.keys) && mv.arg == 0; slot++ {
			m.edit(c, slot, func(t *thing) { t.Owners = nil })
		}
	default:
		panic(fmt.Sprint("no such move: ", mv))
	}
}

// describe tells a move in words. step is the pass's next one.
func (m *model) describe(s *state, mv move, step plan.Step) string {
	object := m.nameOfSlot(mv.slot)
	switch mv.kind {
	case passStarts:
		parent := s.cached(parentSlot)
		return fmt.Sprintf("A pass starts, with the parent at generation %d (release %d, terminating: %t).", parent.Generation, parent.release+1, parent.Terminating)
	case passSteps:
		return "  It " + m.describeStep(s, step) + "."
	case stepGoesWrong:
		mishaps := map[mishap]string{requestFails: "fails", requestIsForbidden: "is forbidden", replyIsLost: "has its effect, but the reply is lost"}
		return fmt.Sprintf("  It %s. Request %d of that %s.", m.describeStep(s, step), mv.slot+1, mishaps[mishap(mv.arg)])
	case cacheFallsBehind:
		var behind []string
		for slot := range m.keys {
			if slotSet(mv.arg).has(slot) && slot != earlierInventorySlot {
				behind = append(behind, m.nameOfSlot(slot))
			}
		}
		return fmt.Sprintf("The cache stops following %q.", behind)
	case userEditsParent:
		return fmt.Sprintf("The user asks for release %d.", mv.arg+1)
	case userDeletesParent:
		return fmt.Sprintf("The user deletes the parent with %s propagation.", propagations[mv.arg])
	case userChangesFinalizer:
		return fmt.Sprintf("The controller restarts with the finalizer %q.", m.finalizers[mv.arg])
	case backupIsRestored:
		return fmt.Sprintf("A backup is restored with new uids (with owner references: %t).", mv.arg == 1)
	default:
		return map[moveKind]string{
			cacheCatchesUp: "The cache catches up.", podsRollOut: "The pods of " + object + " roll out.",
			collectorOrphans: "The garbage collector takes the reference off " + object + ".", collectorDeletes: "Kubernetes deletes " + object + ".",
			collectorLetsGo: "The garbage collector takes its finalizer off " + object + ".", containerGoes: object + " is empty, and goes.",
			processCrashes: "The process crashes.", userCreatesParent: "The user creates the parent again.",
			userDeletesInventory: "The user removes the inventory.", userDeletesMember: "The user deletes " + object + ".",
			strangerCreates: "A stranger creates " + object + ".", rivalSetTakes: "Another set takes over " + object + ".",
			laterLeaderRuns: "A new leader runs a whole pass.",
		}[mv.kind]
	}
}

func (m *model) nameOfSlot(slot int) string {
	if slot >= firstMemberSlot {
		return m.keys[slot].String()
	}
	return []string{"the parent", "the inventory", "the earlier manager's inventory"}[slot]
}

func (m *model) describeStep(s *state, step plan.Step) string {
	var objects []string
	add := func(key plan.Key, how string) { objects = append(objects, m.nameOfSlot(m.slotOf(key))+how) }
	from := map[plan.Freshness]string{plan.FromAnyCache: "the cache", plan.FromCache: "the cache, if that has it", plan.FromServer: "the server"}
	switch step := step.(type) {
	case plan.Read:
		for _, target := range step.Targets {
			add(target.Key, "")
		}
		return fmt.Sprintf("reads %q from %s", objects, from[step.Freshness])
	case plan.List:
		return "lists " + step.Resource
	case plan.Decide:
		for _, i := range step.Members {
			add(s.want.Members[i].Key, "")
		}
		return fmt.Sprintf("reads the members %q from %s", objects, from[step.Freshness])
	case plan.Apply:
		for _, grant := range step {
			add(s.want.Members[grant.Member].Key, map[bool]string{true: " with a reference"}[grant.Reference != nil]+
				map[bool]string{true: ", which it refuses"}[grant.Refusal.State != ""])
		}
		return fmt.Sprintf("applies %q", objects)
	case plan.Changes:
		for _, c := range step {
			add(c.Key, map[plan.Verb]string{
				plan.Delete: ": delete", plan.Store: fmt.Sprintf(": store %d entries", len(c.To.Inventory.Entries)),
				plan.EditMetadata: fmt.Sprintf(": finalizers %v, marked %t, references %d", c.To.Finalizers, c.To.Marker.Set != "", len(c.To.Owners)),
			}[c.Verb])
		}
		return fmt.Sprintf("changes %q", objects)
	case plan.Finish:
		return fmt.Sprintf("ends (done: %t, halt: %q, error: %v)", step.Done, step.Halt, step.Err)
	default:
		return ""
	}
}

package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/kinds"
)

// turn is a place in the order of applying or of removing.
type turn struct{ round, group, stage int }

func (t turn) compare(other turn) int {
	return cmp.Or(cmp.Compare(t.round, other.round), cmp.Compare(t.group, other.group), cmp.Compare(t.stage, other.stage))
}

func stageOf(e Entry) kinds.Stage {
	if e.Instance {
		return kinds.StageInstances
	}
	return kinds.StageOf(e.GroupKind())
}

func turnToApply(m *Member) turn { return turn{group: m.ReadinessGroup, stage: int(stageOf(m.Entry))} }

// The rounds of a removal.
const (
	// What is kept is released before anything is deleted, so that it cannot go with an owner among
	// the former members. A Namespace or a CRD has to wait for what it holds.
	roundOfReleases = iota
	roundOfGroups
	// Our own right to remove the others may come from a binding among them.
	roundOfAccess
)

// turnToDelete reverses the stages, so that a custom resource goes before its operator, and a binding
// before its role.
func turnToDelete(e Entry) turn {
	t := turn{round: roundOfGroups, group: e.DeletionGroup, stage: -int(stageOf(e))}
	if asksToGoEarlier := e.DeletionGroup < -kinds.DependencyGroup; kinds.GrantsAccess(e.GroupKind()) && !asksToGoEarlier {
		t.round = roundOfAccess
	}
	return t
}

func (p *pass) turnToRemove(e Entry) turn {
	if stageOf(e) != kinds.StageDefinitions && p.whyKept(e, Object{}) != "" {
		return turn{round: roundOfReleases}
	}
	return turnToDelete(e)
}

// inTurns splits items into the groups that are handled together, in order.
func inTurns[T any](items []T, turnOf func(T) turn) (turns [][]T) {
	byTurn := map[turn][]T{}
	for _, item := range items {
		t := turnOf(item)
		byTurn[t] = append(byTurn[t], item)
	}
	for _, t := range slices.SortedFunc(maps.Keys(byTurn), turn.compare) {
		turns = append(turns, byTurn[t])
	}
	return turns
}

// nextBatch returns as many of the waiting items as the pass has handled so far, and at least a few.
// So a pass that ends at a deadline has finished some, and a large one still takes few steps.
func nextBatch[T any](waiting []T, handled, atLeast int) []T {
	return waiting[:min(len(waiting), max(atLeast, handled))]
}

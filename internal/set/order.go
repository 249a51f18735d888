package set

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/terminal"
)

func namespaceKey(name string) inventory.Key {
	return inventory.Key{Kind: kinds.Namespace.Kind, Name: name}
}

// linkMembers finds each member's Namespace and CRD, and refuses groups that would wait for each other.
func (p *pass) linkMembers() {
	for m := range p.validMembers {
		if m.isListable && m.entry.Namespace != "" {
			m.namespace = p.byKey[namespaceKey(m.entry.Namespace)]
		}
		if isCustom := m.outOfReach == nil && !ready.IsBuiltIn(m.entry.GroupKind()); isCustom {
			// A CRD is always named after its resource.
			m.definition = p.byKey[inventory.Key{Group: kinds.CRD.Group, Kind: kinds.CRD.Kind, Name: m.resource.GroupResource().String()}]
		}
		m.entry.Instance = m.definition != nil
		for _, needed := range []*member{m.namespace, m.definition} {
			if needed != nil && needed.readinessGroup() > m.readinessGroup() {
				m.result.fail(terminal.Errorf("its readiness group %d comes before group %d of %s, which it needs; correct %s on one of them",
					m.readinessGroup(), needed.readinessGroup(), Describe(needed.intent.Identity), m.intent.DirectiveKey(ready.KeyReadinessGroup)))
			}
		}
	}
}

func (m *member) readinessGroup() int { return m.intent.Readiness.ReadinessGroup }

// turn is a place in the order of applying or of deleting.
type turn struct{ group, stage int }

func (t turn) compare(other turn) int {
	return cmp.Or(cmp.Compare(t.group, other.group), cmp.Compare(t.stage, other.stage))
}

func stageOf(e inventory.Entry) int {
	if e.Instance {
		return ready.StageInstances
	}
	return ready.Stage(e.GroupKind())
}

func turnToApply(m *member) turn { return turn{m.readinessGroup(), stageOf(m.entry)} }

// turnToDelete reverses the stages, so that a custom resource goes before its operator.
func turnToDelete(e inventory.Entry) turn { return turn{e.DeletionGroup, -stageOf(e)} }

// inTurns splits items into the stages in which they are handled together.
func inTurns[T any](items []T, turnOf func(T) turn) (stages [][]T) {
	byTurn := map[turn][]T{}
	for _, item := range items {
		t := turnOf(item)
		byTurn[t] = append(byTurn[t], item)
	}
	for _, t := range slices.SortedFunc(maps.Keys(byTurn), turn.compare) {
		stages = append(stages, byTurn[t])
	}
	return stages
}

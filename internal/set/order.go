package set

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/terminal"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

func namespaceKey(name string) inventory.Key {
	return inventory.Key{Kind: namespaceKind.Kind, Name: name}
}

// placeByDefinitions places the members whose kinds are not served yet, by the CRDs in the set.
func (p *pass) placeByDefinitions() {
	var definitions map[schema.GroupKind]*member
	for m := range p.validMembers {
		if m.notServed == nil {
			continue
		}
		if definitions == nil {
			definitions = p.definitions()
		}
		resource := catalog.Resource{ScopeUnknown: true}
		if m.definition = definitions[m.draft.Identity().Kind.GroupKind()]; m.definition != nil {
			crd, _ := m.definition.intent.Manifest()
			resource, m.scopeIsKnown = catalog.Resource{Namespaced: jsonval.String(crd, "spec", "scope") != "Cluster"}, true
		}
		var err error
		if m.intent, err = m.draft.Place(resource); err != nil {
			m.result.fail(err)
		}
	}
}

// definitions finds the CRDs among the members, by the kinds that they define.
func (p *pass) definitions() map[schema.GroupKind]*member {
	found := map[schema.GroupKind]*member{}
	for m := range p.validMembers {
		if m.notServed == nil && m.intent.Kind.GroupKind() == kinds.CRD {
			// A manifest that cannot be built is reported with its own member.
			crd, _ := m.intent.Manifest()
			found[kindDefinedBy(crd)] = m
		}
	}
	return found
}

func kindDefinedBy(crd map[string]any) schema.GroupKind {
	return schema.GroupKind{Group: jsonval.String(crd, "spec", "group"), Kind: jsonval.String(crd, "spec", "names", "kind")}
}

// servedVersions lists the versions that a CRD serves.
func servedVersions(crd map[string]any) (names []string) {
	versions, _ := jsonval.Get(crd, "spec", "versions").([]any)
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["served"] == true {
			names = append(names, jsonval.String(version, "name"))
		}
	}
	return names
}

// linkMembers finds each member's Namespace and CRD, and refuses groups that would wait for each other.
func (p *pass) linkMembers() {
	for m := range p.validMembers {
		if m.scopeIsKnown && m.entry.Namespace != "" {
			m.namespace = p.byKey[namespaceKey(m.entry.Namespace)]
		}
		if isCustom := m.notServed == nil && !ready.IsBuiltIn(m.entry.GroupKind()); isCustom {
			// A CRD is always named after its resource.
			m.definition = p.byKey[inventory.Key{Group: kinds.CRD.Group, Kind: kinds.CRD.Kind, Name: m.resource.GroupResource().String()}]
		}
		m.entry.Instance = m.definition != nil
		for _, needed := range []*member{m.namespace, m.definition} {
			if needed != nil && needed.readinessGroup() > m.readinessGroup() {
				m.result.fail(terminal.Errorf("its readiness group %d comes before group %d of %s, which it needs; correct %s on one of them",
					m.readinessGroup(), needed.readinessGroup(), Describe(needed.intent.Identity), m.intent.DirectiveKey("readiness-group")))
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

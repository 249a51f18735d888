package set

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// This file reads the CRDs among the members.

// placeByDefinitions places the members whose kinds are not served yet, by the CRDs in the set.
func (p *pass) placeByDefinitions() {
	var definitions map[schema.GroupKind]*member
	for m := range p.validMembers {
		if m.outOfReach == nil {
			continue
		}
		if definitions == nil {
			definitions = p.definitions()
		}
		resource := catalog.Resource{ScopeUnknown: true}
		if m.definition = definitions[m.draft.Identity().Kind.GroupKind()]; m.definition != nil {
			crd, _ := m.definition.intent.Manifest()
			resource, m.isListable = catalog.Resource{Namespaced: jsonval.String(crd, "spec", "scope") != "Cluster"}, true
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
		if m.outOfReach == nil && m.intent.Kind.GroupKind() == kinds.CRD {
			// A manifest that cannot be built is reported with its own member.
			crd, _ := m.intent.Manifest()
			found[kinds.DefinedBy(crd)] = m
		}
	}
	return found
}

func (m *member) definitionServesIt() bool {
	if m.definition == nil {
		return false
	}
	crd, _ := m.definition.intent.Manifest()
	return slices.Contains(kinds.ServedBy(crd), m.intent.Kind)
}

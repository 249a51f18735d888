package set

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
)

// leaveForbiddenUnlisted keeps out of the inventory the members in a namespace that we may not read, as
// when a user mistypes its name. A 403 never means that an object is gone, so such an entry would stay
// for good, and hold up the teardown. Like a member of an unknown kind, each fails at its turn.
//
// It costs one read for each kind that is new to the set in a namespace, since roles go by kind.
func (p *pass) leaveForbiddenUnlisted(ctx context.Context) {
	kindAndNamespace := func(key inventory.Key) inventory.Key {
		key.Name = ""
		return key
	}
	isKnown := map[inventory.Key]bool{}
	for key := range p.stored.entries {
		isKnown[kindAndNamespace(key)] = true
	}
	unknown := map[inventory.Key][]*member{}
	for m := range p.validMembers {
		// The right to read a Namespace of the set may come only with its members.
		isElsewhere := m.entry.Namespace != "" && m.entry.Namespace != p.namespace && m.namespace == nil
		if key := kindAndNamespace(m.entry.Key); isElsewhere && m.outOfReach == nil && !isKnown[key] {
			unknown[key] = append(unknown[key], m)
		}
	}
	inParallel(slices.Collect(maps.Values(unknown)), func(members []*member) {
		for _, m := range members {
			// Any other failure is reported at the member's turn.
			_, err := p.converger.Look(ctx, p.draftOf(m.intent.Identity), converge.Options{})
			if !apierrors.IsForbidden(err) {
				return
			}
			m.isListable, m.outOfReach = false, err
		}
	})
}

package set

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/converge"
)

// leaveForbiddenUnlisted keeps out of the inventory the members in a namespace that we may not read, as
// when a user mistypes its name. A 403 never means that an object is gone, so such an entry would stay
// for good, and hold up the teardown. Like a member of an unknown kind, each fails at its turn.
//
// It costs one read for each namespace that is new to the set.
func (p *pass) leaveForbiddenUnlisted(ctx context.Context) {
	if p.listsMembers() {
		return
	}
	isKnown := map[string]bool{"": true, p.namespace: true}
	for key := range p.stored.entries {
		isKnown[key.Namespace] = true
	}
	byNamespace := map[string][]*member{}
	for m := range p.validMembers {
		// The right to read a Namespace of the set may come only with its members.
		if namespace := m.entry.Namespace; m.outOfReach == nil && m.namespace == nil && !isKnown[namespace] {
			byNamespace[namespace] = append(byNamespace[namespace], m)
		}
	}
	inParallel(slices.Collect(maps.Values(byNamespace)), func(members []*member) {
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

package set

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
)

// formerMembers lists, in order, the entries of the inventory that no member stands for.
func (p *pass) formerMembers() (former []inventory.Entry) {
	// A member of unknown scope stands for its entry with and without a namespace.
	unscoped := map[inventory.Key]bool{}
	for i := range p.members {
		if key := p.members[i].entry.Key; !p.members[i].isListable {
			key.Namespace = ""
			unscoped[key] = true
		}
	}
	for key, entry := range p.stored.entries {
		if p.byKey[key] == nil && !unscoped[key] {
			former = append(former, entry)
		}
	}
	slices.SortFunc(former, func(a, b inventory.Entry) int { return a.Compare(b.Key) })
	return former
}

// prune removes the former members of a set that goes on.
func (p *pass) prune(ctx context.Context) error {
	if len(p.formerMembers()) == 0 {
		return nil
	}
	err := p.requireCurrentParent(ctx)
	if err == nil && !p.stored.confirmed {
		err = p.confirmInventory(ctx)
	}
	if err != nil {
		p.reportBlocked(p.formerMembers())
		return err
	}
	return p.removeInTurns(ctx, p.formerMembers())
}

// removeInTurns removes former members stage by stage, each stage once the one before is gone. It then
// drops the entries of those that it is done with.
func (p *pass) removeInTurns(ctx context.Context, former []inventory.Entry) error {
	r := &remover{pass: p, occupied: p.occupiedNamespaces(), namesakes: map[string][]*member{}}
	r.dependents = sync.OnceValues(func() (map[types.UID]*member, error) { return p.dependentsOfFormerMembers(ctx, former) })
	for key, m := range p.byKey {
		r.namesakes[key.Name] = append(r.namesakes[key.Name], m)
	}
	for _, e := range former {
		r.occupied[e.Namespace]++
	}
	var finished []*removal
	for _, stage := range inTurns(former, turnToDelete) {
		if !p.allRemoved() && (!p.spec.DryRun || p.hasFailedRemoval()) {
			p.reportBlocked(stage)
			continue
		}
		removals := make([]*removal, len(stage))
		for i, entry := range stage {
			removals[i] = &removal{entry: entry}
		}
		inParallel(removals, func(one *removal) { r.remove(ctx, one) })
		for _, one := range removals {
			p.removed = append(p.removed, one.result)
			if state := one.result.State; state == Gone || state == Released {
				finished = append(finished, one)
			}
			if one.result.State == Gone || (p.spec.DryRun && one.result.State == Deleting) {
				r.occupied[one.entry.Namespace]--
			}
		}
	}
	if len(finished) == 0 || p.spec.DryRun {
		return nil
	}
	return p.dropEntries(ctx, finished)
}

// occupiedNamespaces counts, by namespace, what must outlast the former members.
func (p *pass) occupiedNamespaces() map[string]int {
	occupied := map[string]int{p.namespace: 1}
	if p.parent != nil {
		occupied[p.parent.Namespace]++
	}
	for _, namespace := range slices.Concat(p.stored.header.KeptNamespaces, p.stored.header.MovedFrom, p.movedFrom) {
		occupied[namespace]++
	}
	for key := range p.byKey {
		occupied[key.Namespace]++
	}
	return occupied
}

func (p *pass) dropEntries(ctx context.Context, finished []*removal) error {
	return p.editInventory(ctx, func(_ context.Context, live *observe.Snapshot, inv *inventory.Inventory, _ metav1.Object) error {
		if !live.Exists() && !p.tearingDown {
			return errInventoryVanished
		}
		// A later generation may want one of them again, and rely on its entry.
		if err := p.checkNotOutdated(inv.Header); err != nil {
			return err
		}
		var kept []string
		for _, one := range finished {
			delete(inv.Entries, one.entry.Key)
			if one.result.State == Released && one.entry.Namespace != "" {
				kept = append(kept, one.entry.Namespace)
			}
		}
		inv.KeptNamespaces = union(inv.KeptNamespaces, kept)
		return nil
	})
}

func (p *pass) reportBlocked(former []inventory.Entry) {
	for _, e := range former {
		p.removed = append(p.removed, MemberResult{
			Outcome: converge.Outcome{Identity: e.In(e.Version)}, State: Blocked, Message: "its turn to be removed has not come",
		})
	}
}

func (p *pass) allRemoved() bool {
	return !slices.ContainsFunc(p.removed, func(r MemberResult) bool { return r.State != Gone && r.State != Released })
}

func (p *pass) hasFailedRemoval() bool {
	return slices.ContainsFunc(p.removed, func(r MemberResult) bool { return r.State == Failed })
}

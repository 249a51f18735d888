package set

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/observe"
)

// A parent's set keeps its id when Set.Namespace changes, and its inventory keeps its name. The old
// inventory is taken over like an earlier manager's: its entries are copied, and then it is deleted.
//
// A caller who keeps a set in each of two namespaces, and gives them no names, looks just like one who
// moves a set back and forth. Each call would prune the other's members. So a set moves only if
// WithTakeOver names the set itself, or if the parent is being deleted, when the members go anyway.
//
// Anyone who may write ConfigMaps in some namespace can make one of that name. So only its entries
// count, which can reach nothing but objects with the set's own marker. The sets that it claims to have
// adopted do not, and neither does a finalizer that it names.

// lookForMovedInventories sets movedFrom. The sign of a move is a parent that has the set's finalizer
// while the inventory is missing, so it must come before the pass adds the finalizer.
func (p *pass) lookForMovedInventories(ctx context.Context) error {
	p.movedFrom = p.stored.header.MovedFrom
	p.mayMove = p.takesOver(func(id inventory.ID, _ *intent.Owner) bool { return id == p.id })
	// A move that failed and was taken back leaves an inventory that the present one does not name.
	mayHaveLeftOne := p.mayMove && p.tearingDown
	if p.finalizer == "" || (p.stored.live.Exists() && !mayHaveLeftOne) {
		return nil
	}
	parent, err := p.readParent(ctx)
	if err != nil || !p.isParent(parent) || !slices.Contains(parent.Metadata().GetFinalizers(), p.finalizer) {
		return err
	}
	namespaces, err := p.namespacesWithInventorysName(ctx)
	if err != nil {
		return err
	}
	for _, namespace := range union(namespaces, []string{p.parent.Namespace}) {
		if namespace == "" || namespace == p.namespace {
			continue
		}
		inv, exists, err := p.readEarlierSet(ctx, place{namespace, p.id})
		switch {
		case err != nil && !exists && !apierrors.IsForbidden(err):
			return err
		case err != nil, inv.Finalizer != p.finalizer:
			// One that cannot be unpacked is passed over, since it may be a stranger's.
		case p.mayMove, parent.Terminating():
			p.movedFrom = union(p.movedFrom, []string{namespace})
		default:
			return fmt.Errorf("Set.Namespace is %q, but the set has its inventory in %q; if these are two sets, give this one a Set.Name, "+
				"and if the set is to move and prune its former members, pass it to WithTakeOver in this call", p.namespace, namespace)
		}
	}
	return nil
}

// namespacesWithInventorysName returns none if the client may not list ConfigMaps in all namespaces.
func (p *pass) namespacesWithInventorysName(ctx context.Context) (namespaces []string, err error) {
	at := p.inventoryOf(p.id)
	found, err := p.converger.Cluster.Search(ctx, cluster.Address{Kind: at.Kind, Resource: "configmaps", Name: at.Name})
	if err != nil {
		return nil, p.aboutInventory(p.id, fmt.Errorf("the search for it in other namespaces failed: %w", err))
	}
	for _, configMap := range found {
		namespaces = append(namespaces, jsonval.String(configMap, "metadata", "namespace"))
	}
	return namespaces, nil
}

// mergeMovedInventories copies the entries of the set's inventories in other namespaces. It notes those
// namespaces, since no later pass would look for them.
func (p *pass) mergeMovedInventories(ctx context.Context, inv *inventory.Inventory) error {
	inv.MovedFrom = union(inv.MovedFrom, p.movedFrom)
	for _, namespace := range inv.MovedFrom {
		if _, _, err := p.copyEntries(ctx, inv, place{namespace, p.id}); err != nil {
			return err
		}
	}
	return nil
}

// removeMovedInventories is the second step. The set's own inventory has been confirmed.
func (p *pass) removeMovedInventories(ctx context.Context) error {
	var remaining []string
	for _, namespace := range p.stored.header.MovedFrom {
		left, err := p.deleteInventory(ctx, place{namespace, p.id}, p.listsAllOf)
		if err != nil {
			return err
		}
		if left.Exists() {
			remaining = append(remaining, namespace)
		}
	}
	if p.movedFrom = remaining; len(remaining) == len(p.stored.header.MovedFrom) {
		return nil
	}
	return p.editInventory(ctx, func(_ context.Context, live *observe.Snapshot, inv *inventory.Inventory, _ metav1.Object) error {
		if !live.Exists() {
			return errInventoryVanished
		}
		inv.MovedFrom = remaining
		return nil
	})
}

package set

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
)

// A set's id depends on the field manager. WithAdopt of an earlier manager takes over that manager's
// set in two steps, so that its members are listed at every moment: its entries are copied, and then
// its inventory is deleted.

// setsToMerge lists the earlier sets whose inventories may have entries that the set's own lacks.
func (p *pass) setsToMerge(header inventory.Header) []inventory.ID {
	return slices.DeleteFunc(union(p.earlierIDs, leftovers(header)), func(id inventory.ID) bool {
		return header.Adopted[id] && !slices.Contains(p.returnedIDs, id)
	})
}

// lookForEarlierSets finds the adopted sets whose managers have run again. It believes a cache that
// lacks their inventories, so that WithAdopt costs a set at rest no request.
func (p *pass) lookForEarlierSets(ctx context.Context) (err error) {
	for _, id := range p.earlierIDs {
		if !p.stored.header.Adopted[id] {
			continue
		}
		at := p.inventoryOf(id)
		live := p.converger.Observer.Of(at).FromCache(ctx)
		if live == nil {
			if live, err = p.converger.Look(ctx, p.draftOf(at), converge.Options{}); err != nil {
				return p.aboutInventory(id, err)
			}
		}
		if live.Exists() {
			p.returnedIDs = append(p.returnedIDs, id)
		}
	}
	return nil
}

// isOurs reports whether a marker with this id is the set's own.
func (p *pass) isOurs(id inventory.ID, header *inventory.Header) bool {
	_, isAdopted := header.Adopted[id]
	return id == p.id || (isAdopted && !p.isAway) || slices.Contains(p.earlierIDs, id)
}

func (p *pass) readEarlierSet(ctx context.Context, at place) (inv *inventory.Inventory, exists bool, err error) {
	live, err := p.converger.Look(ctx, p.draftOf(p.inventoryAt(at)), converge.Options{SkipCache: true})
	if err == nil {
		inv, err = unpack(at.id, live)
	}
	return inv, live.Exists(), p.aboutInventoryAt(at, err)
}

// mergeEarlierSets copies the entries of each earlier set whose inventory may still exist.
func (p *pass) mergeEarlierSets(ctx context.Context, inv *inventory.Inventory) error {
	for _, id := range p.setsToMerge(inv.Header) {
		earlier, exists, err := p.copyEntries(ctx, inv, place{p.namespace, id})
		if err != nil {
			return err
		}
		adopted := maps.Collect(maps.All(earlier.Adopted))
		maps.Copy(adopted, inv.Adopted)
		delete(adopted, p.id)
		adopted[id], inv.Adopted = !exists, adopted
	}
	return nil
}

// copyEntries reads an earlier inventory, and adds to inv what only that says of the members.
func (p *pass) copyEntries(ctx context.Context, inv *inventory.Inventory, from place) (earlier *inventory.Inventory, exists bool, err error) {
	if earlier, exists, err = p.readEarlierSet(ctx, from); err != nil {
		return nil, exists, err
	}
	if err := p.checkNotOutdated(earlier.Header); err != nil {
		return nil, exists, err
	}
	inv.KeptNamespaces = union(inv.KeptNamespaces, earlier.KeptNamespaces)
	for key, entry := range earlier.Entries {
		if _, isListed := inv.Entries[key]; !isListed {
			inv.Entries[key] = entry
		}
	}
	return earlier, exists, nil
}

// leftovers lists the adopted sets whose inventories are not known to be gone.
func leftovers(header inventory.Header) (ids []inventory.ID) {
	for id, isGone := range header.Adopted {
		if !isGone {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// removeEarlierInventories is the second step. The set's own inventory has been confirmed.
func (p *pass) removeEarlierInventories(ctx context.Context) error {
	for _, id := range leftovers(p.stored.header) {
		earlier, _, err := p.readEarlierSet(ctx, place{p.namespace, id})
		if err == nil && earlier.Finalizer != p.finalizer {
			err = p.letGoOfParent(ctx, earlier.Finalizer)
		}
		if err != nil {
			return err
		}
		left, err := p.deleteInventory(ctx, place{p.namespace, id}, p.listsAllOf)
		if err == nil && !left.Exists() {
			err = p.editInventory(ctx, func(_ context.Context, live *observe.Snapshot, inv *inventory.Inventory, _ metav1.Object) error {
				if !live.Exists() {
					return errInventoryVanished
				}
				inv.Adopted = maps.Collect(maps.All(inv.Adopted))
				inv.Adopted[id] = true
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errInventoryVanished = &halt{message: "the inventory was deleted during the call"}

// listsAllOf reports whether the set's own inventory has every entry of another.
func (p *pass) listsAllOf(other *inventory.Inventory) bool {
	for key := range other.Entries {
		if _, isListed := p.stored.entries[key]; !isListed {
			return false
		}
	}
	return true
}

// union returns the sorted names of both lists, each once.
func union[T ~string](a, b []T) []T {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

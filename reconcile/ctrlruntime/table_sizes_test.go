package ctrlruntime

import (
	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/reconcile"
)

// TableSizes has the length of each table of an Applier's watcher that grows with the parents.
type TableSizes struct{ Parents, Inventories, InformerUsers, Objects, Siblings int }

func TableSizesOf(applier *reconcile.Applier) (sizes TableSizes) {
	w := bridge.SetsOf(applier).Watcher.(*watcher)
	w.informers.mu.Lock()
	defer w.informers.mu.Unlock()
	for _, i := range w.informers.byScope {
		sizes.InformerUsers += len(i.users)
		sizes.Objects += len(i.ListKeys())
		i.stream.siblings.mu.Lock()
		sizes.Siblings += len(i.stream.siblings.recent)
		i.stream.siblings.mu.Unlock()
	}
	w.parents.mu.Lock()
	defer w.parents.mu.Unlock()
	sizes.Parents, sizes.Inventories = len(w.parents.byName), len(w.parents.byInventory)
	return sizes
}

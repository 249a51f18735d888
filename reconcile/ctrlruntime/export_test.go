package ctrlruntime

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/reconcile"
)

const PollInterval = pollInterval

// HearOfDeletion does at once what the event of a parent's deletion does.
func HearOfDeletion(ctx context.Context, applier *reconcile.Applier, parent types.NamespacedName) {
	bridge.SetsOf(applier).Watcher.(*watcher).forgetIfGone(ctx, parent)
}

// Holdings counts what the watcher of an Applier has in memory.
type Holdings struct{ Parents, Inventories, Informers, Objects int }

func HoldingsOf(applier *reconcile.Applier) (h Holdings) {
	w := bridge.SetsOf(applier).Watcher.(*watcher)
	w.informers.mu.Lock()
	defer w.informers.mu.Unlock()
	w.parents.mu.Lock()
	defer w.parents.mu.Unlock()
	for _, i := range w.informers.byScope {
		if i.hasSynced && i.refusedAt.IsZero() {
			h.Informers++
			h.Objects += len(i.ListKeys())
		}
	}
	h.Parents = len(w.parents.byName)
	h.Inventories = len(w.parents.byInventory)
	return h
}

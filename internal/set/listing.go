package set

import (
	"context"
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/terminal"
)

// This file keeps the inventory ahead of the members while a set is applied.

var errInventoryIsNewer = &halt{message: "a later generation of the parent has written the inventory"}

// checkNotOutdated halts a pass whose parent is older than the one that last wrote the inventory.
func (p *pass) checkNotOutdated(header inventory.Header) error {
	if p.parent != nil && header.ParentUID == p.parent.UID && p.isBehind(header.Generation) {
		return errInventoryIsNewer
	}
	return nil
}

// checkSameOwner refuses the inventory of another owner. Without a parent, two resources that give
// their sets one name would share it, and each would drop the other's members from it.
func (p *pass) checkSameOwner(header inventory.Header) error {
	hasTwoOwners := p.owner != nil && header.Owner != inventory.Key{} && header.Owner != p.ownerKey()
	isFormerOwner := func(_ inventory.ID, parent *intent.Owner) bool {
		return parent != nil && inventory.KeyOf(parent.Identity) == header.Owner
	}
	if p.parent != nil || !hasTwoOwners || p.takesOver(isFormerOwner) {
		return nil
	}
	return fmt.Errorf("%w: the set belongs to %s; set Set.Parent or use another Set.Name, or else pass WithTakeOver a set with that parent",
		converge.ErrNotControlled, Describe(header.Owner.In("")))
}

// admitInventory says whether this pass may go on with one reading of the inventory.
func (p *pass) admitInventory(ctx context.Context, live *observe.Snapshot, header inventory.Header, entries int) error {
	if err := p.checkNotOutdated(header); err != nil {
		return err
	}
	if err := p.checkSameOwner(header); err != nil {
		return err
	}
	if len(p.members) == 0 && entries > 0 && !p.spec.AllowEmpty {
		return terminal.Mark(errors.New("the set is empty, but its inventory is not; " +
			"if all members are meant to go, set Set.AllowEmpty or call DeleteSet"))
	}
	if header.Orphaned {
		// A teardown has seen the parent go, maybe since this pass read it. Writing the inventory would
		// forget that its members are only to be released.
		p.liveParent = nil
	}
	if header.Orphaned || lostOwnerReference(live, header) {
		return p.requireParentAndOwner(ctx)
	}
	// Each of these is also what a parent leaves behind that was deleted or replaced, while a cache
	// still shows it.
	isForAnotherParent := p.parent != nil && header.ParentUID != p.parent.UID
	if !live.Exists() || live.Terminating() || isForAnotherParent {
		return p.requireParent(ctx)
	}
	return nil
}

// wantedDigest covers the entries that the members call for.
func (p *pass) wantedDigest() (d inventory.Digest) {
	for i := range p.members {
		if m := &p.members[i]; m.isListable {
			d = d.Add(m.entry)
		}
	}
	return d
}

// listsMembers reports whether the last reading of the inventory has the right entry for each member.
func (p *pass) listsMembers() bool {
	if p.stored.digest == p.wantedDigest() {
		return true
	}
	for i := range p.members {
		m := &p.members[i]
		if listed, ok := p.stored.entries[m.entry.Key]; m.isListable && (!ok || listed.Deletion != entryFor(m, p.stored.entries).Deletion) {
			return false
		}
	}
	return true
}

// checkFits refuses members that the inventory has no room for.
func (p *pass) checkFits() error {
	inv := &inventory.Inventory{Header: p.stored.header, Entries: map[inventory.Key]inventory.Entry{}}
	maps.Copy(inv.Entries, p.stored.entries)
	p.updateHeader(&inv.Header, &metav1.ObjectMeta{})
	p.addEntries(inv)
	_, err := inv.Encode()
	return err
}

// confirmInventory makes sure, on the server, that the inventory lists every member. It also writes
// the parent's generation there, which halts the passes of earlier ones.
func (p *pass) confirmInventory(ctx context.Context) error {
	err := p.editInventory(ctx, func(ctx context.Context, live *observe.Snapshot, inv *inventory.Inventory, metadata metav1.Object) error {
		if err := p.mergeEarlierSets(ctx, inv); err != nil {
			return err
		}
		if err := p.mergeMovedInventories(ctx, inv); err != nil {
			return err
		}
		if err := p.admitInventory(ctx, live, inv.Header, len(inv.Entries)); err != nil {
			return err
		}
		if !live.Exists() {
			// A cache may still have shown the inventory and the finalizer that a teardown has removed.
			if err := p.holdParent(ctx, ""); err != nil {
				return err
			}
		}
		p.updateHeader(&inv.Header, metadata)
		p.addEntries(inv)
		return nil
	})
	p.stored.confirmed = err == nil
	return err
}

func (p *pass) addEntries(inv *inventory.Inventory) {
	for i := range p.members {
		if m := &p.members[i]; m.isListable {
			inv.Entries[m.entry.Key] = entryFor(m, inv.Entries)
		}
	}
}

// beforeWrite comes before each write to a member.
func (p *pass) beforeWrite(ctx context.Context, m *member, w converge.MemberWrite) error {
	hasOverrides := m.intent.Directives.HasOverrides()
	if !w.Claims && !w.Deletes && !hasOverrides {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	changesEntry := hasOverrides && p.decideEntry(m, w.DeletionStrategy, w.Paused)
	if !w.Claims && !w.Deletes && !changesEntry {
		return nil
	}
	if p.stopped == nil {
		p.stopped = p.prepareWrite(ctx, w, changesEntry)
	}
	if p.stopped != nil {
		return errStopped
	}
	return nil
}

func (p *pass) prepareWrite(ctx context.Context, w converge.MemberWrite, changesEntry bool) error {
	if changesEntry || !p.stored.confirmed {
		if err := p.confirmInventory(ctx); err != nil {
			return err
		}
	}
	switch {
	case w.Deletes:
		return p.requireCurrentParent(ctx)
	case w.Claims && w.Exists:
		// The garbage collector may just have taken the owner reference off this object, because the
		// owner is deleted with orphan propagation. Putting it back would have the object deleted.
		return p.requireParentAndOwner(ctx)
	default:
		return nil
	}
}

// errStopped is what a member gets in place of the pass's own error.
var errStopped = terminal.Mark(errors.New("the pass has stopped"))

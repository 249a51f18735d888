package set

import (
	"context"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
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

// admitInventory says whether this pass may go on with one reading of the inventory.
func (p *pass) admitInventory(ctx context.Context, live *observe.Snapshot, header inventory.Header, entries int) error {
	if err := p.checkNotOutdated(header); err != nil {
		return err
	}
	if len(p.members) == 0 && entries > 0 && !p.spec.AllowEmpty {
		return terminal.Mark(errors.New("the set is empty, but its inventory is not; " +
			"if all members are meant to go, set Set.AllowEmpty or call DeleteSet"))
	}
	// Each of these is also what a parent leaves behind that was deleted or replaced, while a cache
	// still shows it.
	isForAnotherParent := p.parent != nil && header.ParentUID != p.parent.UID
	if !live.Exists() || live.Terminating() || isForAnotherParent || lostOwnerReference(live, header) {
		return p.requireParent(ctx)
	}
	return nil
}

// wantedDigest covers the entries that the members call for.
func (p *pass) wantedDigest() (d inventory.Digest) {
	for i := range p.members {
		if m := &p.members[i]; m.scopeIsKnown {
			d = d.Add(m.entry)
		}
	}
	return d
}

// entryFor returns what the inventory should say of a member.
func entryFor(m *member, entries map[inventory.Key]inventory.Entry) inventory.Entry {
	if !m.intent.Directives.HasOverrides() || m.isDecided {
		return m.entry
	}
	// An override may set these directives, which shows only once the member is applied. Until then
	// the entry stays as it is, or is of the kind that deletes nothing.
	entry := m.entry
	entry.Strategy = annotations.Orphan
	if listed, ok := entries[m.entry.Key]; ok {
		entry.Strategy, entry.Paused = listed.Strategy, listed.Paused
	}
	return entry
}

// listsMembers reports whether the last reading of the inventory has the right entry for each member.
func (p *pass) listsMembers() bool {
	if p.stored.digest == p.wantedDigest() {
		return true
	}
	for i := range p.members {
		m := &p.members[i]
		if listed, ok := p.stored.entries[m.entry.Key]; m.scopeIsKnown && (!ok || listed.Deletion != entryFor(m, p.stored.entries).Deletion) {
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
		if m := &p.members[i]; m.scopeIsKnown {
			inv.Entries[m.entry.Key] = entryFor(m, inv.Entries)
		}
	}
}

// beforeClaim comes before a member is created, claimed or deleted.
func (p *pass) beforeClaim(ctx context.Context, live *observe.Snapshot) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped == nil && !p.stored.confirmed {
		p.stopped = p.confirmInventory(ctx)
	}
	// The garbage collector may just have taken the owner reference off this object, because the
	// parent is deleted with orphan propagation. Putting it back would have the object deleted.
	if p.stopped == nil && live.Exists() {
		p.stopped = p.requireParent(ctx)
	}
	if p.stopped != nil {
		return errStopped
	}
	return nil
}

// errStopped is what a member gets in place of the pass's own error.
var errStopped = terminal.Mark(errors.New("the pass has stopped"))

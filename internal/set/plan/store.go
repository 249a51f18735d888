package plan

import (
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/inventory"
)

// The inventory stays ahead of the cluster: it lists a member before that is marked, and names a
// finalizer before the parent has it. Its ConfigMap has a finalizer only while the parent has one,
// since nobody would remove it if the parent could just go.

// updateInventory makes no request if the cached inventory says what it should.
func (p *pass) updateInventory() Step { return p.settleInventory(FromCache) }

// holdBeforeMembers may be unable to make an inventory, since its Namespace may be a member, and only a member
// may say that the set moves. The parent then gets the spare finalizer, which alone is known to be the set's without one.
func (p *pass) holdBeforeMembers() Step {
	step := first(p.readListing, p.admitSources, p.admitListing, p.updateInventory)
	finish, _ := step.(Finish)
	needsMembers := apierrors.IsNotFound(p.view.Attempts[p.want.home.Key].Err) || errors.Is(finish.Err, errInventoryElsewhere)
	switch {
	case !needsMembers:
		return step
	case slices.Contains(p.liveParent().Finalizers, p.want.Finalizer):
		return nil
	default:
		return p.changeParentFinalizers(p.want.SpareFinalizer)
	}
}

// confirmInventory comes before a member is created, claimed or deleted. It also writes the parent's
// generation, which halts the passes of earlier ones.
func (p *pass) confirmInventory() Step { return p.settleInventory(FromServer) }

func (p *pass) settleInventory(how Freshness) Step {
	predecessors := filter(p.sources, func(s source) bool { return s.Target != p.want.home })
	if len(predecessors) > 0 {
		how = FromServer
	}
	step := p.moveReferences()
	if step == nil && p.finalizer() == "" {
		step = p.holdInventory()
	}
	if step == nil && !p.has(namesFinalizerFirst) {
		step = p.holdParent()
	}
	if step == nil {
		step = first(func() Step { return p.storeInventory(how, false) }, p.holdParent, p.holdInventory)
	}
	for _, s := range predecessors {
		if step == nil {
			step = p.deleteInventory(s)
		}
	}
	return step
}

// listUndecidedMembers comes once all members that can have had their turn.
func (p *pass) listUndecidedMembers() Step { return p.storeInventory(FromCache, true) }

// storeInventory writes the set's own inventory if it differs from what it should be.
func (p *pass) storeInventory(how Freshness, isFinal bool) Step {
	own, to := p.own, p.wantedInventory()
	header, stored := to.Inventory.Header, own.header()
	if how != FromServer {
		// The generation alone is no reason to write.
		stored.Generation = header.Generation
	}
	unlisted := p.unlisted(isFinal)
	isCurrent := own.Exists && len(unlisted) == 0 && header.Equal(stored) && to.hasMetadataOf(own.Object) && maps.Equal(to.Labels, own.Labels)
	if isCurrent && how != FromServer {
		return nil
	}
	if own.Exists || !p.want.createsUnread() {
		if _, step := p.read(p.want.home, FromServer, 0); step != nil || isCurrent {
			return step
		}
	}
	gains := func(ref metav1.OwnerReference) bool {
		return !own.hasReference(func(old metav1.OwnerReference) bool { return old.UID == ref.UID })
	}
	if to.hasReference(gains) || header.Owner != stored.Owner {
		if step := p.requireAlive(own.seq); step != nil {
			return step
		}
	}
	to.Inventory.Entries = maps.Collect(maps.All(own.Inventory.Entries))
	for _, e := range unlisted {
		to.Inventory.Entries[e.Key] = e
	}
	return p.change(Change{Target: p.want.home, Verb: Store, To: to})
}

// wantedInventory returns the set's own inventory as it should be, without its entries.
func (p *pass) wantedInventory() Object {
	w, stored, finalizer := p.want, p.own.header(), p.finalizer()
	header := inventory.Header{
		ID: w.ID, Owner: keyOf(w.Owner), Owned: w.mayOwn(w.home.Key), Finalizer: finalizer, Labels: slices.Sorted(maps.Keys(w.Labels)),
		Adopted: p.adopted, MovedFrom: p.movedFrom, KeptNamespaces: p.keptNamespaces,
	}
	if w.Parent != nil {
		header.ParentUID, header.Generation = w.Parent.UID, w.Passed.Generation
		// A teardown by finalizer has to know of a deletion with orphan propagation. That shows only if the
		// reference is the sole one, because the garbage collector also takes off one that is not needed.
		// See attemptToDeleteItem in https://github.com/kubernetes/kubernetes/blob/003e86297d18/pkg/controller/garbagecollector/garbagecollector.go
		if finalizer != "" && header.Owner != keyOf(w.Parent) && w.Parent.UID != "" && w.Parent.CheckMayOwn(w.home.In("")) == nil {
			header.RefersToParent, header.Owned = true, false
		}
	}
	header.RetiredFinalizers = filter(p.retired(finalizer), func(name string) bool {
		parent := p.view.Objects[keyOf(w.Parent)]
		return parent.Source != Server || slices.Contains(parent.Value.Finalizers, name) || slices.Contains(p.own.Finalizers, onConfigMap(name))
	})

	to := p.own.withoutReferences(func(ref metav1.OwnerReference) bool {
		return stored.Owner.IsNamedBy(ref) || w.Owner.HasNameOf(ref, w.Namespace) || w.Parent.HasNameOf(ref, w.Namespace)
	})
	if header.Owned {
		ref := w.Owner.ControllerReference()
		// The set's finalizer keeps the inventory for as long as the parent lives. A deletion of another
		// owner in the foreground must not wait for that.
		ref.BlockOwnerDeletion = ptr.To(header.Owner == keyOf(w.Parent))
		to.Owners = append(to.Owners, ref)
	}
	if header.RefersToParent {
		ref := w.Parent.ControllerReference()
		ref.Controller, ref.BlockOwnerDeletion = nil, nil
		to.Owners = append(to.Owners, ref)
	}
	if len(w.Labels)+len(stored.Labels) > 0 {
		to.Labels = maps.Collect(maps.All(to.Labels))
		maps.DeleteFunc(to.Labels, func(key, _ string) bool { return slices.Contains(stored.Labels, key) })
		maps.Copy(to.Labels, w.Labels)
	}
	to.Exists, to.Digest, to.Inventory = true, 0, inventory.Inventory{Header: header}
	return to
}

// unlisted returns the entries that the set's own inventory lacks, or has with other directives.
func (p *pass) unlisted(isFinal bool) (entries []Entry) {
	w, listed := p.want, p.own.Inventory.Entries
	for _, e := range p.former() {
		if have, isListed := listed[e.Key]; !isListed || have.Strategy != e.Strategy {
			entries = append(entries, e)
		}
	}
	listsStatedEntries := p.own.Exists && p.own.Digest == w.Digest
	for i := range w.Members {
		m := &w.Members[i]
		if m.Unscoped || (listsStatedEntries && !m.HasOverrides) {
			continue
		}
		have, isListed := listed[m.Key]
		if listsStatedEntries {
			have, isListed = m.Entry, true
		}
		if e := p.entryOf(i, isFinal); (!isListed || have.Deletion != e.Deletion) && !p.isOutOfReach(i) {
			entries = append(entries, e)
		}
	}
	return entries
}

// entryOf returns what the inventory should say of a member.
//
// An override may set or clear the directives that an entry holds, which shows only once the member is
// decided. Until then its entry stays as it is, or is of the kind that deletes nothing. If its turn does
// not come, it gets the safer of that and its manifest's. To write those any earlier would cost two
// writes in each pass where an override clears them.
func (p *pass) entryOf(member int, isFinal bool) Entry {
	m, progress := &p.want.Members[member], &p.view.Members[member]
	e := m.Entry
	listed, isListed := p.entries[e.Key]
	switch {
	case !m.HasOverrides:
	case progress.IsDecided:
		e.Strategy, e.Paused = progress.Deletion.Strategy, progress.Deletion.Paused
	case isListed:
		e.Paused = listed.Paused || (isFinal && e.Paused)
		if !isFinal || e.Strategy != annotations.Orphan {
			e.Strategy = listed.Strategy
		}
	case p.own.Digest != p.want.Digest:
		e.Strategy = annotations.Orphan
	}
	return e
}

// onConfigMap returns a finalizer as the inventory has it. Only a custom resource takes one without a slash.
func onConfigMap(finalizer string) string {
	if finalizer == "" || strings.Contains(finalizer, "/") {
		return finalizer
	}
	return "kconverge/" + finalizer
}

// withFinalizer returns an inventory's ConfigMap with none of the set's finalizers but the wanted one, which may be "".
func (s source) withFinalizer(wanted string) Object {
	var named []string
	for _, name := range s.header().AllFinalizers() {
		named = append(named, onConfigMap(name))
	}
	return s.withFinalizers(onConfigMap(wanted), named...)
}

// holdInventory gives the ConfigMap the finalizer that the parent should have, and no earlier one.
func (p *pass) holdInventory() Step {
	to := p.own.withFinalizer(p.finalizer())
	if !p.own.Exists || p.own.Terminating || to.hasMetadataOf(p.own.Object) {
		return nil
	}
	if _, step := p.read(p.want.home, FromServer, 0); step != nil {
		return step
	}
	if step := p.requireParent(0); step != nil {
		return step
	}
	return p.change(Change{Target: p.want.home, Verb: EditMetadata, To: to})
}

// letGoOf removes the set's finalizers from an inventory. A terminating one goes with its last.
func (p *pass) letGoOf(s source) Step {
	to := s.withFinalizer("")
	if to.hasMetadataOf(s.Object) {
		return nil
	}
	to.Exists = !to.Terminating || len(to.Finalizers) > 0
	return p.change(Change{Target: s.Target, Verb: EditMetadata, To: to})
}

// deleteInventory returns nil once it has done all that it can. The ConfigMap may then still exist.
func (p *pass) deleteInventory(s source) Step {
	last, isDone := p.view.hasDone(s.Key)
	if step := p.letGoOf(s); step != nil || s.Terminating || (isDone && last.Verb == Delete) {
		return step
	}
	return p.change(Change{Target: s.Target, Verb: Delete, To: s.Object, Propagation: metav1.DeletePropagationBackground})
}

// forget drops from every inventory the former members that are gone or no longer the set's. It also
// writes down a deletion with orphan propagation, because the parent shows that only for milliseconds.
func (p *pass) forget(finished []Removal) Step {
	for _, s := range p.sources {
		to := s.Object
		inv := &to.Inventory
		forgets := filter(finished, func(r Removal) bool { return inv.Entries[r.Key].Key == r.Key })
		if len(forgets) == 0 && (inv.Orphaned || !p.orphaned) {
			continue
		}
		inv.Orphaned = inv.Orphaned || p.orphaned
		to.Digest, inv.Entries = 0, maps.Collect(maps.All(inv.Entries))
		inv.DeletionBegan = inv.DeletionBegan || (p.want.Teardown && slices.ContainsFunc(p.former(), p.wasDeleted))
		var kept []string
		for _, r := range forgets {
			delete(inv.Entries, r.Key)
			if r.State == Released && r.Namespace != "" {
				kept = append(kept, r.Namespace)
			}
		}
		inv.KeptNamespaces = union(inv.KeptNamespaces, kept)
		return p.change(Change{Target: s.Target, Verb: Store, To: to, Forgets: forgets})
	}
	return nil
}

package set

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
)

// This file keeps all of the inventory but its entries up to date: the header, and the labels, the
// finalizer and the owner reference of its ConfigMap. The header records which of those are the set's.

// headerIsCurrent reports whether updateHeader would change nothing but the generation.
func (p *pass) headerIsCurrent() bool {
	live, header := p.stored.live, p.stored.header
	if !live.Exists() {
		return false
	}
	metadata := live.Metadata()
	hasLabels := len(header.Labels) == len(p.spec.Labels)
	for key, value := range p.spec.Labels {
		stored, isStored := metadata.GetLabels()[key]
		hasLabels = hasLabels && isStored && stored == value && slices.Contains(header.Labels, key)
	}
	hasFinalizer := header.Finalizer == p.finalizer && (p.finalizer == "" || slices.Contains(metadata.GetFinalizers(), p.finalizer))
	hasOwner := header.Owner == p.ownerKey() && (!p.ownsInventory() || slices.ContainsFunc(metadata.GetOwnerReferences(), p.owner.Is))
	isForParent := p.parent == nil || header.ParentUID == p.parent.UID
	return hasLabels && (hasFinalizer || live.Terminating()) && hasOwner && isForParent
}

// updateHeader edits a header and the metadata of its ConfigMap.
func (p *pass) updateHeader(header *inventory.Header, metadata metav1.Object) {
	if p.parent != nil {
		header.ParentUID, header.Generation = p.parent.UID, p.generation()
	}
	header.Orphaned = false

	metadata.SetLabels(withLabels(metadata.GetLabels(), p.spec.Labels, header.Labels))
	header.Labels = slices.Sorted(maps.Keys(p.spec.Labels))

	// A terminating ConfigMap cannot get a new finalizer, and would go at once without its old one.
	if metadata.GetDeletionTimestamp() == nil {
		metadata.SetFinalizers(withFinalizers(metadata.GetFinalizers(), p.finalizer, header.Finalizer))
		header.Finalizer = p.finalizer
	}

	metadata.SetOwnerReferences(p.withOwner(metadata.GetOwnerReferences(), header.Owner))
	header.Owner, header.Owned = p.ownerKey(), p.ownsInventory()
}

// withLabels returns nil instead of an empty map.
func withLabels(labels, add map[string]string, remove []string) map[string]string {
	changed := maps.Collect(maps.All(labels))
	for _, key := range remove {
		delete(changed, key)
	}
	if maps.Copy(changed, add); len(changed) == 0 {
		return nil
	}
	return changed
}

// withOwner replaces the inventory's reference to its former owner. It returns nil instead of an empty list.
func (p *pass) withOwner(references []metav1.OwnerReference, former inventory.Key) (changed []metav1.OwnerReference) {
	for _, ref := range references {
		if !former.IsNamedBy(ref) && !p.owner.HasNameOf(ref, p.namespace) {
			changed = append(changed, ref)
		}
	}
	if p.ownsInventory() {
		ref := p.owner.ControllerReference()
		// The set's finalizer keeps the inventory for as long as the parent lives. A deletion of another
		// owner in the foreground must not wait for that.
		*ref.BlockOwnerDeletion = p.ownerIsParent()
		changed = append(changed, ref)
	}
	return changed
}

func (p *pass) ownsInventory() bool {
	return p.owner != nil && p.owner.CheckMayOwn(p.inventoryOf(p.id)) == nil
}

func (p *pass) ownerIsParent() bool {
	return p.parent != nil && p.ownerKey() == inventory.KeyOf(p.parent.Identity)
}

func (p *pass) ownerKey() inventory.Key {
	if p.owner == nil {
		return inventory.Key{}
	}
	return inventory.KeyOf(p.owner.Identity)
}

// lostOwnerReference is the lasting sign of a deletion with orphan propagation.
func lostOwnerReference(live *observe.Snapshot, header inventory.Header) bool {
	return header.Owned && !slices.ContainsFunc(live.Metadata().GetOwnerReferences(), header.Owner.IsNamedBy)
}

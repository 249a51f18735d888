package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A listed object may go unwritten for long, because it is paused, blocked or waiting to be pruned. The
// garbage collector and other sets go by its metadata all the same, so these edits do not wait for its turn.

// amendUnwritten comes at the end of a pass.
func (p *pass) amendUnwritten() Step {
	isRefusedByAnotherSet := func(progress Progress) bool { return progress.Err != nil && errors.Is(progress.Err, errAnotherSet) }
	// Two sets that trade members would each wait for the other to prune. So a set that waits for another's
	// member lets any set take those that it would delete. It deletes none, since their successors may never come.
	offers := p.want.Prune != PruneNever && slices.ContainsFunc(p.view.Members, isRefusedByAnotherSet)

	if offers && p.want.Prune == PruneWhenReady {
		if step := p.findUses(); step != nil {
			return step
		}
	}

	entries := filter(p.former(), func(e Entry) bool { return offers || p.orphans(e) })
	entries = append(entries, filter(p.entriesOfUnscoped(), p.orphans)...)
	entries = append(entries, p.memberEntries(func(i int) bool {
		progress := &p.view.Members[i]
		isWritten := progress.IsApplied && !progress.Deletion.Paused
		return progress.IsOffered || (!isWritten && !p.want.Members[i].Unscoped && !p.isOutOfReach(i) && p.orphans(p.entryOf(i, true)))
	})...)
	return p.amend(entries, FromCache, func(e Entry, live Object) Object {
		live.OfferedBy = ""
		_, isWanted := p.want.index[e.Key]
		if wouldBeDeleted := !isWanted && !e.Paused && p.whyKept(e, live) == "" && p.held[e.Key] == (use{}); offers && wouldBeDeleted {
			live.OfferedBy = live.Marker.Set
		}
		// The owner may be deleted before this object's turn comes.
		if p.orphans(e) && p.has(disownsAtOnce) {
			return live.withoutReferences(p.isToOurOwner(e.Key))
		}
		return live
	})
}

// entriesOfUnscoped lists what the inventories have for the members whose API version is not served. Their
// objects may live on in another.
func (p *pass) entriesOfUnscoped() (entries []Entry) {
	for i := range p.want.Members {
		m := &p.want.Members[i]
		if !m.Unscoped {
			continue
		}
		for _, namespace := range union([]string{m.Namespace, ""}) {
			if e, isListed := p.entries[Key{Group: m.Group, Kind: m.Kind, Namespace: namespace, Name: m.Name}]; isListed {
				e.Strategy = cmp.Or(m.Strategy, e.Strategy)
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// moveReferences comes before an inventory forgets its former owner, or that owner's former API version,
// which the garbage collector may no longer follow. It adds no reference: a member gets that at its turn.
// See isDangling in https://github.com/kubernetes/kubernetes/blob/003e86297d18/pkg/controller/garbagecollector/garbagecollector.go
func (p *pass) moveReferences() Step {
	owner := p.want.Owner
	hasOldVersion := func(ref metav1.OwnerReference) bool {
		return owner.Is(ref) && ref.APIVersion != owner.Kind.GroupVersion().String()
	}
	for _, s := range p.sources {
		formerOwner := ownerIn(s.header())
		if s.header().Owner == keyOf(owner) || (s.Key.Namespace != p.want.Namespace && !p.want.mayMove) {
			formerOwner = nil
		}
		if formerOwner == nil && !s.hasReference(hasOldVersion) {
			continue
		}
		if _, step := p.read(s.Target, FromServer, 0); step != nil {
			return step
		}
		// A pass with an outdated parent may have an outdated owner too.
		if step := p.requireCurrentParent(0); step != nil {
			return step
		}
		listed := slices.SortedFunc(maps.Values(p.entries), func(a, b Entry) int { return a.Compare(b.Key) })
		step := p.amend(listed, FromServer, func(e Entry, live Object) Object {
			live = live.withoutReferences(func(ref metav1.OwnerReference) bool { return formerOwner.HasNameOf(ref, e.Namespace) })
			if i := slices.IndexFunc(live.Owners, hasOldVersion); i >= 0 {
				live.Owners[i].APIVersion = owner.Kind.GroupVersion().String()
			}
			return live
		})
		if step != nil {
			return step
		}
	}
	return nil
}

// amend edits the metadata of the marked objects among some entries. With FromCache, it makes no request
// for one that the cache shows to need no edit. One failure does not keep the others from their edits.
func (p *pass) amend(entries []Entry, how Freshness, edit func(Entry, Object) Object) Step {
	if step := p.readAll(entries, how); step != nil {
		return step
	}
	var cached []Entry
	var changes Changes
	var failure error
	for _, e := range entries {
		fact := p.view.Objects[e.Key]
		to := edit(e, fact.Value)
		needsEdit := p.isMarked(fact.Value) && !to.hasMetadataOf(fact.Value)
		switch err := cmp.Or(fact.Err, p.view.Attempts[e.Key].Err); {
		case !needsEdit && fact.Err == nil:
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("on the metadata of %s: %w", e.Key, err))
		case fact.Source == Cached:
			cached = append(cached, e)
		default:
			changes = append(changes, Change{Target: targetOf(e), Verb: EditMetadata, To: to})
		}
	}
	switch {
	case len(cached) > 0:
		return p.readAll(cached, FromServer)
	case len(changes) > 0:
		return changes
	case failure != nil:
		return Finish{Err: failure}
	default:
		return nil
	}
}

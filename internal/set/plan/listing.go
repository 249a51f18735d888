package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/terminal"
)

// listing is the merge of every inventory that the set answers for: its own, and its predecessors'.
//
// A predecessor is the same set under an earlier field manager, or in an earlier namespace. Whatever
// was an inventory's is then the set's: its entries, its markers, its owner and its finalizer. Its
// ConfigMap is deleted only once the set's own lists all of that, or a teardown has emptied it.
type listing struct {
	// own need not exist, and sources has the inventories that do.
	own     source
	sources []source
	entries map[Key]Entry
	// adopted and movedFrom are as the set's own header should have them.
	adopted        map[inventory.ID]bool
	movedFrom      []string
	keptNamespaces []string
	// finalizers are all that the set may have put on the parent.
	finalizers []string
	// orphaned is true in a teardown that follows a deletion with orphan propagation.
	orphaned bool
	// formerMembers is worked out on first need.
	formerMembers []Entry
}

// source is one inventory.
type source struct {
	Target
	Object
	seq int
}

func (s source) header() inventory.Header { return s.Inventory.Header }

// readListing reads the set's own inventory, and those that it leads to.
func (p *pass) readListing() Step {
	how, after := FromCache, 0
	if p.want.Teardown {
		how = FromServer
	} else if p.want.createsUnread() {
		how = FromAnyCache
	}
	if p.want.Teardown && p.has(readsParentFirst) {
		// The garbage collector takes the parent's orphan finalizer off only after the inventory's owner
		// reference. In this order, one of the two reads shows a deletion with orphan propagation.
		// See attemptToOrphanWorker in https://github.com/kubernetes/kubernetes/blob/003e86297d18/pkg/controller/garbagecollector/garbagecollector.go
		if _, step := p.readParent(0); step != nil {
			return step
		}
		after = p.view.Objects[keyOf(p.want.Parent)].Seq
	}
	own, step := p.readInventory(p.want.home, how, after)
	if step == nil && !own.Exists && how != FromAnyCache {
		own, step = p.readInventory(p.want.home, FromServer, after)
	}
	if step != nil {
		return step
	}
	p.own = own
	moved, step := p.findMovedInventories()
	if step != nil {
		return step
	}

	l := listing{own: own, entries: own.Inventory.Entries}
	l.add(own, p.want)
	places := p.predecessorsIn(own.header(), p.want.earlierIDs...)
	for _, namespace := range union(own.header().MovedFrom, moved) {
		places = append(places, p.want.inventoryIn(namespace, p.want.ID))
	}
	for i := 0; i < len(places); i++ {
		at, how := places[i], FromServer
		if at == p.want.home || slices.Index(places, at) < i {
			continue
		}
		// An adopted inventory returns only after a rollback, so WithAdopt costs a set at rest no request.
		if own.header().Adopted[at.Set] && !p.want.Teardown && !p.view.Objects[at.Key].Value.Exists {
			how = FromAnyCache
		}
		predecessor, step := p.readInventory(at, how, after)
		if step != nil {
			return step
		}
		l.add(predecessor, p.want)
		if at.Namespace == p.want.Namespace {
			places = append(places, p.predecessorsIn(predecessor.header())...)
		}
	}
	p.listing = l
	return p.findSpareFinalizers()
}

// findSpareFinalizers adds those that no inventory names. Their own names show that they are the set's.
func (p *pass) findSpareFinalizers() Step {
	isUnnamed := func(name string) bool {
		id, mayBeSpare := strings.CutPrefix(name, SpareFinalizerPrefix)
		return mayBeSpare && p.isOurs(inventory.ID(id)) && name != p.want.Finalizer && !slices.Contains(p.finalizers, name)
	}
	if !slices.ContainsFunc(p.want.Passed.Finalizers, isUnnamed) {
		return nil
	}
	live, step := p.readParent(0)
	p.finalizers = union(p.finalizers, filter(live.Finalizers, isUnnamed))
	return step
}

func (p *pass) readInventory(at Target, how Freshness, after int) (source, Step) {
	live, step := p.read(at, how, after)
	switch {
	case live.Fault != nil:
		return source{}, Finish{Err: live.Fault}
	case !live.Exists:
		live = Object{Reading: live.Reading}
	}
	return source{Target: at, Object: live, seq: p.view.Objects[at.Key].Seq}, step
}

// predecessorsIn lists the inventories of these ids, and of the adopted sets that a header has yet to see gone.
func (p *pass) predecessorsIn(header inventory.Header, ids ...inventory.ID) (places []Target) {
	for id, isGone := range header.Adopted {
		if !isGone {
			ids = append(slices.Clip(ids), id)
		}
	}
	for _, id := range union(ids) {
		places = append(places, p.want.inventoryIn(p.want.Namespace, id))
	}
	return places
}

// outlivedItsOwner is true if the owner went with orphan propagation before a pass had released the members.
// Its successor takes over only those that it wants. A restore drops references too, but is another's write.
func (s source) outlivedItsOwner(want *Want) bool {
	hasNewParent := want.Parent == nil || s.header().ParentUID != want.Parent.UID
	isOurs := func(manager string) bool { return slices.Contains(want.Managers, manager) }
	isRestored := len(s.Managers) > 0 && !slices.ContainsFunc(s.Managers, isOurs)
	return hasNewParent && (s.header().Orphaned || (s.hasLostReference(want) && !isRestored))
}

// add merges one inventory. The set's own comes first, and its entries win.
//
// Anyone who may write ConfigMaps in another namespace can make one of that name. So of such an
// inventory only the entries count, which reach nothing but objects with the set's own marker.
func (l *listing) add(s source, want *Want) {
	header, isOwn, isInFormerNamespace := s.header(), s.Target == want.home, s.Key.Namespace != want.Namespace
	if s.Exists {
		l.sources = append(l.sources, s)
	}
	l.keptNamespaces = union(l.keptNamespaces, header.KeptNamespaces)
	switch {
	case isInFormerNamespace && s.Exists:
		l.movedFrom = union(l.movedFrom, []string{s.Key.Namespace})
	case isInFormerNamespace:
	case isOwn:
		l.adopted, l.finalizers = header.Adopted, header.AllFinalizers()
	default:
		adopted := map[inventory.ID]bool{}
		maps.Copy(adopted, header.Adopted)
		maps.Copy(adopted, l.adopted)
		delete(adopted, want.ID)
		adopted[s.Set] = !s.Exists
		l.adopted, l.finalizers = adopted, union(l.finalizers, header.AllFinalizers())
	}
	isOfOrphanedOwner := !want.Teardown && s.outlivedItsOwner(want)
	if !s.Exists || (isOwn && !isOfOrphanedOwner) {
		return
	}
	entries := map[Key]Entry{}
	for key, e := range s.Inventory.Entries {
		// Unless the caller says that the set moves, this may be another set, which allows no such deletion.
		mayBeOfAnotherSet := isInFormerNamespace && !want.mayMove && slices.Contains(want.AllowDelete, e.GroupKind())
		if _, isWanted := want.index[key]; mayBeOfAnotherSet || (isOfOrphanedOwner && !isWanted) {
			e.Strategy = annotations.Orphan
		}
		entries[key] = e
	}
	if !isOwn {
		maps.Copy(entries, l.entries)
	}
	l.entries = entries
}

var errInventoryElsewhere = errors.New("the set has its inventory")

// findMovedInventories looks in other namespaces for an inventory that is missing. A parent's set keeps
// its id when Set.Namespace changes, and its inventory keeps its name.
//
// A caller who keeps a set in each of two namespaces, and gives them no names, looks just like one who
// moves a set back and forth. Each call would prune the other's members. So a set moves only if
// WithTakeOver names the set itself, or if the parent is being deleted, when the members go anyway.
func (p *pass) findMovedInventories() (namespaces []string, _ Step) {
	w := p.want
	// A move that failed and was taken back leaves an inventory that the present one does not name.
	if mayBeElsewhere := p.isLost() || (w.Teardown && w.mayMove); w.Parent == nil || !mayBeElsewhere {
		return nil, nil
	}
	parent, step := p.readParent(0)
	isBesideOwner := len(parent.Finalizers) == 0 && w.Owner != nil && w.Owner.Namespace == w.Namespace
	isAboutThisNamespaceOnly := w.Teardown && !parent.Terminating && !w.mayMove && !slices.Contains(parent.Finalizers, w.Finalizer)
	if step != nil || !p.isParent(parent) || isBesideOwner || isAboutThisNamespaceOnly {
		return nil, step
	}
	var places []Target
	for _, id := range append([]inventory.ID{w.ID}, w.earlierIDs...) {
		found, step := p.searchOtherNamespaces(id)
		if step != nil {
			return nil, step
		}
		places = append(places, found...)
	}
	for _, at := range places {
		namespace := at.Namespace
		live, step := p.read(at, FromServer, 0)
		header := live.Inventory.Header
		holdsParent := slices.Contains(parent.Finalizers, header.Finalizer)
		switch {
		case step != nil && p.view.Objects[at.Key].Source != Forbidden:
			return nil, step
		case !live.Exists, live.Fault != nil, header.ParentUID != parent.UID && !holdsParent:
			// No inventory is there, or it belongs to a stranger or to an earlier parent of the same name.
		case at.Set != w.ID:
			return nil, Finish{Err: fmt.Errorf("the set has its inventory in %q under an earlier field manager, so both Set.Namespace "+
				"and the manager have changed; change one of them in one call, and the other in the next", namespace)}
		case holdsParent && header.Finalizer != w.Finalizer:
			return nil, Finish{Err: fmt.Errorf("the set has its inventory in %q and the finalizer %s, so both Set.Namespace and "+
				"Set.Finalizer have changed; change one of them in one call, and the other in the next", namespace, header.Finalizer)}
		case w.mayMove, parent.Terminating:
			namespaces = append(namespaces, namespace)
		default:
			return nil, Finish{Err: fmt.Errorf("Set.Namespace is %q, but %w in %q; if these are two sets, give this one a "+
				"Set.Name, and if the set is to move and prune its former members, pass it to WithTakeOver, for the call or for a member", w.Namespace, errInventoryElsewhere, namespace)}
		}
	}
	return namespaces, nil
}

// searchOtherNamespaces lists where else an inventory may be.
func (p *pass) searchOtherNamespaces(id inventory.ID) (places []Target, _ Step) {
	w := p.want
	search := List{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Resource: "configmaps", Name: w.inventoryIn(w.Namespace, id).Name}
	found := p.view.Lists[search]
	switch found.Source {
	case Unread:
		return nil, search
	case Unanswered:
		return nil, Finish{Err: fmt.Errorf("on its inventory: the search for it in other namespaces failed: %w", found.Err)}
	default:
		// The search deletes nothing, so a role need not allow it.
	}
	namespaces := []string{cmp.Or(w.Parent.Namespace, w.Namespace)}
	for _, configMap := range found.Value {
		namespaces = append(namespaces, configMap.Namespace)
	}
	for _, namespace := range union(namespaces) {
		if namespace != w.Namespace {
			places = append(places, w.inventoryIn(namespace, id))
		}
	}
	return places, nil
}

// isLost reports whether the set's own inventory is missing, and this pass has not deleted it.
func (p *pass) isLost() bool {
	_, wasChanged := p.view.hasDone(p.want.home.Key)
	return !p.own.Exists && !wasChanged
}

// admitListing says whether an ApplySet may go on with what the inventories say.
func (p *pass) admitListing() Step {
	for _, s := range p.sources {
		// To write or merge such an inventory would forget that its members are only to be released.
		if s.showsOrphaning(p.want) {
			if step := p.requireAlive(s.seq); step != nil {
				return step
			}
		}
	}
	w, header := p.want, p.own.header()
	switch {
	case len(w.Members) == 0 && len(p.entries) > 0 && !w.AllowEmpty:
		return Finish{Err: terminal.Errorf("the set is empty, but its inventory is not; " +
			"if all members are meant to go, set Set.AllowEmpty or call DeleteSet")}
	case !p.has(checksParentExists):
		return nil
	case !p.own.Exists:
		return p.requireParent(p.own.seq)
	case p.own.Terminating, w.Parent != nil && header.ParentUID != w.Parent.UID:
		// Like a missing inventory, these may mean that the parent was deleted or replaced, and a cache still shows it.
		return p.requireParent(0)
	default:
		return nil
	}
}

// admitSources stops a pass whose parent is older than the one that last wrote an inventory, or whose
// owner is another. Without a parent, two resources that give their sets one name would share it.
func (p *pass) admitSources() Step {
	w := p.want
	for _, s := range p.sources {
		header := s.header()
		if w.Parent != nil && header.ParentUID == w.Parent.UID && p.isBehind(header.Generation) {
			return halt("a later generation of the parent has written the inventory")
		}
		isNamed := func(from Name) bool { return keyOf(from.Parent) == header.Owner }
		hasTwoOwners := w.Owner != nil && header.Owner != Key{} && header.Owner != keyOf(w.Owner)
		mayChangeOwner := slices.ContainsFunc(w.TakeOver, isNamed) || isNamed(w.Name) || (w.Teardown && w.Parent != nil)
		if hasTwoOwners && !mayChangeOwner {
			return Finish{Err: fmt.Errorf("%w: the set belongs to %s; set Set.Parent or use another Set.Name, "+
				"or else pass WithTakeOver a set with that parent", intent.ErrNotControlled, header.Owner)}
		}
	}
	return nil
}

// isOurs reports whether a marker with this id is the set's own.
func (p *pass) isOurs(id inventory.ID) bool {
	_, isAdopted := p.adopted[id]
	return id == p.want.ID || isAdopted
}

func (p *pass) isMarked(live Object) bool { return live.Exists && p.isOurs(live.Marker.Set) }

// former lists, in order, the entries that no member stands for.
func (p *pass) former() []Entry {
	if p.formerMembers != nil || len(p.entries) == 0 {
		return p.formerMembers
	}
	// A member of unknown scope stands for its entry with and without a namespace.
	unscoped, aggregated := map[Key]bool{}, map[string]bool{}
	for i := range p.want.Members {
		if key := p.want.Members[i].Key; p.want.Members[i].Unscoped {
			key.Namespace = ""
			unscoped[key] = true
		}
	}
	former := []Entry{}
	for key, e := range p.entries {
		if _, isWanted := p.want.index[key]; !isWanted && !unscoped[key] {
			former = append(former, e)
		}
		if _, group, _ := strings.Cut(key.Name, "."); key.GroupKind() == kinds.APIService && group != "" {
			aggregated[group] = true
		}
	}
	// Deleting an APIService deletes none of its objects, and leaves no way to reach them.
	for i := range former {
		former[i].Instance = former[i].Instance || aggregated[former[i].Group]
	}
	slices.SortFunc(former, func(a, b Entry) int { return a.Compare(b.Key) })
	p.formerMembers = former
	return former
}

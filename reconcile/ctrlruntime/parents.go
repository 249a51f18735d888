package ctrlruntime

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/set"
	"github.com/kconverge/kconverge/reconcile"
)

// parents decides which parent an event wakes. It knows a parent from its first pass until the manager's
// cache loses it. An event for any other is dropped: that parent is not ours, or its first pass is still to come.
type parents struct {
	kind schema.GroupKind

	mu sync.Mutex
	// queue is nil until the controller starts.
	queue       workqueue.TypedInterface[ctrl.Request]
	byName      map[types.NamespacedName]*parentState
	byInventory map[types.NamespacedName]types.NamespacedName
}

// parentState is what is remembered of one.
type parentState struct {
	// passes counts those under way. An event may overtake the reply to the write that caused it, so
	// events are deferred until none is.
	passes   int
	deferred []change
	// writing has the revisions that these passes have made, and written those of the last that made any.
	writing []set.Revision
	written sets.Set[set.Revision]

	// reports has one for each set, by its inventory.
	reports map[types.NamespacedName]*report
}

// change is an event about a parent, or about one of its objects.
type change struct {
	set.Revision
	// isRemoval is true if the object was deleted, or has lost the label.
	isRemoval bool
}

func (p *parentState) hasCaused(c change) bool {
	return p.written.Has(c.Revision) || (c.isRemoval && p.written.Has(set.Revision{UID: c.UID}))
}

// absorbs reports whether a change needs no pass now, because it is deferred or a pass has caused it.
func (p *parentState) absorbs(c change) bool {
	if p.passes > 0 {
		p.deferred = append(p.deferred, c)
	}
	return p.passes > 0 || p.hasCaused(c)
}

func (all *parents) start(queue workqueue.TypedInterface[ctrl.Request]) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.queue = queue
}

// begin announces a pass, which must call end.
func (all *parents) begin(name types.NamespacedName) (end func(written ...set.Revision)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	p := all.byName[name]
	if p == nil {
		p = &parentState{reports: map[types.NamespacedName]*report{}}
		all.byName[name] = p
	}
	p.passes++
	return func(written ...set.Revision) {
		all.mu.Lock()
		defer all.mu.Unlock()
		p.writing = append(p.writing, written...)
		if p.passes--; p.passes > 0 {
			return
		}
		if len(p.writing) > 0 {
			p.written = sets.New(p.writing...)
		}
		if slices.ContainsFunc(p.deferred, func(c change) bool { return !p.hasCaused(c) }) {
			all.enqueue(name)
		}
		p.writing = nil
		p.deferred = nil
	}
}

// withReport calls use, during a pass, with the report of one of a parent's sets. From then on the set's
// inventory wakes the parent, which that need not name. A zero inventory is for what happens outside the sets.
func (all *parents) withReport(name, inventory types.NamespacedName, use func(*report)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	p := all.byName[name]
	if p == nil {
		// The manager has stopped.
		return
	}
	if p.reports[inventory] == nil {
		p.reports[inventory] = &report{parentKind: all.kind.Kind}
		if inventory.Name != "" {
			all.byInventory[inventory] = name
		}
	}
	use(p.reports[inventory])
}

// forget returns what the Applier has of the parent. During a pass it does nothing, since the cache may
// lose a parent before the pass that let it go has recorded its Events. The end of that pass tries again.
func (all *parents) forget(name types.NamespacedName) (footprints []*set.Footprint, isForgotten bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p := all.byName[name]; p != nil {
		if p.passes > 0 {
			return nil, false
		}
		for _, r := range p.reports {
			footprints = append(footprints, &r.footprint)
		}
	}
	all.drop(name)
	return footprints, true
}

func (all *parents) forgetAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for name := range all.byName {
		all.drop(name)
	}
}

func (all *parents) drop(name types.NamespacedName) {
	p := all.byName[name]
	if p == nil {
		return
	}
	for inventory, r := range p.reports {
		r.setState("")
		delete(all.byInventory, inventory)
	}
	delete(all.byName, name)
}

// objectChanged takes an event of an informer. A member that changes its marker concerns two parents.
func (all *parents) objectChanged(before, after *unstructured.Unstructured) {
	latest := after
	if after == nil {
		latest = before
	}
	c := change{Revision: set.Revision{UID: latest.GetUID(), ResourceVersion: latest.GetResourceVersion()}, isRemoval: after == nil}
	for _, obj := range []*unstructured.Unstructured{before, after} {
		if name, isFound := all.parentOf(obj); isFound {
			all.notify(name, c)
		}
	}
}

func (all *parents) parentOf(obj *unstructured.Unstructured) (_ types.NamespacedName, isFound bool) {
	if ref, isMember := reconcile.ParentOf(obj); isMember {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, kind == all.kind
	}
	if obj == nil || obj.GroupVersionKind() != inventoryKind {
		return types.NamespacedName{}, false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	name, isFound := all.byInventory[types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}]
	return name, isFound
}

// wake asks for a pass of a known parent, whatever it has written.
func (all *parents) wake(name types.NamespacedName) { all.notify(name, change{}) }

// notify wakes a known parent, unless its own pass has caused the change.
func (all *parents) notify(name types.NamespacedName, c change) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p := all.byName[name]; p != nil && !p.absorbs(c) {
		all.enqueue(name)
	}
}

// absorbs is for an event that someone else would enqueue. It is true if they should not.
func (all *parents) absorbs(name types.NamespacedName, c change) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	p := all.byName[name]
	return p != nil && p.absorbs(c)
}

func (all *parents) enqueue(name types.NamespacedName) {
	if all.queue != nil {
		all.queue.Add(ctrl.Request{NamespacedName: name})
	}
}

package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// This file has the model of a cluster: a parent, its inventories and a few members. runner_test.go runs
// the real planner on it, and moves_test.go has all else that can happen.

const (
	manager, earlierManager = "operator", "earlier"
	home                    = "home"
)

// The first slots of a cluster. The members follow.
const (
	parentSlot = iota
	inventorySlot
	earlierInventorySlot
	firstMemberSlot
	slots = firstMemberSlot + 4
)

var parentKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Site"}

// scenario is a set, and what its user may ask of it.
type scenario struct {
	name    string
	members []plan.Key
	// releases are the sets that the parent's spec can call for. It starts with the first.
	releases []release
	// finalizers are the values of Set.Finalizer. The controller starts with the first.
	finalizers  []string
	owned       bool
	prune       plan.PrunePolicy
	allowDelete []schema.GroupKind
	// adopts is true if an earlier field manager has applied the first release, and the parent is at the second.
	adopts bool
	// givesNoUIDs is a fake client, which also collects no garbage.
	givesNoUIDs bool
	// moreDisturbances raises the bound of a scenario that is small enough.
	moreDisturbances int
	// looksNew is for an owned set, and holds in every pass.
	looksNew bool
}

// release is nil for DeleteSet.
type release []wish

// wish is one member of a release.
type wish struct {
	key plan.Key
	// uses is the name of the Secret that a workload reads.
	uses           string
	orphan, frozen bool
	group          int
}

// thing is one state of one object. A model has one pointer for each state, and that stands in for the
// uid and resourceVersion that guard a write.
type thing struct {
	plan.Object
	key plan.Key
	// release is the spec of the parent.
	release int
	// uses is the spec of a workload, and runs what its pods use, if it has any.
	uses, runs string
	// rollsOut is true from a change of that spec until its pods have followed.
	rollsOut bool
	// isStrangers is true if someone else created it, and showsNoEvidence until we have written it.
	isStrangers, showsNoEvidence bool
}

// cluster is one state of the model, apart from the pass that is under way.
type cluster struct {
	things [slots]*thing
	// stale has what the cache shows where it is behind.
	stale     [slots]*thing
	finalizer string
	past      past
}

// past is what the invariants need to know of a history.
type past struct {
	// successorOverlapped is true once a new leader has served a new parent during a teardown of the old one.
	successorOverlapped bool
	// lostInventory is true once someone other than the set has removed an inventory.
	lostInventory bool
	// wasOvertaken is true once a new leader has ended a teardown, or dropped an entry, while the old one
	// is about to create what it has checked for.
	wasOvertaken bool
	// mayHaveReleased is true once members may be released for no other reason than that they look orphaned.
	mayHaveReleased bool
	// leftInventory is true once a parent has gone that had no way to take its inventory along.
	leftInventory bool
	// changedFinalizerLate is true once Set.Finalizer has changed while a teardown had no inventory to name it in.
	changedFinalizerLate bool
	// spared has the members that a deletion with orphan propagation must leave.
	spared slotSet
}

type slotSet uint8

func (s slotSet) has(slot int) bool     { return s&(1<<slot) != 0 }
func (s slotSet) with(slot int) slotSet { return s | 1<<slot }

// model is a scenario, and the states that have been seen of it.
type model struct {
	scenario
	// without is the guard that is switched off, or "".
	without  string
	keys     []plan.Key
	readings []*thing
	byText   map[string]*thing
	wants    map[wantKey]*plan.Want
	// rests has the clusters that are known to come to rest.
	rests map[cluster]bool
}

type wantKey struct {
	parent             *thing
	finalizer, manager string
}

func newModel(s scenario, without string) *model {
	m := &model{scenario: s, without: without, byText: map[string]*thing{}, wants: map[wantKey]*plan.Want{}, rests: map[cluster]bool{}}
	name := m.nameOf("")
	m.keys = append([]plan.Key{inventory.KeyOf(name.Parent.Identity), name.InventoryKey(manager), name.InventoryKey(earlierManager)}, s.members...)
	return m
}

func (m *model) nameOf(uid types.UID) plan.Name {
	return plan.Name{Parent: &intent.Owner{Identity: intent.Identity{Kind: parentKind, Namespace: home, Name: "shop"}, UID: uid}, Namespace: home}
}

func (m *model) slotOf(key plan.Key) int { return slices.Index(m.keys, key) }

func (m *model) memberSlots(yield func(int) bool) {
	for slot := firstMemberSlot; slot < len(m.keys); slot++ {
		if !yield(slot) {
			return
		}
	}
}

// intern returns the one pointer for a state. What follows from the rest is filled in here.
func (m *model) intern(t thing) *thing {
	if !t.Exists {
		t = thing{key: t.key}
	}
	var text strings.Builder
	fmt.Fprint(&text, t.key, t.Exists, t.Terminating, t.UID, t.Generation, t.Finalizers, t.Marker.Set, t.Borrowed, t.OfferedBy,
		t.release, t.uses, "/", t.runs, t.rollsOut, t.isStrangers, t.showsNoEvidence)
	for _, ref := range t.Owners {
		fmt.Fprint(&text, " owner ", ref.UID, ref.Controller != nil)
	}
	if t.Inventory.ID != "" {
		header, _ := json.Marshal(t.Inventory.Header)
		fmt.Fprint(&text, string(header), t.Inventory.Notes, t.Inventory.Digest())
	}
	if known := m.byText[text.String()]; known != nil {
		return known
	}
	t.Reading, t.Namespace, t.Digest, t.Content = len(m.readings), t.key.Namespace, t.Inventory.Digest(), t.content()
	t.Usage = kinds.UsageOf(t.key.GroupKind(), t.Content)
	m.readings = append(m.readings, &t)
	m.byText[text.String()] = &t
	return &t
}

// content has what the planner reads of the kinds in the model.
func (t *thing) content() map[string]any {
	switch {
	case !t.Exists:
		return nil
	case t.key.GroupKind() == kinds.CRD:
		return crdManifest()
	case t.key.Kind == "Deployment":
		workload := deploymentManifest(t.key, t.uses)
		if !t.rollsOut {
			workload["status"] = map[string]any{"replicas": int64(1), "updatedReplicas": int64(1)}
		} else if t.runs != "" {
			workload["status"] = map[string]any{"replicas": int64(1)}
		}
		return workload
	default:
		return nil
	}
}

func (m *model) absent(slot int) *thing { return m.intern(thing{key: m.keys[slot]}) }

func (m *model) uid(name string) types.UID {
	if m.givesNoUIDs {
		return ""
	}
	return types.UID(name)
}

func (m *model) firstCluster() cluster {
	c := cluster{finalizer: m.finalizers[0]}
	for slot := range m.keys {
		c.things[slot] = m.absent(slot)
	}
	c.things[parentSlot] = m.intern(thing{key: m.keys[parentSlot], Object: plan.Object{Exists: true, UID: m.uid("1"), Generation: 1}})
	return c
}

func (c *cluster) parent() *thing { return c.things[parentSlot] }

// cached is what a cache shows.
func (c *cluster) cached(slot int) *thing { return cmp.Or(c.stale[slot], c.things[slot]) }

// edit changes an object as the server would, which removes a terminating one with its last finalizer.
func (m *model) edit(c *cluster, slot int, change func(*thing)) {
	t := *c.things[slot]
	change(&t)
	if t.Terminating && len(t.Finalizers) == 0 && !holdsOthers(t.key) {
		t.Exists = false
	}
	c.things[slot] = m.intern(t)
}

func holdsOthers(key plan.Key) bool { return kinds.StageOf(key.GroupKind()) == kinds.StageDefinitions }

// isIn reports whether an object goes with a Namespace or a CRD.
func isIn(key, container plan.Key) bool {
	return (container.GroupKind() == kinds.Namespace && key.Namespace == container.Name) || (container == crd && key == widget)
}

// delete is a DELETE request.
func (m *model) delete(c *cluster, slot int, propagation metav1.DeletionPropagation) {
	m.edit(c, slot, func(t *thing) {
		t.Terminating = true
		if name := finalizerOf[propagation]; name != "" {
			t.Finalizers = append(slices.Clip(t.Finalizers), name)
		}
	})
}

var finalizerOf = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationOrphan: metav1.FinalizerOrphanDependents, metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
}

func without(finalizers []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(finalizers), func(have string) bool { return have == name })
}

func (t *thing) isAlive() bool { return t.Exists && !t.Terminating }

func (m *model) isMarked(t *thing) bool {
	name := m.nameOf("")
	return t.Marker.Set != "" && (t.Marker.Set == name.IDUnder(manager) || t.Marker.Set == name.IDUnder(earlierManager))
}

func (c *cluster) lists(key plan.Key) bool {
	return c.things[inventorySlot].Inventory.Entries[key].Key == key || c.things[earlierInventorySlot].Inventory.Entries[key].Key == key
}

// wishFor returns what a parent asks of an object.
func (m *model) wishFor(parent *thing, key plan.Key) (_ wish, isWanted bool) {
	release := m.releases[parent.release]
	if i := slices.IndexFunc(release, func(w wish) bool { return w.key == key }); i >= 0 && parent.isAlive() {
		return release[i], true
	}
	return wish{}, false
}

func (m *model) wantedBy(parent *thing) (wanted slotSet) {
	for slot := range m.memberSlots {
		if _, isWanted := m.wishFor(parent, m.keys[slot]); isWanted {
			wanted = wanted.with(slot)
		}
	}
	return wanted
}

// wantOf returns what a controller asks for when it is given this parent.
func (m *model) wantOf(key wantKey) *plan.Want {
	if known := m.wants[key]; known != nil {
		return known
	}
	release := m.releases[key.parent.release]
	w := &plan.Want{
		Name: m.nameOf(key.parent.UID), Managers: []string{key.manager}, Passed: key.parent.Object, Finalizer: key.finalizer,
		Prune: m.prune, AllowDelete: m.allowDelete, Explicit: release == nil, Teardown: release == nil || key.parent.Terminating,
	}
	if m.owned {
		w.Owner = w.Parent
		w.LooksNew = m.looksNew
	}
	if m.adopts && key.manager == manager {
		w.Managers = append(w.Managers, earlierManager)
	}
	for _, wish := range release {
		member := memberOf(wish.key, wish.group)
		if wish.orphan {
			member.Strategy = annotations.Orphan
		}
		for i, other := range release {
			if isIn(wish.key, other.key) {
				member.Needs = append(member.Needs, i)
				member.Instance = other.key == crd
			}
		}
		if w.Teardown {
			w.Given = append(w.Given, member)
		} else {
			w.Members = append(w.Members, member)
		}
	}
	if faults := w.Complete(); len(faults) > 0 {
		panic(fmt.Sprint("the scenario has an invalid set: ", faults))
	}
	w.SwitchOff(m.without)
	m.wants[key] = w
	return w
}

// memberOf returns a member in the given readiness group, or with 0 in that of its kind.
func memberOf(key plan.Key, group int) plan.Member {
	if group == 0 && kinds.IsDependency(key.GroupKind()) {
		group = kinds.DependencyGroup
	}
	return plan.Member{
		Entry:          plan.Entry{Key: key, Version: "v1", Deletion: inventory.Deletion{DeletionGroup: -group}},
		ReadinessGroup: group, MayUseOthers: kinds.MayUseOthers(key.GroupKind()),
	}
}

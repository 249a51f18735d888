package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
)

// When is a member deleted? Only if all of these hold:
//
//  1. An inventory lists it, and the caller no longer wants it. The parent on the server is the one that
//     the caller passed, and is not paused ([pass.requireCurrentParent], [pass.admitTeardown]).
//  2. Its time has come: by Set.Prune, no member uses it any more, and its turn is next (prune.go).
//  3. As the server has it, it is the set's ([pass.whyNotOurs]).
//  4. It is not to be kept ([pass.whyKept]).
//  5. Nothing that remains would go with it ([pass.whyOthersNeedIt]).
//
// The garbage collector knows none of this. So a member gets a reference to the owner only if the set
// would delete it too ([pass.tiesOf]). The one other deletion is a member's own recreate.

// retention says what becomes of a former member that exists.
type retention int

const (
	// deleted is for one that passes every rule.
	deleted retention = iota
	// released takes off its marker, and the references by which the garbage collector would delete it.
	released
	// dropped takes it out of the inventory, and does not touch it.
	dropped
)

// retentionOf judges a former member as the server has it. It returns a step if it needs another fact,
// which is a Finish if a guard has got no answer.
func (p *pass) retentionOf(e Entry, live Object) (_ retention, why string, _ Step) {
	if live.Fault != nil {
		return 0, "", Finish{Err: live.Fault}
	}
	if why := p.whyNotOurs(e, live); why != "" {
		return dropped, why, nil
	}
	around, step := p.readNeighbours()
	if step != nil {
		return 0, "", step
	}
	// Two API groups may serve one object, as they do Events. Only the uid tells.
	if around.isMember[live.UID] {
		return dropped, "it is still a member, under another API group", nil
	}
	if why := p.whyKept(e, live); why != "" {
		return released, why, nil
	}
	// Nothing can save an object that is terminating, and later turns must wait for it.
	if !live.Terminating {
		if why, step = p.whyOthersNeedIt(e, live, around); why != "" || step != nil {
			return released, why, step
		}
	}
	return deleted, "", nil
}

// whyNotOurs says why a listed object must not be touched at all, or is "".
func (p *pass) whyNotOurs(e Entry, live Object) string {
	switch {
	case live.Marker.Set == "" && p.has(checksMarker):
		return "it does not have the set's marker"
	case live.Marker.Set != "" && !p.isMarked(live):
		return "it is a member of another set"
	}
	for _, ref := range live.Owners {
		if isController(ref) && !p.isToOurOwner(e.Key)(ref) && p.whyKept(e, live) == "" {
			return "it is controlled by " + intent.DescribeReference(ref)
		}
	}
	return ""
}

// whyKept says why a member outlives the set, or is "". Given no live object, it goes by the entry alone.
func (p *pass) whyKept(e Entry, live Object) string {
	w, kind := p.want, e.GroupKind()
	switch lost := lostWith(e, live); {
	case p.orphaned:
		return "its owner was deleted with orphan propagation"
	case p.orphans(e):
		return "deletion-strategy is orphan"
	case lost != "" && !slices.Contains(w.AllowDelete, kind):
		return "deleting it would lose " + lost + ", and its kind is not in Set.AllowDelete"
	case live.Borrowed:
		return "it existed before it became a member, as its annotation " + kinds.BorrowedKey + " says"
	case kind == kinds.Namespace && kinds.IsImmortalNamespace(e.Name):
		return "the server never deletes this Namespace"
	case kind == kinds.Namespace && p.namespaceHoldsSet(e.Name),
		kind == kinds.CRD && w.Parent != nil && kinds.DefinedBy(live.Content) == w.Parent.Kind.GroupKind():
		return "it holds the parent, the owner or the inventory, which go only after the set's members"
	default:
		return ""
	}
}

// orphans reports whether a member's deletion strategy is orphan.
func (p *pass) orphans(e Entry) bool {
	isLent := !e.OwnStrategy && (p.want.ParentOrphans || p.liveParent().Orphans)
	return e.Strategy == annotations.Orphan || p.want.Orphans || isLent
}

// lostWith names the data that would be lost with an object, or is "".
func lostWith(e Entry, live Object) string {
	if live.OwnsData && kinds.MayOwnData(e.GroupKind()) {
		return "its PersistentVolumeClaims"
	}
	return kinds.LostOnDelete(e.GroupKind())
}

func (p *pass) namespaceHoldsSet(name string) bool {
	w := p.want
	return name == w.Namespace || name == keyOf(w.Parent).Namespace || name == keyOf(w.Owner).Namespace || slices.Contains(p.movedFrom, name)
}

// outlivesOwner reports whether the garbage collector must never delete a member. It must not delete
// data even if the set may, because it would skip the last rule.
func (p *pass) outlivesOwner(e Entry, live Object) bool {
	return p.whyKept(e, live) != "" || lostWith(e, live) != ""
}

// tiesOf returns the marker and the references that a member should have.
func (p *pass) tiesOf(e Entry, live Object, formerOwners []*intent.Owner) intent.Ties {
	w := p.want
	var parent intent.Identity
	if w.Parent != nil {
		parent = w.Parent.Identity
	}
	ties := intent.Ties{Marker: inventory.NewMarker(w.ID, parent, e.Key).String(), Namespace: e.Namespace, Drop: append(formerOwners, w.Owner)}
	ties.IsProvisional = p.liveParent().Orphans && !w.ParentOrphans
	if p.outlivesOwner(e, live) && p.has(withholdsReference) {
		ties.Drop = append(ties.Drop, w.Parent)
	} else if w.mayOwn(e.Key) {
		ties.Reference = w.Owner
	}
	return ties
}

// needsFinalizer reports whether a member is to go with the owner, but the garbage collector will not delete it.
func (p *pass) needsFinalizer(e Entry, live Object) bool {
	return p.whyKept(e, live) == "" && (p.outlivesOwner(e, live) || !p.want.mayOwn(e.Key))
}

// whyOthersNeedIt names what would be deleted along with a former member, or is "".
func (p *pass) whyOthersNeedIt(e Entry, live Object, around *neighbours) (string, Step) {
	if dependent, isOwner := around.dependents[live.UID]; isOwner {
		return "it owns the member " + dependent.String() + ", which the garbage collector would delete with it", nil
	}
	if e.Key == keyOf(p.want.Owner) && !p.want.Teardown {
		return "it is the owner of the set, whose members the garbage collector would delete with it", nil
	}
	switch e.GroupKind() {
	case kinds.Namespace:
		if why, step := p.whyNamespaceIsOccupied(e.Name); (why != "" || step != nil) && p.has(sparesOccupiedNamespace) {
			return why, step
		}
		return p.whyNamespaceHoldsData(e.Name)
	case kinds.CRD:
		return p.whyDefinitionIsNeeded(live.Content)
	default:
		return "", nil
	}
}

const holdsFormerMember = "it holds a member that remains, or a member was once released in it"

func (p *pass) whyNamespaceIsOccupied(name string) (string, Step) {
	switch {
	case slices.Contains(p.keptNamespaces, name):
		return holdsFormerMember, nil
	case slices.ContainsFunc(p.want.Members, func(m Member) bool { return m.Namespace == name }):
		return "it holds a member that remains", nil
	}
	inside := filter(p.former(), func(e Entry) bool { return e.Namespace == name })
	if step := p.readAll(inside, FromServer); step != nil {
		return "", step
	}
	for _, e := range inside {
		live, step := p.read(targetOf(e), FromServer, 0)
		if step != nil {
			return "", step
		}
		// Roles and bindings come after the Namespace, so they go with it if they would go at all.
		goesWithIt := kinds.GrantsAccess(e.GroupKind()) && !e.Paused && p.whyNotOurs(e, live) == "" && p.whyKept(e, live) == ""
		if live.Exists && !goesWithIt {
			return holdsFormerMember, nil
		}
	}
	return "", nil
}

// whyNamespaceHoldsData looks for claims that no inventory knows. Another set may have released one
// there, or an inventory that was lost, or a StatefulSet may have left one.
// See https://kubernetes.io/docs/tasks/administer-cluster/namespaces/#deleting-a-namespace
func (p *pass) whyNamespaceHoldsData(name string) (string, Step) {
	if slices.Contains(p.want.AllowDelete, kinds.PersistentVolumeClaim) {
		return "", nil
	}
	claims, step := p.list(List{Kind: corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), Resource: "persistentvolumeclaims", Namespace: name},
		"it holds no PersistentVolumeClaim")
	// The garbage collector may not have come yet to a claim that goes with its StatefulSet.
	mayGoWithOwner := func(ref metav1.OwnerReference) bool {
		return slices.Contains(p.want.AllowDelete, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	}
	if slices.ContainsFunc(claims, func(claim Object) bool { return !claim.Terminating && !claim.hasReference(mayGoWithOwner) }) {
		return "it holds a PersistentVolumeClaim, and that kind is not in Set.AllowDelete", nil
	}
	return "", step
}

// whyDefinitionIsNeeded looks for objects of a CRD's kind. The set's own former ones went in an earlier turn.
// Deleting the CRD would delete them all.
// See deleteInstances in https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/controller/finalizer/crd_finalizer.go
func (p *pass) whyDefinitionIsNeeded(crd map[string]any) (string, Step) {
	kind := kinds.DefinedBy(crd)
	if slices.ContainsFunc(p.want.Members, func(m Member) bool { return m.GroupKind() == kind }) {
		return "a member is of its kind", nil
	}
	served, resource := kinds.ListedAs(crd)
	if served.Empty() {
		return "it serves no version, so its objects cannot be listed", nil
	}
	query := List{Kind: served, Resource: resource, Limit: 1}
	instances, step := p.list(query, "it has no objects")
	switch err := p.view.Lists[query].Err; {
	case apierrors.IsNotFound(err):
		return "it is not served, so its objects cannot be listed", nil
	case len(instances) > 0, kinds.IsConversionFailure(err):
		// The server calls a conversion webhook only for an object that exists.
		return "there are objects of its kind outside the set", nil
	default:
		return "", step
	}
}

// list returns the objects that a guard has to see. Without an answer, the deletion fails and stays to be done.
func (p *pass) list(query List, toShow string) ([]Object, Step) {
	switch fact := p.view.Lists[query]; {
	case !p.has(listsContents):
		return nil, nil
	case fact.Source == Unread:
		return nil, query
	case fact.Source == Server:
		return fact.Value, nil
	default:
		return nil, Finish{Err: fmt.Errorf("it is not deleted until a list of %s shows that %s: %w", query.Resource, toShow, fact.Err)}
	}
}

// neighbours is what the members, and those that are held for them, say about the former ones.
// Both maps go by the uid of a former one.
type neighbours struct {
	isMember map[types.UID]bool
	// dependents has the members that only former members own.
	dependents map[types.UID]Key
}

func (p *pass) readNeighbours() (*neighbours, Step) {
	if p.neighbours != nil {
		return p.neighbours, nil
	}
	members := p.memberEntries(func(i int) bool { return !p.want.Members[i].Unscoped })
	members = append(members, filter(p.former(), func(e Entry) bool { return p.held[e.Key] != use{} })...)
	if step := p.readAll(members, FromCache); step != nil {
		return nil, step
	}
	around := &neighbours{isMember: map[types.UID]bool{}, dependents: map[types.UID]Key{}}
	for _, e := range members {
		fact := p.view.Objects[e.Key]
		if fact.Err != nil {
			return nil, Finish{Err: fmt.Errorf("it may own the member %s: %w", e.Key, fact.Err)}
		}
		around.isMember[fact.Value.UID] = true
		if !fact.Value.hasReference(func(ref metav1.OwnerReference) bool { return p.formerMemberNamedBy(ref, e.Key) == nil }) {
			for _, ref := range fact.Value.Owners {
				around.dependents[ref.UID] = e.Key
			}
		}
	}
	// A fake client gives no uids, and collects no garbage.
	delete(around.isMember, "")
	delete(around.dependents, "")
	p.neighbours = around
	return around, nil
}

// formerMemberNamedBy returns the entry that a reference on an object names, if that is no longer wanted.
func (p *pass) formerMemberNamedBy(ref metav1.OwnerReference, on Key) *Entry {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	for _, namespace := range []string{on.Namespace, ""} {
		key := Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: ref.Name}
		_, isWanted := p.want.index[key]
		if e, isListed := p.entries[key]; isListed && !isWanted && !p.want.Owner.Is(ref) {
			return &e
		}
	}
	return nil
}

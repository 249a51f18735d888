package set

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/observe"
)

// This file has every reason not to delete an object that the inventory lists.

// whyNotOurs says why a listed object must not be touched at all, or is "".
func (r *remover) whyNotOurs(ctx context.Context, e inventory.Entry, live *observe.Snapshot) (string, error) {
	p := r.pass
	marker, err := inventory.ReadMarker(live.Annotation(fields.MarkerKey), e.Key)
	switch controller := live.Controller(); {
	case err != nil:
		return "", err
	case marker.Set == "":
		return "it does not have the set's marker", nil
	case !p.isOurs(marker.Set, &p.stored.header):
		return "it is a member of another set", nil
	case controller != nil && !p.isToOurOwner(e.Key)(*controller):
		return "it is controlled by " + intent.DescribeReference(*controller), nil
	}
	isMember, err := r.isMemberInAnotherGroup(ctx, e, live)
	if !isMember {
		return "", err
	}
	return "it is still a member, under another API group", nil
}

// isMemberInAnotherGroup finds an object that two API groups serve, as they do Events, and that the
// set now wants under the other one. Only the uid tells.
func (r *remover) isMemberInAnotherGroup(ctx context.Context, e inventory.Entry, live *observe.Snapshot) (bool, error) {
	p := r.pass
	for _, m := range r.namesakes[e.Name] {
		if m.entry.Group == e.Group || m.entry.Namespace != e.Namespace || live.UID() == "" {
			continue
		}
		other, err := p.converger.Look(ctx, p.draftOf(m.intent.Identity), converge.Options{SkipCache: true})
		if err != nil && !meta.IsNoMatchError(err) {
			return false, fmt.Errorf("it may be the same object as the member %s: %w", Describe(m.intent.Identity), err)
		}
		if other.UID() == live.UID() {
			return true, nil
		}
	}
	return false, nil
}

// whyKeep says why a former member is released instead of deleted, or is "".
func (r *remover) whyKeep(ctx context.Context, e inventory.Entry, live *observe.Snapshot) (string, error) {
	p, kind := r.pass, e.GroupKind()
	lost := lostOnDelete(e, live)
	switch {
	case p.stored.header.Orphaned:
		return "its owner was deleted with orphan propagation", nil
	case p.orphans(e):
		return "deletion-strategy is orphan", nil
	case lost != "" && !p.mayDeleteData(kind):
		return "deleting it would lose " + lost + ", and its kind is not in Set.AllowDelete", nil
	case live.Terminating() && p.isHeldIn(e, live):
		// Waiting for it would never end.
		return "it holds the parent or the inventory, which go only after the set's members", nil
	case live.Terminating():
		// Nothing can save it now, and later stages must wait for it.
		return "", nil
	case kind == kinds.Namespace && r.occupied[e.Name] > 0:
		return "it holds the parent, the inventory or a member that remains, or a member was once released in it", nil
	case kind == kinds.Namespace:
		if why, err := p.whyKeepNamespace(ctx, e.Name); why != "" || err != nil {
			return why, err
		}
	case kind == kinds.CRD:
		if why, err := r.whyKeepDefinition(ctx, live.Object()); why != "" || err != nil {
			return why, err
		}
	}
	dependents, err := r.dependents()
	if m := dependents[live.UID()]; m != nil {
		return "it owns the member " + Describe(m.intent.Identity) + ", which the garbage collector would delete with it", nil
	}
	return "", err
}

// mayDeleteData reports whether Set.AllowDelete has a kind. It does not count for an inventory in another
// namespace, which may be that of a set with other wishes, unless the caller says that the set moves.
func (p *pass) mayDeleteData(kind schema.GroupKind) bool {
	return slices.Contains(p.spec.AllowDelete, kind) && (!p.isAway || p.mayMove)
}

// lostOnDelete names the data that a listed object holds, or is "".
func lostOnDelete(e inventory.Entry, live *observe.Snapshot) string {
	if kinds.OwnsData(e.GroupKind(), live.Object()) {
		return "its PersistentVolumeClaims"
	}
	return kinds.LostOnDelete(e.GroupKind())
}

// orphans reports whether the deletion strategy of a former member is orphan.
func (p *pass) orphans(e inventory.Entry) bool {
	return p.callOrphans || (p.parentOrphans && !e.OwnStrategy) || e.Strategy == annotations.Orphan
}

// isHeldIn reports whether a listed object is the Namespace of the inventory or of the parent, or the
// parent's CRD.
func (p *pass) isHeldIn(e inventory.Entry, live *observe.Snapshot) bool {
	switch e.GroupKind() {
	case kinds.Namespace:
		return e.Name == p.namespace || slices.Contains(p.movedFrom, e.Name) || (p.parent != nil && e.Name == p.parent.Namespace)
	case kinds.CRD:
		return p.parent != nil && kinds.DefinedBy(live.Object()) == p.parent.Kind.GroupKind()
	default:
		return false
	}
}

// dependentsOfFormerMembers finds the members that only former members own, by the uids of those.
func (p *pass) dependentsOfFormerMembers(ctx context.Context, former []inventory.Entry) (_ map[types.UID]*member, err error) {
	dependents := map[types.UID]*member{}
	isToSurvivor := func(ref metav1.OwnerReference) bool {
		return p.owner.Is(ref) || !slices.ContainsFunc(former, func(e inventory.Entry) bool { return e.IsNamedBy(ref) })
	}
	for m := range p.validMembers {
		live := m.result.Outcome.Live
		if m.outOfReach != nil && live == nil {
			continue
		}
		if live == nil {
			if live, err = p.converger.Look(ctx, p.draftOf(m.intent.Identity), converge.Options{}); err != nil {
				return nil, fmt.Errorf("it may own the member %s: %w", Describe(m.intent.Identity), err)
			}
		}
		if owners := live.Metadata().GetOwnerReferences(); !slices.ContainsFunc(owners, isToSurvivor) {
			for _, ref := range owners {
				dependents[ref.UID] = m
			}
		}
	}
	// A fake client gives no uids, and collects no garbage.
	delete(dependents, "")
	return dependents, nil
}

// whyKeepNamespace looks for PersistentVolumeClaims that the inventory does not know of. Another set may
// have released them, or an inventory that was lost, or a StatefulSet may have left them.
func (p *pass) whyKeepNamespace(ctx context.Context, name string) (string, error) {
	if p.mayDeleteData(kinds.PersistentVolumeClaim) {
		return "", nil
	}
	of := cluster.Address{Kind: kinds.PersistentVolumeClaim.WithVersion("v1"), Resource: "persistentvolumeclaims", Namespace: name}
	claims, err := p.converger.Cluster.Search(ctx, of)
	// The garbage collector may not have come yet to a claim that goes with its StatefulSet.
	mayGoWithOwner := func(ref metav1.OwnerReference) bool {
		return p.mayDeleteData(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	}
	remains := func(obj map[string]any) bool {
		claim := observe.OnServer(obj)
		return !claim.Terminating() && !slices.ContainsFunc(claim.Metadata().GetOwnerReferences(), mayGoWithOwner)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("it is not deleted until a list shows that it holds no PersistentVolumeClaim: %w", err)
	case slices.ContainsFunc(claims, remains):
		return "it holds a PersistentVolumeClaim, and that kind is not in Set.AllowDelete", nil
	default:
		return "", nil
	}
}

// whyKeepDefinition looks for objects of a CRD's kind. The set's own former ones went in an earlier stage.
func (r *remover) whyKeepDefinition(ctx context.Context, crd map[string]any) (string, error) {
	p, kind, served := r.pass, kinds.DefinedBy(crd), kinds.ServedBy(crd)
	if !p.allMembers(func(m *member) bool { return m.entry.GroupKind() != kind }) {
		return "a member is of its kind", nil
	}
	if len(served) == 0 {
		return "it serves no version, so its objects cannot be listed", nil
	}
	// A dry run has deleted nothing, so it has to see all objects and pass over its own.
	limit := int64(1)
	if p.spec.DryRun {
		limit = 0
	}
	of := cluster.Address{Kind: served[0], Resource: jsonval.String(crd, "spec", "names", "plural")}
	instances, err := p.converger.Cluster.List(ctx, of, limit)
	switch {
	case apierrors.IsNotFound(err):
		return "it is not served, so its objects cannot be listed", nil
	case err != nil:
		return "", fmt.Errorf("it is not deleted until a list of all %s shows that there are none: %w", of.Resource, err)
	case slices.ContainsFunc(instances, func(obj map[string]any) bool { return !p.spec.DryRun || !r.wouldHaveDeleted(of, obj) }):
		return "there are objects of its kind outside the set", nil
	default:
		return "", nil
	}
}

func (r *remover) wouldHaveDeleted(of cluster.Address, obj map[string]any) bool {
	key := inventory.KeyOf(intent.Identity{
		Kind: of.Kind, Namespace: jsonval.String(obj, "metadata", "namespace"), Name: jsonval.String(obj, "metadata", "name"),
	})
	return slices.ContainsFunc(r.pass.removed, func(result MemberResult) bool {
		return inventory.KeyOf(result.Outcome.Identity) == key && result.State != Released
	})
}

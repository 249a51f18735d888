package set

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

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
		return "", fmt.Errorf("%w; upgrade kconverge", err)
	case marker.Set == "":
		return "it does not have the set's marker", nil
	case !p.isOurs(marker.Set, &p.stored.header):
		return "it is a member of another set", nil
	case controller != nil && !r.isToOurOwner(*controller):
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
	lost := kinds.LostOnDelete(kind)
	if kinds.OwnsData(kind, live.Object()) {
		lost = "its PersistentVolumeClaims"
	}
	switch {
	case p.stored.header.Orphaned:
		return "its owner was deleted with orphan propagation", nil
	case p.callOrphans, p.parentOrphans && !e.OwnStrategy, e.Strategy == annotations.Orphan:
		return "deletion-strategy is orphan", nil
	case lost != "" && !slices.Contains(p.spec.AllowDelete, kind):
		return "deleting it would lose " + lost + ", and its kind is not in Set.AllowDelete", nil
	case live.Terminating():
		// Nothing can save it now, and later stages must wait for it.
		return "", nil
	case kind == namespaceKind && r.occupied[e.Name] > 0:
		return "it holds the parent, the inventory, or a member that remains or was released", nil
	case kind == kinds.CRD:
		return r.whyKeepDefinition(ctx, live.Object())
	default:
		return "", nil
	}
}

// whyKeepDefinition looks for objects of a CRD's kind. The set's own former ones went in an earlier stage.
func (r *remover) whyKeepDefinition(ctx context.Context, crd map[string]any) (string, error) {
	p, kind, versions := r.pass, kindDefinedBy(crd), servedVersions(crd)
	if !p.allMembers(func(m *member) bool { return m.entry.GroupKind() != kind }) {
		return "a member is of its kind", nil
	}
	if len(versions) == 0 {
		return "it serves no version, so its objects cannot be listed", nil
	}
	// A dry run has deleted nothing, so it has to see all objects and pass over its own.
	limit := int64(1)
	if p.spec.DryRun {
		limit = 0
	}
	of := cluster.Address{Kind: kind.WithVersion(versions[0]), Resource: jsonval.String(crd, "spec", "names", "plural")}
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

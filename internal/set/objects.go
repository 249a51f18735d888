package set

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/internal/terminal"
)

// This file translates between live objects and the planner's.

func readingOf(id intent.Identity, live *observe.Snapshot) reading {
	metadata := live.Metadata()
	o := plan.Object{
		Exists: live.Exists(), Terminating: live.Terminating(), Namespace: metadata.GetNamespace(), UID: metadata.GetUID(),
		Generation: metadata.GetGeneration(), Labels: metadata.GetLabels(), Finalizers: metadata.GetFinalizers(), Owners: metadata.GetOwnerReferences(),
		Borrowed: live.Annotation(kinds.BorrowedKey) != "", OfferedBy: inventory.ID(live.Annotation(kinds.OfferKey)),
	}
	o.Marker, o.Fault = inventory.ReadMarker(live.Annotation(fields.MarkerKey), inventory.KeyOf(id))
	o.CreatedAt = metadata.GetCreationTimestamp().Time
	if o.Terminating {
		o.DeletedAt = metadata.GetDeletionTimestamp().Time
	}
	if kind := id.Kind.GroupKind(); kinds.MayOwnData(kind) {
		o.OwnsData = kinds.OwnsData(kind, live.Object())
	}
	source := plan.Cached
	if !live.Cached() {
		source, o.Content = plan.Server, live.Object()
	}
	return reading{Fact: plan.Fact[plan.Object]{Value: o, Source: source}, id: id, live: live}
}

func managersOf(live *observe.Snapshot) (managers []string) {
	for _, entry := range live.Metadata().GetManagedFields() {
		managers = append(managers, entry.Manager)
	}
	return managers
}

// complete adds to a reading what its part in the set calls for. It is false if the cache cannot tell that.
func (r *runner) complete(found *reading, target plan.Target) (isEnough bool) {
	o, live := &found.Value, found.live
	i, isMember := r.want.Position(target.Key)
	switch {
	case !o.Exists:
		return true
	case target.Set != "":
		o.Fault = r.about(target, r.unpack(found, target))
		if !live.Cached() {
			o.Managers = managersOf(live)
		}
		// A cache may hold only the metadata, or strip the data.
		return o.Fault == nil || !live.Cached()
	case r.want.Parent != nil && target.Key == inventory.KeyOf(r.want.Parent.Identity):
		if !live.Cached() {
			o.Fault = r.about(target, r.compareParent(o, live))
		}
		return true
	case (isMember && r.want.Members[i].MayUseOthers) || (!isMember && kinds.MayUseOthers(target.GroupKind())):
		return r.findUsage(found)
	default:
		return true
	}
}

// compareParent fills in what the live parent says of the set.
func (r *runner) compareParent(live *plan.Object, snapshot *observe.Snapshot) error {
	config := r.converger.Config
	lent, err := config.LentBy(&unstructured.Unstructured{Object: live.Content})
	directives, parseErr := config.SetDirectives(lent)
	err = terminal.Mark(cmp.Or(err, parseErr, config.CheckLentBeforeDeleting(lent)))
	live.Paused, live.Orphans = directives.DisableReconciliation, directives.DeletionStrategy == annotations.Orphan
	isSameRevision := jsonval.String(live.Content, "metadata", "resourceVersion") == r.spec.Parent.GetResourceVersion()
	if err != nil || live.Generation != 0 || r.want.Parent.UID == "" || isSameRevision {
		return err
	}
	// Its kind has no generation, as a ConfigMap. The set's own finalizer moves the resourceVersion too,
	// so the content decides.
	version := r.spec.Parent.GetResourceVersion()
	hasOthersEdits := version != "" && !r.converger.Observer.Of(r.want.Parent.Identity).IsCurrent(version, snapshot)
	specOf := func(obj map[string]any) map[string]any {
		spec := jsonval.Without(obj, "apiVersion", "kind", "metadata", "status")
		if hasOthersEdits {
			// Labels and annotations are all the input that a Namespace has. Directives count as they are live.
			spec["metadata"] = map[string]any{}
			for _, name := range []string{"labels", "annotations"} {
				if values := jsonval.Map(obj, "metadata", name); len(values) > 0 {
					spec = jsonval.With(spec, jsonval.Copy(values), "metadata", name)
				}
			}
			config.Directives.Strip(spec)
		}
		return spec
	}
	passed, err := jsonval.FromStored(intent.Content(r.spec.Parent))
	live.Differs = !jsonval.Equal(specOf(passed), specOf(live.Content))
	return err
}

// summary is what is remembered of one revision of an inventory. It never changes.
type summary struct {
	revision observe.Revision
	digest   inventory.Digest
	// The entries are kept only while they differ from the members, as they do while pruning has to wait.
	inventory inventory.Inventory
}

// unpack reads an inventory, unless it is cached and enough is remembered of that revision.
func (r *runner) unpack(found *reading, at plan.Target) error {
	o, live, key := &found.Value, found.live, found.id.Hash()
	known, isKnown := r.sets.summaries.Get(key, memory.Now())
	if isKnown && live.Cached() && known.revision == live.Revision() && (known.inventory.Entries != nil || known.digest == r.want.Digest) {
		o.Inventory, o.Digest = known.inventory, known.digest
		return nil
	}
	inv, err := inventory.FromData(jsonval.Map(live.Object(), "data"))
	if err == nil && inv.ID != at.Set {
		err = errors.New("it is another set's")
	}
	if err != nil {
		return fmt.Errorf("%w; restore it, upgrade kconverge if it is newer, or delete it (with its finalizer) to start a new one that prunes nothing", err)
	}
	o.Inventory, o.Digest = *inv, inv.Digest()
	if at.Set == r.want.ID && at.Namespace == r.want.Namespace && !r.want.Teardown {
		known = &summary{revision: live.Revision(), digest: o.Digest, inventory: *inv}
		if o.Digest == r.want.Digest {
			known.inventory.Entries = nil
		}
		r.sets.summaries.Put(key, memory.Now(), known)
	}
	return nil
}

// usage is what one revision of an object uses. It spares a cache of metadata the read in each pass.
type usage struct {
	revision observe.Revision
	kinds.Usage
}

func (r *runner) findUsage(found *reading) (isEnough bool) {
	live, key := found.live, found.id.Hash()
	known, _ := r.sets.usages.Get(key, memory.Now())
	if !live.Cached() || known.revision != live.Revision() {
		if live.MetadataOnly() {
			return false
		}
		known = usage{revision: live.Revision(), Usage: kinds.UsageOf(found.id.Kind.GroupKind(), live.Object())}
		// The reply to a dry run has the revision of another content.
		if !r.spec.DryRun {
			r.sets.usages.Put(key, memory.Now(), known)
		}
	}
	found.Value.Usage = known.Usage
	return true
}

// revisionOf turns a Change into its request.
func revisionOf(change plan.Change, from reading, manager string) (converge.Revision, error) {
	to := change.To
	switch change.Verb {
	case plan.Delete:
		return converge.Revision{Delete: change.Propagation}, nil
	case plan.Store:
		configMap := &unstructured.Unstructured{Object: from.live.Copy()}
		configMap.SetGroupVersionKind(from.id.Kind)
		configMap.SetNamespace(from.id.Namespace)
		configMap.SetName(from.id.Name)
		configMap.SetOwnerReferences(to.Owners)
		if configMap.SetLabels(to.Labels); len(to.Labels) == 0 {
			configMap.SetLabels(nil)
		}
		data, err := to.Inventory.InData(jsonval.Map(configMap.Object, "data"))
		return converge.Revision{Store: jsonval.With(configMap.Object, data, "data")}, err
	default:
		return converge.Revision{EditMetadata: func(metadata map[string]any) {
			obj := &unstructured.Unstructured{Object: map[string]any{"metadata": metadata}}
			obj.SetFinalizers(to.Finalizers)
			obj.SetOwnerReferences(to.Owners)
			annotate := func(key string, isChanged bool, value string) {
				if isChanged && value == "" {
					delete(jsonval.Map(metadata, "annotations"), key)
				} else if isChanged {
					metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), value, key)
				}
			}
			annotate(fields.MarkerKey, to.Marker != from.Value.Marker, "")
			if to.Marker != from.Value.Marker {
				delete(jsonval.Map(metadata, "labels"), fields.LabelKey)
				annotate(kinds.ReleasedByKey, !to.Borrowed && hasOnlyTies(from.live, manager), manager)
			}
			annotate(kinds.BorrowedKey, to.Borrowed != from.Value.Borrowed, "true")
			annotate(kinds.OfferKey, to.OfferedBy != from.Value.OfferedBy, string(to.OfferedBy))
		}}, nil
	}
}

// hasOnlyTies is true for a member of which we stated only the name, as is usual for a ServiceAccount. Its
// marker and its reference are all that shows it to be ours, so no set could take it back after a release.
func hasOnlyTies(live *observe.Snapshot, manager string) bool {
	entries, err := fields.Entries(live.Object())
	if err != nil || len(entries) == 0 || live.Annotation(fields.RecordKey(manager)) != "" {
		return false
	}
	ties := fieldpath.NewSet(
		fieldpath.MakePathOrDie("metadata", "ownerReferences"),
		fieldpath.MakePathOrDie("metadata", "annotations", fields.MarkerKey),
		fieldpath.MakePathOrDie("metadata", "labels", fields.LabelKey),
	)
	ours := fields.Union(entries, func(e fields.Entry) bool { return e.Manager == manager })
	return fields.Outside(ours, ties).Empty()
}

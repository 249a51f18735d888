package intent

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// Member is what a set asks of one of its members.
type Member struct {
	// Marker returns the value of the annotation that ties an object to the set.
	Marker func(Identity) string
	// SetID differs for two sets whose Marker does.
	SetID string
	// Parent is nil for a set without one.
	Parent *Owner
	// FormerOwners are the parents of the sets that are taken over.
	FormerOwners []*Owner
}

func (m *Member) hash(h uint64) uint64 {
	h = hashStrings(h, m.SetID)
	for _, former := range m.FormerOwners {
		h = jsonval.Mix(h, former.Hash())
	}
	return h
}

// Supersedes reports whether a member's owner reference has had its time. It is to the parent of a
// set that is taken over, or to an earlier object with the name of our owner, as after a restore.
func (in *Intent) Supersedes(ref metav1.OwnerReference) bool {
	if in.Member == nil || in.Owner.Is(ref) || in.Member.Parent.Is(ref) {
		return false
	}
	isToFormerOwner := slices.ContainsFunc(in.Member.FormerOwners, func(former *Owner) bool { return former.HasNameOf(ref, in.Namespace) })
	return isToFormerOwner || in.Owner.HasNameOf(ref, in.Namespace)
}

// Ties are what binds a member to its set and to its owner.
type Ties struct {
	Marker string
	// Reference is the controller reference that the member gets, or nil.
	Reference map[string]any

	intent *Intent
	// outlivesOwner is true for a member that the garbage collector must never delete.
	outlivesOwner bool
}

// Ties works out a member's ties. live is nil if there is no object, or if its content does not
// matter (see [kinds.MayOwnData]).
func (d *Decision) Ties(live map[string]any) Ties {
	in := d.intent
	ties := Ties{
		Marker: in.Member.Marker(in.Identity), intent: in,
		outlivesOwner: d.holdsData(live) || d.Directives.DeletionStrategy == annotations.Orphan,
	}
	if in.Owner != nil && !ties.outlivesOwner && in.Owner.CheckMayOwn(in.Identity) == nil {
		ties.Reference = in.Owner.controllerReference()
	}
	return ties
}

// holdsData reports whether deleting the object would lose data, as it is now or as it is desired.
func (d *Decision) holdsData(live map[string]any) bool {
	kind := d.intent.Kind.GroupKind()
	if !kinds.MayOwnData(kind) {
		return kinds.LostOnDelete(kind) != ""
	}
	// A manifest that cannot be built fails the call elsewhere.
	desired, _ := d.Desired()
	return kinds.OwnsData(kind, desired) || kinds.OwnsData(kind, live)
}

// undecided is the Decision as far as it shows without a live object.
func (in *Intent) undecided() *Decision { return &Decision{Directives: in.Directives, intent: in} }

// HoldsData reports whether deleting the object that the manifest describes would lose data.
func (in *Intent) HoldsData() bool { return in.undecided().holdsData(nil) }

// CheckMember returns the error in a member's manifest, as far as that shows without a live object.
func (in *Intent) CheckMember() error {
	manifest, err := in.Manifest()
	if err == nil && jsonval.Get(manifest, "metadata", "ownerReferences") != nil {
		_, err = in.undecided().Ties(nil).AddedTo(manifest)
	}
	return err
}

// Drops reports whether an owner reference must go from the member, whoever wrote it.
func (t Ties) Drops(ref metav1.OwnerReference) bool {
	in := t.intent
	isToOurOwner := in.Owner.HasNameOf(ref, in.Namespace) || in.Member.Parent.HasNameOf(ref, in.Namespace)
	return in.Supersedes(ref) || (t.outlivesOwner && isToOurOwner)
}

// AddedTo returns a manifest with the owner references that the member should have.
func (t Ties) AddedTo(manifest map[string]any) (map[string]any, error) {
	metadata := jsonval.Copy(jsonval.Map(manifest, "metadata"))
	DropReferences(metadata, t.Drops)
	if t.Reference != nil {
		if err := addController(metadata, t.intent.Owner); err != nil {
			return nil, err
		}
	}
	return jsonval.With(manifest, metadata, "metadata"), nil
}

// DropReferences removes owner references from an object's metadata.
func DropReferences(metadata map[string]any, drops func(metav1.OwnerReference) bool) {
	refs, isList := metadata["ownerReferences"].([]any)
	if !isList {
		return
	}
	refs = slices.DeleteFunc(refs, func(item any) bool { return drops(Reference(item)) })
	if metadata["ownerReferences"] = refs; len(refs) == 0 {
		delete(metadata, "ownerReferences")
	}
}

package intent

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// Member is set for a member of a set.
type Member struct {
	// SetID is the id in its marker.
	SetID string
	// Set differs for two sets that would give one manifest different Ties.
	Set string
	// Parent is nil for a set without one.
	Parent *Owner
}

// Ties are what binds an object to its set and to its owner. The zero value changes nothing.
type Ties struct {
	// Marker is empty outside a set.
	Marker string
	// Label is the value of the label that goes with the marker, or "" to leave that as it is.
	Label string
	// Reference is the owner to which the member gets a controller reference, or nil.
	Reference *Owner
	// Drop has the owners whose other references go, whatever their uid and whoever wrote them. Any may be nil.
	Drop []*Owner
	// Namespace is the member's.
	Namespace string
	// IsProvisional is true if they rest on a fact that Member.Set does not cover, so that no match may be remembered.
	IsProvisional bool
}

// Drops reports whether an owner reference must go from the member.
func (t Ties) Drops(ref metav1.OwnerReference) bool {
	return !t.Reference.Is(ref) && slices.ContainsFunc(t.Drop, func(owner *Owner) bool { return owner.HasNameOf(ref, t.Namespace) })
}

// AreIn reports whether an object has just these ties.
func (t Ties) AreIn(live metav1.Object) bool {
	refs := live.GetOwnerReferences()
	isCurrent := func(ref metav1.OwnerReference) bool {
		return t.Reference.Is(ref) && ref.APIVersion == t.Reference.Kind.GroupVersion().String()
	}
	isMarked := t.Marker == "" || live.GetAnnotations()[fields.MarkerKey] == t.Marker
	isLabelled := t.Label == "" || live.GetLabels()[fields.LabelKey] == t.Label
	return isMarked && isLabelled && !slices.ContainsFunc(refs, t.Drops) && (t.Reference == nil || slices.ContainsFunc(refs, isCurrent))
}

// AddTo gives an object's metadata the owner references that the member should have.
func (t Ties) AddTo(metadata map[string]any) error {
	dropReferences(metadata, t.Drops)
	if t.Reference == nil {
		return nil
	}
	return addController(metadata, t.Reference)
}

// Bind completes the engine's input with the ties.
func (t Ties) Bind(input *engine.Input) error {
	if t.Marker == "" && len(t.Drop) == 0 {
		return nil
	}
	metadata := jsonval.Copy(jsonval.Map(input.Desired, "metadata"))
	if err := t.AddTo(metadata); err != nil {
		return err
	}
	input.Desired = jsonval.With(input.Desired, metadata, "metadata")
	input.Marker = t.Marker
	input.Label = t.Label
	input.DropOwner = func(ref map[string]any) bool { return t.Drops(Reference(ref)) }
	return nil
}

// Repair gives the ties to a live object's metadata. An object with another controller has been
// refused by then, and nothing else can fail.
func (t Ties) Repair(metadata map[string]any) {
	if t.Marker != "" {
		metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), t.Marker, fields.MarkerKey)
	}
	if t.Label != "" {
		metadata["labels"] = jsonval.With(jsonval.Map(metadata, "labels"), t.Label, fields.LabelKey)
	}
	_ = t.AddTo(metadata)
}

// CheckMember returns the error in a member's manifest, as far as that shows without a live object.
// A controller that the manifest names is no error for a member that may get no reference, or that may
// be taken from that controller's set.
func (in *Intent) CheckMember(mayBeTakenOver bool) error {
	manifest, err := in.Manifest()
	getsReference := in.Owner != nil && in.Owner.CheckMayOwn(in.Identity) == nil &&
		in.Directives.DeletionStrategy != annotations.Orphan && !kinds.MayHoldData(in.Kind.GroupKind())
	if err != nil || !getsReference || mayBeTakenOver || jsonval.Get(manifest, "metadata", "ownerReferences") == nil {
		return err
	}
	return Ties{Reference: in.Owner, Drop: []*Owner{in.Owner}, Namespace: in.Namespace}.AddTo(jsonval.Copy(jsonval.Map(manifest, "metadata")))
}

// HasTTL reports whether a member is a Job with ttlSecondsAfterFinished. Its manifest leaves that out,
// because the set would run the Job again each time that Kubernetes had deleted it.
// See https://kubernetes.io/docs/concepts/workloads/controllers/ttlafterfinished/
func (in *Intent) HasTTL() bool {
	_, err := in.Manifest()
	return err == nil && in.manifest.hadTTL
}

// dropReferences removes owner references from an object's metadata.
func dropReferences(metadata map[string]any, drops func(metav1.OwnerReference) bool) {
	refs, isList := metadata["ownerReferences"].([]any)
	if !isList {
		return
	}
	refs = slices.DeleteFunc(refs, func(item any) bool { return drops(Reference(item)) })
	if metadata["ownerReferences"] = refs; len(refs) == 0 {
		delete(metadata, "ownerReferences")
	}
}

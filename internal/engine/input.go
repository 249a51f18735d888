package engine

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// Strategy is the way to write that was decided on.
type Strategy int

// The strategies.
const (
	SSA Strategy = iota
	Merge
	Replace
)

// Part says which part of the live object the desired one describes.
type Part int

const (
	// WholeObject is everything but the status.
	WholeObject Part = iota
	// SomeFields is a few fields of an object that belongs to someone else.
	SomeFields
	// NoFields removes the manager's fields and its record.
	NoFields
	// StatusOnly is the status and nothing else.
	StatusOnly
)

// Input is one object to converge. The engine changes nothing in it.
type Input struct {
	Type *shape.Type
	Kind schema.GroupKind
	// Desired has been through Type.Clean. Live is nil if there is no such object, which only
	// WholeObject allows.
	Desired, Live map[string]any
	Strategy      Strategy
	Manager       string
	Part          Part
	// InCallersType returns the live status as it would be desired by a caller who had read it into their Go
	// type, and changed nothing. It is nil if there is no such type.
	InCallersType func() map[string]any
	// StatusSubresource is true if a StatusOnly request will be sent to /status.
	StatusSubresource bool

	// Ignore names fields that keep their live value, or stay absent. SetIfAbsent names fields that
	// keep their live value if they have one. Both have been through [StoredPaths].
	Ignore, SetIfAbsent []objpath.Path
	// Adopt names the managers whose fields become ours.
	Adopt []string
	// AdoptPatches names managers whose stated fields become ours, from their Update entries and only if
	// they have no record. Those come from patches that were written by hand.
	AdoptPatches []string
	// AdoptFinalizers are the finalizers that NoFields takes from those managers. None means all of theirs.
	AdoptFinalizers []string
	// Fails reports whether changing a manager's field is a conflict, and Yields whether to leave
	// the field to that manager. Nil means never.
	Fails, Yields func(manager string) bool
	// ForcesByName reports whether SomeFields may overwrite a manager's atomic list or map. Nil means never.
	ForcesByName func(manager string) bool
	// Replicas is the path of the scale subresource's replica count, if a custom kind has one.
	Replicas []string
	// Admitted are fields that admission has rewritten, and that keep their live value. They come from
	// [Plan.AlreadyAdmitted].
	Admitted []fieldpath.Path
	// Unremovable are those of [Plan.Edits] that the server refuses. NoFields leaves them as they are,
	// and gives up only their ownership.
	Unremovable []fieldpath.Path
	// GoneVersions are API versions in the live managedFields that are no longer served. Such an
	// entry breaks server-side apply and makes any other write wipe all entries, so it is repaired.
	GoneVersions []string
	// LiveIn has the live object, by API version, in each version that [Plan.EarlierVersions] named.
	// It is nil for a version that cannot be read.
	LiveIn map[string]map[string]any
	// Marker is the value of the annotation that ties the object to its set. If it is empty, the live
	// annotation stays as it is.
	Marker string
	// Label is the same for the label that goes with the marker.
	Label string
	// DropOwner selects owner references to remove, whoever wrote them. Nil means none.
	DropOwner func(ownerReference map[string]any) bool
}

// apiVersion returns the version that the desired and the live object are in.
func (in Input) apiVersion() string {
	return cmp.Or(jsonval.String(in.Desired, "apiVersion"), jsonval.String(in.Live, "apiVersion"))
}

func (in Input) goesToStatusSubresource() bool { return in.Part == StatusOnly && in.StatusSubresource }

// isSamePartInOtherVersion reports whether a managedFields entry is for the part that we write, which is
// /status or the object itself, but in another API version.
func (in Input) isSamePartInOtherVersion(e fields.Entry) bool {
	isSamePart := (e.Subresource == "status") == in.goesToStatusSubresource()
	return isSamePart && e.APIVersion != in.apiVersion()
}

// respects reports whether a manager's fields must not be taken.
func (in Input) respects(manager string) bool {
	fails, yields := in.Fails != nil && in.Fails(manager), in.Yields != nil && in.Yields(manager)
	return fails || yields
}

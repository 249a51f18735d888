package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/printable"
)

// Inventory is all that is stored of a set, apart from its members.
type Inventory struct {
	Header
	Entries map[Key]Entry
}

// Header says whose inventory it is.
type Header struct {
	ID ID `json:"id"`
	// ParentUID and Generation are the parent's in the pass that last wrote the inventory.
	ParentUID  types.UID `json:"parentUID,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	// Owner is the object that was passed to WithOwner. Owned is true if the ConfigMap got a reference to it.
	Owner Key  `json:"owner,omitzero"`
	Owned bool `json:"owned,omitempty"`
	// Orphaned is true once the parent is seen to be deleted with orphan propagation.
	Orphaned bool `json:"orphaned,omitempty"`
	// Finalizer is the one on the parent and on the ConfigMap.
	Finalizer string `json:"finalizer,omitempty"`
	// Labels are the keys of the labels that the set gave the ConfigMap, sorted.
	Labels []string `json:"labels,omitempty"`
	// Adopted has the sets of earlier field managers, whose markers count as this set's. A value is
	// true once that set's own inventory is gone.
	Adopted map[ID]bool `json:"adopted,omitempty"`
	// MovedFrom has the namespaces in which the set's earlier inventories are not known to be gone. Sorted.
	MovedFrom []string `json:"movedFrom,omitempty"`
	// KeptNamespaces hold former members that were not deleted, so they must not be deleted either. Sorted.
	KeptNamespaces []string `json:"keptNamespaces,omitempty"`

	Notes `json:"-"`
}

// Notes are what format 1 has no field for. They stand under another key of the ConfigMap, so that a
// release that does not know them still reads the inventory.
type Notes struct {
	// RetiredFinalizers are earlier ones of the set that the parent may still have. Sorted.
	RetiredFinalizers []string `json:"retiredFinalizers,omitempty"`
	// RefersToParent is true if the ConfigMap got a plain reference to a parent that is not its owner.
	RefersToParent bool `json:"refersToParent,omitempty"`
	// DeletionBegan is true once a teardown has deleted a member.
	DeletionBegan bool `json:"deletionBegan,omitempty"`
}

// AllFinalizers lists the finalizers that the set may have put on the parent.
func (h Header) AllFinalizers() []string {
	if h.Finalizer == "" {
		return h.RetiredFinalizers
	}
	return append([]string{h.Finalizer}, h.RetiredFinalizers...)
}

// Equal reports whether two headers are stored alike.
func (h Header) Equal(other Header) bool {
	return h.ID == other.ID && h.ParentUID == other.ParentUID && h.Generation == other.Generation && h.Owner == other.Owner &&
		h.Owned == other.Owned && h.Orphaned == other.Orphaned && h.Finalizer == other.Finalizer &&
		h.RefersToParent == other.RefersToParent && h.DeletionBegan == other.DeletionBegan &&
		maps.Equal(h.Adopted, other.Adopted) && slices.Equal(h.Labels, other.Labels) && slices.Equal(h.MovedFrom, other.MovedFrom) &&
		slices.Equal(h.KeptNamespaces, other.KeptNamespaces) && slices.Equal(h.RetiredFinalizers, other.RetiredFinalizers)
}

// Key names an object in every API version.
type Key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// KeyOf returns an object's Key.
func KeyOf(id intent.Identity) Key {
	return Key{Group: id.Kind.Group, Kind: id.Kind.Kind, Namespace: id.Namespace, Name: id.Name}
}

// String names the object for messages, as in "Deployment shop/web".
func (k Key) String() string { return printable.Object(k.Kind, k.Namespace, k.Name) }

// GroupKind returns the object's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// In names the object in one API version.
func (k Key) In(version string) intent.Identity {
	return intent.Identity{Kind: k.GroupKind().WithVersion(version), Namespace: k.Namespace, Name: k.Name}
}

// IsNamedBy reports whether a reference has the object's group, kind and name, whatever its uid.
func (k Key) IsNamedBy(ref metav1.OwnerReference) bool { return k.In("").IsNamedBy(ref) }

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(strings.Compare(k.Group, other.Group), strings.Compare(k.Kind, other.Kind),
		strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Name, other.Name))
}

// Entry is one member.
type Entry struct {
	Key
	// Version is the API version to try first. It is no part of the member's identity, and a change of
	// it alone is no reason to write the inventory.
	Version string `json:"version"`
	Deletion
}

// Deletion is what is needed to remove a member once its manifest is gone.
type Deletion struct {
	DeletionGroup int `json:"deletionGroup,omitempty"`
	// Instance is true for a custom resource whose CRD is a member too. Other members go by their kind.
	Instance bool                         `json:"instance,omitempty"`
	Strategy annotations.DeletionStrategy `json:"deletionStrategy,omitempty"`
	// OwnStrategy is true if the member itself stated a strategy that deletes, which hides its parent's orphan.
	OwnStrategy bool `json:"ownStrategy,omitempty"`
	// Paused is the directive disable-reconciliation.
	Paused bool `json:"paused,omitempty"`
}

// Digest covers entries, in any order and without their versions. It means nothing to another process.
type Digest uint64

// Add returns the Digest with one more entry.
func (d Digest) Add(e Entry) Digest {
	h := jsonval.Mix(e.In("").Hash(), uint64(e.DeletionGroup)) //nolint:gosec // A hash.
	h = jsonval.Mix(h, jsonval.HashString(string(e.Strategy)))
	for _, flag := range []bool{e.Instance, e.OwnStrategy, e.Paused} {
		if h *= 2; flag {
			h++
		}
		h = jsonval.Mix(h, 1)
	}
	return d + Digest(h)
}

// Digest covers all of the inventory's entries.
func (inv *Inventory) Digest() (d Digest) {
	for _, e := range inv.Entries {
		d = d.Add(e)
	}
	return d
}

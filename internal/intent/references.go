package intent

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// This file is about the owner references of an object outside a set. A member gets its Ties from the set.

// Ties returns those of an object outside a set. The garbage collector reads no directives, so an orphan
// outlives its owner only if it has no reference to it.
func (d *Decision) Ties() Ties {
	if d.Directives.DeletionStrategy != annotations.Orphan || d.intent.Owner == nil {
		return Ties{}
	}
	return Ties{Drop: []*Owner{d.intent.Owner}, Namespace: d.intent.Namespace}
}

// Gain is what a write would add to the owners of an object that exists.
type Gain struct {
	// Owners are those that the manifest names, by WithOwner or by itself, and the live object does not.
	Owners []*Owner
	// Controller is the one among them that would control the object, or nil.
	Controller *Owner
}

// GainOf compares the owner references of a manifest with those of the live object.
func GainOf(manifest map[string]any, live metav1.Object) (gain Gain) {
	stated, _ := jsonval.Get(manifest, "metadata", "ownerReferences").([]any)
	for _, item := range stated {
		ref := Reference(item)
		owner := &Owner{
			// A reference has no namespace. The owner is in the object's, or is cluster-scoped.
			Identity: Identity{Kind: schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), Namespace: live.GetNamespace(), Name: ref.Name},
			UID:      ref.UID,
		}
		// The server refuses a malformed reference, in better words than a failed read of its owner would give.
		isMalformed := ref.Name == "" || checkKind(ref.APIVersion, ref.Kind) != nil
		if isMalformed || slices.ContainsFunc(live.GetOwnerReferences(), owner.Is) {
			continue
		}
		gain.Owners = append(gain.Owners, owner)
		if *ref.Controller {
			gain.Controller = owner
		}
	}
	return gain
}

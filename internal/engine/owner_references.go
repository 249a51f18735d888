package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

var everyOwnerReference = objpath.MustParse("metadata.ownerReferences[*]")

// findDroppedOwners returns the owner references, desired or live, that Input.DropOwner selects. They
// go whatever the conflict policy and the ignored paths say, because one that stayed would let the
// garbage collector delete the object.
func (m *objectMerge) findDroppedOwners() *fieldpath.Set {
	if m.in.DropOwner == nil {
		return &fieldpath.Set{}
	}
	isDropped := func(n *shape.Node) bool { return fieldsOf(n) != nil && m.in.DropOwner(fieldsOf(n)) }
	stays := func(p place) bool { return !isDropped(p.want) && !isDropped(p.have) }
	return pathsOf(slices.DeleteFunc(pick(everyOwnerReference, m.desired, m.live), stays))
}

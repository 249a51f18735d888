package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

var everyOwnerReference = objpath.MustParse("metadata.ownerReferences[*]")

// droppedOwners returns the owner references, desired or live, that Input.DropOwner selects. They
// go whatever the conflict policy and the ignored paths say, because one that stayed would let the
// garbage collector delete the object.
func (o *merged) droppedOwners() *fieldpath.Set {
	if o.in.DropOwner == nil {
		return &fieldpath.Set{}
	}
	isDropped := func(n *shape.Node) bool {
		reference, isMap := valueOf(n).(map[string]any)
		return isMap && o.in.DropOwner(reference)
	}
	var paths []fieldpath.Path
	for _, p := range pick(everyOwnerReference, o.desired, o.live) {
		if slices.ContainsFunc([]*shape.Node{p.want, p.have}, isDropped) {
			paths = append(paths, p.path)
		}
	}
	return fields.FromPaths(paths)
}

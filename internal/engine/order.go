package engine

import (
	"iter"

	"github.com/kconverge/kconverge/internal/shape"
)

// interleave pairs desired and live children in the order that server-side apply gives a list:
// the desired items in their order, and each other item behind the one that it follows now.
func interleave(wants, haves shape.Branch) iter.Seq2[*shape.Node, *shape.Node] {
	return func(yield func(want, have *shape.Node) bool) {
		anchors := anchorsOf(wants, haves)
		next := 0
		// passTo yields the live children that the manifest lacks, up to the one at stop.
		passTo := func(stop int) bool {
			for ; next < len(haves.Children) && next != stop; next++ {
				have := &haves.Children[next]
				if wants.Child(have.Key()) == nil && !yield(nil, have) {
					return false
				}
			}
			return true
		}
		for i := range wants.Children {
			want := &wants.Children[i]
			have := haves.Child(want.ID)
			if !passTo(anchors[i]) || !yield(want, have) {
				return
			}
			if have != nil && next == anchors[i] {
				next++
			}
		}
		passTo(-1)
	}
}

// anchorsOf gives, for each desired child, the live position of the first one from there on that
// is live too, or -1.
func anchorsOf(wants, haves shape.Branch) []int {
	anchors := make([]int, len(wants.Children))
	anchor := -1
	for i := len(anchors) - 1; i >= 0; i-- {
		if position, isLive := haves.Position(wants.Children[i].ID); isLive {
			anchor = position
		}
		anchors[i] = anchor
	}
	return anchors
}

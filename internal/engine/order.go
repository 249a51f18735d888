package engine

import (
	"iter"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// interleave pairs desired and live children in the order that server-side apply gives a list:
// the desired items in their order, and each other item behind the one that it follows now. A child
// that only one side has is paired with nil.
// See visitListItems in https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/merge.go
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

// anchorsOf returns the live position of each desired child. A new child gets that of the next desired
// child that is live, or -1 if there is none.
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

// pairItems maps the index of each desired item that a step selects to the index of its live
// counterpart. An atomic list has no key, so items pair by the named fields if they have them, and
// otherwise in order.
func pairItems(step objpath.Step, want, have []any, by ...string) map[int]int {
	identify := func(item any) (id string) {
		if values, isMap := item.(map[string]any); isMap && step.Kind != objpath.Index {
			for _, field := range by {
				id += jsonval.String(values, field) + "\x00"
			}
		}
		return id
	}
	waiting := map[string][]int{}
	for j, item := range have {
		if step.Matches(j, item) {
			waiting[identify(item)] = append(waiting[identify(item)], j)
		}
	}
	counterpart := map[int]int{}
	for i, item := range want {
		if !step.Matches(i, item) {
			continue
		}
		if id := identify(item); len(waiting[id]) > 0 {
			counterpart[i], waiting[id] = waiting[id][0], waiting[id][1:]
		}
	}
	return counterpart
}

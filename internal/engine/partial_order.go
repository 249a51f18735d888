package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/shape"
)

// keepingOthersOrder reorders the lists that we send to someone else's object, so that the items of
// other managers keep their order. Otherwise the object's owner would put them back, we would move them
// again, and a workload would roll out each time.
func (m *objectMerge) keepingOthersOrder(sent *shape.Node, unowned *fieldpath.Set) *shape.Node {
	if m.in.Part != SomeFields {
		return sent
	}
	isOthers := func(item fieldpath.Path) bool {
		return !m.owners.before.Has(item) || fields.At(m.owners.others, item).Any() || fields.At(unowned, item).Any()
	}
	var visit func(path fieldpath.Path, want, have *shape.Node) any
	visit = func(path fieldpath.Path, want, have *shape.Node) any {
		wants, wantOpens := want.Open()
		haves, haveOpens := have.Open()
		if !wantOpens || !haveOpens || wants.IsList != haves.IsList {
			return want.Value
		}
		children := wants.Children
		if wants.IsList && reorders(wants, haves, func(item *shape.Node) bool { return isOthers(childPath(path, item.Step)) }) {
			children = inLiveOrder(children, haves)
		}
		out := wants.Builder()
		for i := range children {
			child := &children[i]
			out.Add(child, visit(childPath(path, child.Step), child, haves.Child(child.ID)))
		}
		return out.Value()
	}
	return sent.With(visit(nil, sent, m.live))
}

// reorders reports whether a merge changes the order among the live items for which counts is true.
func reorders(wants, haves shape.Branch, counts func(item *shape.Node) bool) bool {
	var positions []int
	for _, have := range interleave(wants, haves) {
		if have != nil && counts(have) {
			position, _ := haves.Position(have.ID)
			positions = append(positions, position)
		}
	}
	return !slices.IsSorted(positions)
}

// inLiveOrder puts the desired items that already exist into their live order. New items keep their places.
func inLiveOrder(wants []shape.Node, haves shape.Branch) []shape.Node {
	position := func(item shape.Node) int {
		i, _ := haves.Position(item.ID)
		return i
	}
	live := slices.DeleteFunc(slices.Clone(wants), func(item shape.Node) bool { return haves.Child(item.ID) == nil })
	slices.SortFunc(live, func(a, b shape.Node) int { return position(a) - position(b) })
	sorted := slices.Clone(wants)
	for i, item := range wants {
		if haves.Child(item.ID) != nil {
			sorted[i], live = live[0], live[1:]
		}
	}
	return sorted
}

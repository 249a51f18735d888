package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// change is a value that is added, altered or removed, or a list whose items are reordered.
type change struct {
	path fieldpath.Path
	// from is nil for an addition, and to for a removal.
	from, to *shape.Node
	// inside is true within a struct that is added or removed as a whole.
	inside    bool
	reordered bool
}

// diff lists what differs between two objects. Two spellings that the server stores as one value do
// not differ. An added or removed list item is one change, while a map gives one for each of its leaves.
func diff(from, to *shape.Node) []change {
	var d differ
	d.node(from, to, false)
	return d.changes
}

type differ struct {
	path    fieldpath.Path
	changes []change
}

func (d *differ) add(c change) {
	c.path = d.path.Copy()
	d.changes = append(d.changes, c)
}

func (d *differ) node(from, to *shape.Node, inside bool) {
	if from == nil || to == nil {
		d.oneSided(from, to, inside)
		return
	}
	if isIdentical(from.Value, to.Value) || jsonval.Equal(from.Value, to.Value) {
		return
	}
	froms, fromOpens := from.Open()
	tos, toOpens := to.Open()
	switch {
	case fromOpens && toOpens && froms.IsList == tos.IsList:
		d.order(froms, tos)
		d.children(froms, tos, false)
	case !to.Type.Equivalent(from.Value, to.Value):
		d.add(change{from: from, to: to})
	}
}

// oneSided reports a value that only one of the two objects has.
func (d *differ) oneSided(from, to *shape.Node, inside bool) {
	n := either(from, to)
	// Adding a value that equals its default counts as a change. The stored object may have a zero
	// there, which a cache's Go type has dropped.
	addsDefault := from == nil && !jsonval.IsZero(n.Value) && !n.Type.Implied
	if n.Declared && !addsDefault && n.Type.Unset(n.Value) {
		return
	}
	known := len(d.changes)
	if !n.IsItem() {
		froms, _ := from.Open()
		tos, _ := to.Open()
		isNestedStruct := n.Type.HasFields() && len(d.path) > 1
		d.children(froms, tos, inside || isNestedStruct)
	}
	if len(d.changes) == known {
		d.add(change{from: from, to: to, inside: inside})
	}
}

func (d *differ) children(froms, tos shape.Branch, inside bool) {
	visit := func(from, to *shape.Node) {
		d.path = append(d.path, either(from, to).Step)
		d.node(from, to, inside)
		d.path = d.path[:len(d.path)-1]
	}
	for i := range froms.Children {
		visit(&froms.Children[i], tos.Child(froms.Children[i].ID))
	}
	for i := range tos.Children {
		if froms.Child(tos.Children[i].ID) == nil {
			visit(nil, &tos.Children[i])
		}
	}
}

// order reports a change if the items that both lists have are in a different order.
func (d *differ) order(froms, tos shape.Branch) {
	if !froms.IsList {
		return
	}
	before, after := alsoIn(froms, tos), alsoIn(tos, froms)
	if !slices.EqualFunc(before, after, func(a, b *shape.Node) bool { return a.ID == b.ID }) {
		d.add(change{from: itemKeys(before), to: itemKeys(after), reordered: true})
	}
}

// alsoIn returns, in their order, those of these items that the other list has too.
func alsoIn(these, others shape.Branch) []*shape.Node {
	var both []*shape.Node
	for i := range these.Children {
		if others.Child(these.Children[i].ID) != nil {
			both = append(both, &these.Children[i])
		}
	}
	return both
}

// itemKeys returns a list that names each item by its key, or by its value if it is a member of a set.
func itemKeys(items []*shape.Node) *shape.Node {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item.Value
		if item.Step.Key != nil {
			list[i] = objpath.Of(fieldpath.Path{item.Step}).String()
		}
	}
	return &shape.Node{Value: list}
}

func changedPaths(changes []change) *fieldpath.Set {
	paths := make([]fieldpath.Path, len(changes))
	for i, c := range changes {
		paths[i] = c.path
	}
	return fields.FromPaths(paths)
}

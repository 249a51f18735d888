package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// place is what a user's path leads to in the desired and the live object. Either node may be absent.
type place struct {
	path       fieldpath.Path
	want, have *shape.Node
	// rest are the steps that go on inside an atomic value, and parent is the desired map around it.
	rest   []objpath.Step
	parent *shape.Node
}

func (p place) isInsideAtomic() bool { return len(p.rest) > 0 }

func pathsOf(places []place) *fieldpath.Set {
	paths := make([]fieldpath.Path, len(places))
	for i, p := range places {
		paths[i] = p.path
	}
	return fields.FromPaths(paths)
}

// pick finds the places that a path names. It enters only list items that both objects have: a
// new item starts with the manifest's values, and a dropped one goes whole.
func pick(path objpath.Path, want, have *shape.Node) []place {
	if len(path.Steps()) == 0 {
		return nil
	}
	// The walk uses one buffer for its paths, since most walks find nothing.
	start := place{path: make(fieldpath.Path, 0, len(path.Steps())), want: want, have: have, rest: path.Steps()}
	return start.follow(nil)
}

// follow appends to found the places that the remaining steps lead to.
func (p place) follow(found []place) []place {
	wants, wantOpens := p.want.Open()
	haves, haveOpens := p.have.Open()
	isLeaf := (p.want != nil && !wantOpens) || (p.have != nil && !haveOpens)
	if len(p.rest) == 0 || isLeaf {
		p.path = p.path.Copy()
		return append(found, p)
	}
	forEachSelected(p.rest[0], wants, haves, func(want, have *shape.Node) {
		child := either(want, have)
		entersOneSidedItem := child.IsItem() && len(p.rest) > 1 && (want == nil || have == nil)
		if !entersOneSidedItem && !either(p.want, p.have).IsKey(child) {
			next := place{path: append(p.path, child.Step), want: want, have: have, rest: p.rest[1:], parent: p.want}
			found = next.follow(found)
		}
	})
	return found
}

// forEachSelected pairs the children that a step selects in either object. An index counts the
// desired items, and past their end the live ones.
func forEachSelected(step objpath.Step, wants, haves shape.Branch, visit func(want, have *shape.Node)) {
	if step.Kind == objpath.Field {
		if want, have := wants.Field(step.Name), haves.Field(step.Name); want != nil || have != nil {
			visit(want, have)
		}
		return
	}
	selects := func(branch shape.Branch, i int) bool {
		return step.Kind == objpath.All || (branch.IsList && step.Matches(i, branch.Children[i].Value))
	}
	for i := range wants.Children {
		if want := &wants.Children[i]; selects(wants, i) {
			visit(want, haves.Child(want.ID))
		}
	}
	for i := range haves.Children {
		if !selects(haves, i) {
			continue
		}
		have := &haves.Children[i]
		position, isDesired := wants.Position(have.ID)
		isVisited := isDesired && selects(wants, position)
		isCountedInDesired := step.Kind == objpath.Index && (isDesired || i < len(wants.Children))
		if !isVisited && !isCountedInDesired {
			visit(wants.Child(have.ID), have)
		}
	}
}

package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// place is where a path leads in the desired and the live object. Either node may be absent.
type place struct {
	path       fieldpath.Path
	want, have *shape.Node
	// rest are the steps that go on inside an atomic value, and parent is the desired map around it.
	rest   []objpath.Step
	parent *shape.Node
}

// pick finds the places that a path names. It enters only list items that both objects have: a
// new item starts with the manifest's values, and a dropped one goes whole.
func pick(path objpath.Path, want, have *shape.Node) []place {
	if len(path.Steps()) == 0 {
		return nil
	}
	return place{want: want, have: have, rest: path.Steps()}.follow(nil)
}

func (p place) follow(found []place) []place {
	wants, wantOpens := p.want.Open()
	haves, haveOpens := p.have.Open()
	if len(p.rest) == 0 || p.want != nil && !wantOpens || p.have != nil && !haveOpens {
		return append(found, p)
	}
	for _, next := range selected(p.rest[0], wants, haves) {
		child := either(next.want, next.have)
		inBoth := next.want != nil && next.have != nil
		if either(p.want, p.have).IsKey(child) || child.IsItem() && len(p.rest) > 1 && !inBoth {
			continue
		}
		next.path, next.rest, next.parent = append(slices.Clip(p.path), child.Step), p.rest[1:], p.want
		found = next.follow(found)
	}
	return found
}

// selected pairs the children that a step selects in either object. An index counts the desired
// items, and past their end the live ones.
func selected(step objpath.Step, wants, haves shape.Branch) []place {
	var pairs []place
	chosen := map[string]bool{}
	for side, branch := range []shape.Branch{wants, haves} {
		for i := range branch.Children {
			child := &branch.Children[i]
			if step.Kind == objpath.Index && side == 1 && (i < len(wants.Children) || wants.Child(child.ID) != nil) {
				continue
			}
			if selects(step, branch, i) && !chosen[child.ID] {
				chosen[child.ID] = true
				pairs = append(pairs, place{want: wants.Child(child.ID), have: haves.Child(child.ID)})
			}
		}
	}
	return pairs
}

func selects(step objpath.Step, branch shape.Branch, i int) bool {
	if branch.IsList {
		return step.Matches(i, branch.Children[i].Value)
	}
	return step.Kind == objpath.All || step.Kind == objpath.Field && step.Name == branch.Children[i].ID
}

func either(a, b *shape.Node) *shape.Node {
	if a != nil {
		return a
	}
	return b
}

// pickKept finds the cluster's own fields, and returns those of them that are pinned outright.
func (o *merged) pickKept() (pins []fieldpath.Path) {
	if o.in.Part == StatusOnly {
		o.kept = &fieldpath.Set{}
		return nil
	}
	rules := kinds.Keeps(o.in.Kind, o.in.Replicas, o.in.Desired)
	o.dropPlaceholders(rules)
	var kept []fieldpath.Path
	for _, rule := range rules {
		for _, path := range rule.Paths {
			for _, p := range pick(path, o.desired, o.live) {
				if p.have == nil || len(p.rest) > 0 {
					continue
				}
				kept = append(kept, p.path)
				if rule.Always && p.want == nil {
					pins = append(pins, p.path)
				}
			}
		}
	}
	for key := range jsonval.Map(o.in.Live, "metadata", "annotations") {
		if fields.IsRecordKey(key) {
			kept = append(kept, fieldpath.MakePathOrDie("metadata", "annotations", key))
		}
	}
	o.kept = fields.FromPaths(kept)
	return pins
}

func (o *merged) dropPlaceholders(rules []kinds.Keep) {
	var empty []fieldpath.Path
	for _, rule := range rules {
		for _, path := range rule.Paths {
			if !rule.Placeholder {
				break
			}
			for _, p := range pick(path, o.desired, o.desired) {
				if len(p.rest) == 0 && jsonval.IsZero(p.want.Value) {
					empty = append(empty, p.path)
				}
			}
		}
	}
	o.desired = strip(o.desired, fields.Top(fields.FromPaths(empty)))
}

// pickIgnored returns the paths that keep their live value. An atomic value is owned whole, so an
// ignored part of one is copied from the live object into the desired one instead.
func (o *merged) pickIgnored() (pins []fieldpath.Path) {
	for _, path := range o.in.Ignore {
		for _, p := range pick(path, o.desired, o.live) {
			if len(p.rest) == 0 || o.graftInto(p, grafter{}) {
				pins = append(pins, p.path)
			}
		}
	}
	for _, path := range o.in.SetIfAbsent {
		for _, p := range pick(path, o.desired, o.live) {
			if isPresent(p.have) && (len(p.rest) == 0 || o.graftInto(p, grafter{fillsGaps: true})) {
				pins = append(pins, p.path)
			}
		}
	}
	return pins
}

// isPresent is false of a value that the server only shows for want of one, as in `resources: {}`.
func isPresent(n *shape.Node) bool {
	if n == nil {
		return false
	}
	standsForNone := n.Declared && jsonval.IsZero(n.Value) && n.Type.Unset(n.Value)
	return !standsForNone
}

// strip returns a node without the members of a set, and without the fields which that empties.
func strip(n *shape.Node, at fields.Cursor) *shape.Node {
	if !at.Below() {
		return n
	}
	branch, opens := n.Open()
	if !opens {
		return n
	}
	out := branch.Builder()
	for i := range branch.Children {
		child := &branch.Children[i]
		below := at.Child(child.Step)
		if below.Member {
			continue
		}
		rest := strip(child, below).Value
		if emptied := jsonval.IsZero(rest) && !jsonval.IsZero(child.Value); !emptied || !child.Declared {
			out.Add(child, rest)
		}
	}
	stripped := *n
	stripped.Value = out.Value()
	return &stripped
}

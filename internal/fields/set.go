package fields

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/shape"
)

// Of returns the fields that applying an object makes a manager own, as the server counts them:
// values, list items, map keys and empty maps.
// See visitMapItems in https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/tofieldset.go
func Of(object *shape.Node) *fieldpath.Set {
	set := collect(object, func(n *shape.Node, isLeaf bool) bool {
		fields, isMap := n.Value.(map[string]any)
		isEmptyMap := isMap && len(fields) == 0
		return isLeaf || !n.Declared || isEmptyMap
	})
	return &set
}

// Everything returns every path that an object has.
func Everything(object *shape.Node) *fieldpath.Set {
	set := collect(object, func(*shape.Node, bool) bool { return true })
	return &set
}

// A fieldpath.Set is made of sorted slices, so inserting in random order takes quadratic time. The
// functions here sort first.

// smallSet is how many steps are sorted on the stack. Most maps and lists have fewer children.
const smallSet = 16

// collect returns the paths of the nodes under parent for which isMember is true.
func collect(parent *shape.Node, isMember func(n *shape.Node, isLeaf bool) bool) (set fieldpath.Set) {
	branch, _ := parent.Open()
	children, members := make([]*shape.Node, 0, smallSet), 0
	for i := range branch.Children {
		child := &branch.Children[i]
		children = append(children, child)
		if _, opens := child.Open(); isMember(child, !opens) {
			members++
		}
	}
	if branch.IsList {
		slices.SortFunc(children, func(a, b *shape.Node) int { return a.Step.Compare(b.Step) })
	}
	set.Members = fieldpath.MakePathElementSet(members)
	for _, child := range children {
		_, opens := child.Open()
		if isMember(child, !opens) {
			set.Members.Insert(child.Step)
		}
		if !opens {
			continue
		}
		if below := collect(child, isMember); !below.Empty() {
			*set.Children.Descend(child.Step) = below
		}
	}
	return set
}

// FromPaths returns the set of the paths. It sorts the slice in place.
func FromPaths(paths []fieldpath.Path) *fieldpath.Set {
	slices.SortFunc(paths, fieldpath.Path.Compare)
	return fieldpath.NewSet(paths...)
}

// Join returns the union of two sets. Sets never change, so it may be one of the two.
func Join(a, b *fieldpath.Set) *fieldpath.Set {
	switch {
	case a.Empty():
		return b
	case b.Empty():
		return a
	default:
		return a.Union(b)
	}
}

// Outside returns the members of set that are neither at nor under a member of roots.
func Outside(set, roots *fieldpath.Set) *fieldpath.Set {
	if roots.Empty() {
		return set
	}
	return set.RecursiveDifference(roots)
}

// Minus returns the members of a that b lacks.
func Minus(a, b *fieldpath.Set) *fieldpath.Set {
	// This is the usual case, and comparing allocates nothing.
	if a.Equals(b) {
		return &fieldpath.Set{}
	}
	return a.Difference(b)
}

// Within returns the members of set that are at or under a member of roots.
func Within(set, roots *fieldpath.Set) *fieldpath.Set {
	within := &fieldpath.Set{Members: *set.Members.Intersection(&roots.Members)}
	set.Children.Iterate(func(step fieldpath.PathElement) {
		below, _ := set.Children.Get(step)
		if !roots.Members.Has(step) {
			rootsBelow, hasRoots := roots.Children.Get(step)
			if !hasRoots {
				return
			}
			below = Within(below, rootsBelow)
		}
		if !below.Empty() {
			*within.Children.Descend(step) = *below
		}
	})
	return within
}

// parseSet reads a set in the FieldsV1 format of managedFields.
func parseSet(tree map[string]any) (*fieldpath.Set, error) {
	set := &fieldpath.Set{}
	if err := parseInto(set, tree, 0); err != nil {
		return nil, err
	}
	return set, nil
}

// Itself is the key by which a FieldsV1 tree names a value beside the values in it.
const Itself = "."

// parsedStep is one key of a FieldsV1 tree.
type parsedStep struct {
	step     fieldpath.PathElement
	children map[string]any
	// isMember is true if the set has the step itself, which a leaf or the key "." says.
	isMember bool
}

func parseInto(set *fieldpath.Set, tree map[string]any, depth int) error {
	if depth > limits.ObjectNesting {
		return fmt.Errorf("it nests deeper than the limit of %d levels", limits.ObjectNesting)
	}
	steps, members := make([]parsedStep, 0, smallSet), 0
	for key, v := range tree {
		children, isMap := v.(map[string]any)
		if !isMap {
			return errors.New("it is not a set of paths")
		}
		if key == Itself {
			continue
		}
		step, err := ParseStep(key)
		if err != nil {
			return err
		}
		isMember := len(children) == 0 || children[Itself] != nil
		steps = append(steps, parsedStep{step, children, isMember})
		if isMember {
			members++
		}
	}
	slices.SortFunc(steps, func(a, b parsedStep) int { return a.step.Compare(b.step) })
	set.Members = fieldpath.MakePathElementSet(members)
	for _, s := range steps {
		if s.isMember {
			set.Members.Insert(s.step)
		}
		if len(s.children) == 0 {
			continue
		}
		var below fieldpath.Set
		if err := parseInto(&below, s.children, depth+1); err != nil {
			return err
		}
		if !below.Empty() {
			*set.Children.Descend(s.step) = below
		}
	}
	return nil
}

var errBadStep = errors.New("it has a step that is not a field, key or value")

// ParseStep reads one key of a FieldsV1 tree.
func ParseStep(key string) (fieldpath.PathElement, error) {
	// Most steps are fields, and need no JSON decoder.
	if name, isField := strings.CutPrefix(key, "f:"); isField {
		return fieldpath.PathElement{FieldName: &name}, nil
	}
	step, err := fieldpath.DeserializePathElement(key)
	if err != nil {
		// The cause quotes the key, which anyone may have written.
		return step, errBadStep
	}
	return step, nil
}

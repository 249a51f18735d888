// Package fields works with sets of paths: an object's, a manager's, and the stored record.
package fields

import (
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/shape"
)

// Of returns the fields that applying an object makes a manager own, as the server counts them:
// values, list items, map keys and empty maps.
func Of(object *shape.Node) *fieldpath.Set {
	branch, _ := object.Open()
	return collect(branch, func(n *shape.Node, isLeaf bool) bool {
		fields, isMap := n.Value.(map[string]any)
		isEmptyMap := isMap && len(fields) == 0
		return isLeaf || !n.Declared || isEmptyMap
	})
}

// Everything returns every path that an object has.
func Everything(object *shape.Node) *fieldpath.Set {
	branch, _ := object.Open()
	return collect(branch, func(*shape.Node, bool) bool { return true })
}

func collect(branch shape.Branch, isMember func(n *shape.Node, isLeaf bool) bool) *fieldpath.Set {
	parts := make([]part, len(branch.Children))
	for i := range branch.Children {
		child := &branch.Children[i]
		below, opens := child.Open()
		parts[i] = part{step: child.Step, member: isMember(child, !opens)}
		if opens {
			parts[i].below = collect(below, isMember)
		}
	}
	return assemble(parts)
}

// part is what a set holds under one step.
type part struct {
	step   fieldpath.PathElement
	member bool
	below  *fieldpath.Set
}

// assemble sorts first, because a set is a sorted slice and inserting at random is quadratic.
func assemble(parts []part) *fieldpath.Set {
	slices.SortFunc(parts, func(a, b part) int { return a.step.Compare(b.step) })
	set := &fieldpath.Set{}
	for _, p := range parts {
		if p.member {
			set.Members.Insert(p.step)
		}
		if p.below != nil && !p.below.Empty() {
			*set.Children.Descend(p.step) = *p.below
		}
	}
	return set
}

// FromPaths returns the set of the paths, which it sorts.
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

// Within returns the members of set that are at or under a member of roots.
func Within(set, roots *fieldpath.Set) *fieldpath.Set {
	if roots.Empty() {
		return &fieldpath.Set{}
	}
	return set.Difference(set.RecursiveDifference(roots))
}

// Parse reads a set in the FieldsV1 format of managedFields.
func Parse(tree map[string]any) (*fieldpath.Set, error) { return parse(tree, 0) }

func parse(tree map[string]any, depth int) (*fieldpath.Set, error) {
	if depth > limits.ObjectNesting {
		return nil, fmt.Errorf("it nests deeper than the limit of %d levels", limits.ObjectNesting)
	}
	parts := make([]part, 0, len(tree))
	for key, v := range tree {
		children, ok := v.(map[string]any)
		if !ok {
			return nil, errors.New("it is not a set of paths")
		}
		if key == "." {
			continue
		}
		step, err := parseStep(key)
		if err != nil {
			return nil, err
		}
		p := part{step: step, member: len(children) == 0 || children["."] != nil}
		if len(children) > 0 {
			if p.below, err = parse(children, depth+1); err != nil {
				return nil, err
			}
		}
		parts = append(parts, p)
	}
	return assemble(parts), nil
}

var errBadStep = errors.New("it has a step that is no field, key or value")

func parseStep(key string) (fieldpath.PathElement, error) {
	step, err := fieldpath.DeserializePathElement(key)
	if err != nil {
		// The cause quotes the key, which anyone may have written.
		return step, errBadStep
	}
	return step, nil
}

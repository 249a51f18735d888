package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// either returns the first node that is not absent.
func either(a, b *shape.Node) *shape.Node {
	if a != nil {
		return a
	}
	return b
}

func valueOf(n *shape.Node) any {
	if n == nil {
		return nil
	}
	return n.Value
}

// fieldsOf returns a node's value if that is a map, and else nil.
func fieldsOf(n *shape.Node) map[string]any {
	values, _ := valueOf(n).(map[string]any)
	return values
}

func isEmptyList(v any) bool {
	items, isList := v.([]any)
	return isList && len(items) == 0
}

// fieldPath returns the path through the named fields, such as metadata.labels.
func fieldPath(names ...string) fieldpath.Path {
	path := make(fieldpath.Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return path
}

// childPath returns a path that is one step longer, and shares no memory that a later append writes to.
func childPath(path fieldpath.Path, step fieldpath.PathElement) fieldpath.Path {
	return append(slices.Clip(path), step)
}

// walk visits the nodes under n, parents first. It enters a node only if visit returns true.
func walk(n *shape.Node, path fieldpath.Path, visit func(fieldpath.Path, *shape.Node) bool) {
	branch, _ := n.Open()
	for i := range branch.Children {
		child := &branch.Children[i]
		if below := childPath(path, child.Step); visit(below, child) {
			walk(child, below, visit)
		}
	}
}

// without returns a node without the members of a set. A struct's field that becomes empty goes too.
func without(n *shape.Node, set *fieldpath.Set) *shape.Node { return withoutAt(n, fields.Top(set)) }

func withoutAt(n *shape.Node, at fields.Cursor) *shape.Node {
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
		rest := withoutAt(child, below).Value
		isEmptiedField := child.Declared && jsonval.IsZero(rest) && !jsonval.IsZero(child.Value)
		if !isEmptiedField {
			out.Add(child, rest)
		}
	}
	return n.With(out.Value())
}

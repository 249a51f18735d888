package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

// Edits returns the paths that the request changes, for a caller that must find out which of them the
// server refuses. A struct that is removed counts as one path, because a part of it may be invalid.
func (p *Plan) Edits() []fieldpath.Path {
	var edits []fieldpath.Path
	for _, c := range p.merge.changes {
		edits = append(edits, p.merge.removedStructAround(c.path))
	}
	return slices.CompactFunc(edits, fieldpath.Path.Equals)
}

// removedStructAround returns the outermost struct on a path that the target lacks, or else the path.
// Top-level structs such as metadata do not count, so that a finalizer can be removed on its own.
func (m *objectMerge) removedStructAround(path fieldpath.Path) fieldpath.Path {
	for depth := 2; depth < len(path); depth++ {
		live := m.live.At(path[:depth])
		isStruct := live != nil && live.Type.HasFields()
		if isStruct && m.target.At(path[:depth]) == nil {
			return path[:depth]
		}
	}
	return path
}

func (m *objectMerge) warnOfUnremovable() []string {
	if len(m.in.Unremovable) == 0 {
		return nil
	}
	return []string{listPaths(m.in.Unremovable) + ": released but not removed, because the server refuses the object without it; " +
		"the value stays until someone sets another"}
}

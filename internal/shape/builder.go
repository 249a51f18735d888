package shape

// Builder makes the value of a branch from children.
type Builder struct {
	isList bool
	items  []any
	fields map[string]any
}

// Builder returns an empty builder for a value like the branch's.
func (b Branch) Builder() Builder {
	if b.IsList {
		return Builder{isList: true, items: make([]any, 0, len(b.Children))}
	}
	return Builder{fields: make(map[string]any, len(b.Children))}
}

// Add appends v to a list, or stores it in a map under the name of child.
func (b *Builder) Add(child *Node, v any) {
	if b.isList {
		b.items = append(b.items, v)
	} else {
		b.fields[child.ID] = v
	}
}

// Value returns the list or map.
func (b *Builder) Value() any {
	if b.isList {
		return b.items
	}
	return b.fields
}

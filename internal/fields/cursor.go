package fields

import "sigs.k8s.io/structured-merge-diff/v4/fieldpath"

// Cursor is a place in a set, for walking it together with an object. Its zero value is outside the set.
type Cursor struct {
	// Member is true if the set has this very path.
	Member bool
	below  *fieldpath.Set
}

// Top returns the cursor at the root of a set, which may be nil.
func Top(set *fieldpath.Set) Cursor {
	if set == nil || set.Empty() {
		return Cursor{}
	}
	return Cursor{below: set}
}

// At returns the cursor at a path.
func At(set *fieldpath.Set, path fieldpath.Path) Cursor {
	c := Top(set)
	for _, step := range path {
		c = c.Child(step)
	}
	return c
}

// Child moves one step down.
func (c Cursor) Child(step fieldpath.PathElement) Cursor {
	if c.below == nil {
		return Cursor{}
	}
	below, _ := c.below.Children.Get(step)
	return Cursor{Member: c.below.Members.Has(step), below: below}
}

// Field moves down to a map's field.
func (c Cursor) Field(name string) Cursor { return c.Child(fieldpath.PathElement{FieldName: &name}) }

// Below reports whether the set has a path under this one.
func (c Cursor) Below() bool { return c.below != nil && !c.below.Empty() }

// Any reports whether the set has this path or one under it.
func (c Cursor) Any() bool { return c.Member || c.Below() }

// Touches reports whether a set has the path, one under it or one above it.
func Touches(set *fieldpath.Set, path fieldpath.Path) bool {
	c := Top(set)
	for _, step := range path {
		if c = c.Child(step); c.Member {
			return true
		}
	}
	return c.Below()
}

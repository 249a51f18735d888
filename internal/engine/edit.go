package engine

import (
	"maps"
	"reflect"

	"github.com/kconverge/kconverge/internal/shape"
)

// edit is the next value of a live map or list. It copies the live one only when it first differs.
// Most of an object does not change, and so costs no memory here and no time in the diff.
type edit struct {
	live *shape.Node
	// copied is a map's value once it differs.
	copied map[string]any
	// items are a list's items so far, and isLiveSoFar is true while they are the live ones.
	items       []any
	isLiveSoFar bool
	// removed are the children that have been removed.
	removed []*shape.Node
}

func editOf(live *shape.Node) edit {
	e := edit{live: live, isLiveSoFar: true}
	if items, isList := live.Value.([]any); isList {
		e.items = make([]any, 0, len(items))
	}
	return e
}

// put sets a field, or appends an item. have is the live child with the same ID, if there is one.
func (e *edit) put(child, have *shape.Node, value any) {
	if items, isList := e.live.Value.([]any); isList {
		position := len(e.items)
		e.isLiveSoFar = e.isLiveSoFar && position < len(items) && isIdentical(items[position], value)
		e.items = append(e.items, value)
	} else if have == nil || !isIdentical(have.Value, value) {
		e.ownFields()[child.ID] = value
	}
}

// remove removes a field. An item is removed by not putting it.
func (e *edit) remove(child *shape.Node) {
	if !child.IsItem() {
		e.removed = append(e.removed, child)
		e.removeField(child.ID)
	}
}

func (e *edit) removeField(name string) {
	if _, exists := e.fields()[name]; exists {
		delete(e.ownFields(), name)
	}
}

// ownFields returns the map to write to. The first call copies the live one.
func (e *edit) ownFields() map[string]any {
	if e.copied == nil {
		e.copied = maps.Clone(fieldsOf(e.live))
	}
	return e.copied
}

// fields returns the map with the edits so far. The caller must not change it.
func (e *edit) fields() map[string]any {
	if e.copied != nil {
		return e.copied
	}
	return fieldsOf(e.live)
}

func (e *edit) value() any {
	items, isList := e.live.Value.([]any)
	switch {
	case !isList:
		return e.fields()
	case e.isLiveSoFar && len(e.items) == len(items):
		return e.live.Value
	default:
		return e.items
	}
}

// isIdentical reports whether two values are equal scalars, or the same map or list in memory. Unlike
// jsonval.Equal, it takes constant time.
func isIdentical(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
	case []any:
		b, isList := b.([]any)
		return isList && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	case nil, bool, int64, float64, string:
		return a == b
	default:
		return false
	}
}

package shape

import (
	"cmp"
	"encoding/json"
	"slices"
	"sort"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"
)

// Node is a value with its type and its place in its parent. A nil Node is an absent value.
// A node remembers its children, so its value must not change, and it is for one goroutine.
type Node struct {
	Type  *Type
	Value any
	// Step leads from the parent to the node.
	Step fieldpath.PathElement
	// ID is the same for the nodes of two objects that stand for one another: a field's name, or
	// an item's key.
	ID string
	// Declared is true for a struct's field, and false for a map's key or a list's item.
	Declared bool
	// repeats is the ID of an earlier item with the same key. Servers store such lists.
	repeats string
	// children is set by the first Open.
	children *Branch
}

// notABranch stands for the children of a leaf.
var notABranch = &Branch{}

// With returns a node that has n's place and another value.
func (n *Node) With(value any) *Node {
	other := *n
	other.Value, other.children = value, nil
	return &other
}

// Root returns the node of a whole object, which may be absent.
func Root(t *Type, obj map[string]any) *Node {
	if obj == nil {
		return nil
	}
	return &Node{Type: t, Value: obj}
}

// Key is the ID, except that items with the same key share it.
func (n *Node) Key() string { return cmp.Or(n.repeats, n.ID) }

// IsItem reports whether the node stands in a list.
func (n *Node) IsItem() bool { return n.Step.Key != nil || n.Step.Value != nil }

// Branch is a map or list whose children are owned one by one. Its zero value has none.
type Branch struct {
	IsList bool
	// Children are a list's items in order, or a map's fields by name.
	Children []Node
	position map[string]int
}

// Open returns the children of a node. It is false for an absent node, and for a leaf: a scalar,
// an atomic value, or a member of a set.
func (n *Node) Open() (Branch, bool) {
	if n == nil || n.Type.Atomic || n.Step.Value != nil {
		return Branch{}, false
	}
	if n.children == nil {
		n.children = n.open()
	}
	return *n.children, n.children != notABranch
}

func (n *Node) open() *Branch {
	switch v := n.Value.(type) {
	case map[string]any:
		fields := n.Type.openMap(v)
		return &fields
	case []any:
		if n.Type.Kind != List {
			break
		}
		if items, haveKeys := n.Type.openList(v); haveKeys {
			return &items
		}
	}
	return notABranch
}

func (t *Type) openMap(fields map[string]any) Branch {
	// Most maps are small enough for their names to be sorted on the stack.
	names := make([]string, 0, 16)
	for name := range fields {
		names = append(names, name)
	}
	slices.Sort(names)
	children := make([]Node, len(names))
	for i, name := range names {
		child := &children[i]
		child.ID, child.Value, child.Type, child.Step.FieldName = name, fields[name], t.Fields[name], &child.ID
		if child.Declared = child.Type != nil; !child.Declared {
			child.Type = t.Item()
		}
	}
	return Branch{Children: children}
}

func (t *Type) openList(items []any) (Branch, bool) {
	b := Branch{IsList: true, Children: make([]Node, len(items)), position: make(map[string]int, len(items))}
	repeats := map[string]int{}
	for i, item := range items {
		child, ok := t.identify(item)
		// Without a schema, the default of a key that an item leaves out is not known.
		lacksGuessedKey := t.Guessed && child.Step.Key != nil && len(*child.Step.Key) < len(t.Keys)
		if !ok || lacksGuessedKey {
			return Branch{}, false
		}
		if _, taken := b.position[child.ID]; taken {
			repeats[child.ID]++
			child.repeats, child.ID = child.ID, child.ID+"#"+strconv.Itoa(repeats[child.ID])
		}
		b.Children[i], b.position[child.ID] = child, i
	}
	return b, true
}

// identify finds an item's key. It is false for an item that has none of the list's keys.
func (t *Type) identify(item any) (Node, bool) {
	n := Node{Type: t.Item(), Value: item}
	if len(t.Keys) == 0 {
		v := value.NewValueInterface(item)
		n.Step.Value, n.ID = &v, string(appendText(nil, item))
		return n, true
	}
	fields, _ := item.(map[string]any)
	keys, id := make(value.FieldList, 0, len(t.Keys)), make([]byte, 0, 64)
	for _, name := range t.Keys {
		key := fields[name]
		if key == nil {
			key = n.Type.keyDefault(name)
		}
		if key != nil {
			keys = append(keys, value.Field{Name: name, Value: value.NewValueInterface(key)})
		}
		id = append(appendText(id, key), ',')
	}
	n.ID = string(id)
	n.Step.Key = &keys
	return n, fields != nil && len(keys) > 0
}

// appendText appends a spelling of a value that no other value has.
func appendText(id []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		return append(append(strconv.AppendInt(id, int64(len(v)), 10), ':'), v...)
	case int64:
		return strconv.AppendInt(id, v, 10)
	default:
		encoded, _ := json.Marshal(v)
		return append(id, encoded...)
	}
}

// Position returns the index of the child with the ID.
func (b Branch) Position(id string) (int, bool) {
	if b.IsList {
		i, ok := b.position[id]
		return i, ok
	}
	return sort.Find(len(b.Children), func(i int) int { return strings.Compare(id, b.Children[i].ID) })
}

// Child returns the child with the ID, or nil.
func (b Branch) Child(id string) *Node {
	if i, ok := b.Position(id); ok {
		return &b.Children[i]
	}
	return nil
}

// Field returns a map's child with the name, or nil.
func (b Branch) Field(name string) *Node {
	if b.IsList {
		return nil
	}
	return b.Child(name)
}

// At returns the node at a path under n, or nil.
func (n *Node) At(path fieldpath.Path) *Node {
	for _, step := range path {
		branch, _ := n.Open()
		switch {
		case step.FieldName != nil:
			n = branch.Field(*step.FieldName)
		case branch.IsList:
			n = branch.Child(n.Type.idOf(step))
		default:
			return nil
		}
	}
	return n
}

// idOf returns the ID of the item that a step leads to.
func (t *Type) idOf(step fieldpath.PathElement) string {
	var item any
	switch {
	case step.Value != nil:
		item = (*step.Value).Unstructured()
	case step.Key != nil:
		keys := map[string]any{}
		for _, key := range *step.Key {
			keys[key.Name] = key.Value.Unstructured()
		}
		item = keys
	}
	n, _ := t.identify(item)
	return n.ID
}

// IsKey reports whether child is one of the fields that identify the item n.
func (n *Node) IsKey(child *Node) bool {
	return n.Step.Key != nil && slices.ContainsFunc(*n.Step.Key, func(key value.Field) bool { return key.Name == child.ID })
}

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

// Add gives v the place of child.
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

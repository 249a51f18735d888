package shape

import (
	"cmp"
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
	// ID pairs the nodes of two objects. It is a field's name, or an item's key.
	ID string
	// Declared is true for a struct's field, and false for a map's key or a list's item.
	Declared bool
	// repeats is the ID of an earlier item with the same key. A create or an update can store such a list.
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

// IsItem reports whether the node is an item of a list.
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
		child.Declared = child.Type != nil
		if !child.Declared {
			child.Type = t.Item()
		}
	}
	return Branch{Children: children}
}

// openList is false if an item cannot be identified. The list then counts as one value.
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

// IsKey reports whether child is one of the fields that identify the item n.
func (n *Node) IsKey(child *Node) bool {
	return n.Step.Key != nil && slices.ContainsFunc(*n.Step.Key, func(key value.Field) bool { return key.Name == child.ID })
}

package ctrlruntime

import (
	"slices"
	"sync"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// compactObject is an object as an informer holds it. Decoded JSON takes about ten times the memory of its
// text, and an operator's members differ in little but their names. So a part that an earlier object has
// too is shared with that, and only the maps around the differences are built anew for each read.
//
// This relies on a rule of every informer: nobody changes what it hands out.
type compactObject struct {
	// These have only what a reflector reads.
	metav1.TypeMeta
	metav1.ObjectMeta

	content compactMap
}

// A value in a compactMap or a compactList is one of those two again, or else plain JSON.
type (
	compactMap   []compactField
	compactList  []any
	compactField struct {
		key   unique.Handle[string]
		value any
	}
)

// DeepCopyObject shares the content, which never changes.
func (o *compactObject) DeepCopyObject() runtime.Object {
	return &compactObject{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), content: o.content}
}

// expand returns nil for no object.
func (o *compactObject) expand() *unstructured.Unstructured {
	if o == nil {
		return nil
	}
	obj := expand(o.content).(map[string]any)
	obj["apiVersion"], obj["kind"] = o.APIVersion, o.Kind
	return &unstructured.Unstructured{Object: obj}
}

func expand(value any) any {
	switch value := value.(type) {
	case compactMap:
		fields := make(map[string]any, len(value))
		for _, field := range value {
			fields[field.key.Value()] = expand(field.value)
		}
		return fields
	case compactList:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = expand(item)
		}
		return items
	default:
		return value
	}
}

// siblingCount is how many shapes of one kind can take turns, and each still meet its like.
const siblingCount = 4

// siblings has the last few objects of one informer, with which the next can share its parts.
type siblings struct {
	mu sync.Mutex
	// recent has the latest first.
	recent []*unstructured.Unstructured
}

// compact makes the object the latest sibling, unless it is gone.
func (s *siblings) compact(content map[string]any, isGone bool) *compactObject {
	s.mu.Lock()
	defer s.mu.Unlock()
	var others alike
	for i, other := range s.recent {
		others[i] = other.Object
	}
	fields, _ := compactFields(nil, content, others)
	// The copy has no spare capacity.
	o := &compactObject{content: slices.Clone(fields)}

	obj := &unstructured.Unstructured{Object: expand(o.content).(map[string]any)}
	o.TypeMeta = metav1.TypeMeta{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind()}
	o.ObjectMeta = metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), ResourceVersion: obj.GetResourceVersion()}
	s.recent = slices.DeleteFunc(s.recent, func(other *unstructured.Unstructured) bool { return other.GetUID() == obj.GetUID() })
	if !isGone {
		s.recent = slices.Insert(s.recent[:min(len(s.recent), siblingCount-1)], 0, obj)
	}
	return o
}

// forgetAll is for when any of them may have been deleted unseen.
func (s *siblings) forgetAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = nil
}

// alike has what each sibling has at one path, and matches says which of those equal a value.
type (
	alike   [siblingCount]any
	matches [siblingCount]bool
)

// absent stands for a value that a sibling lacks. It equals none, not even null.
type absent struct{}

// compactValue returns a sibling's value if one equals value, and otherwise its compact form.
func compactValue(value any, others alike) (_ any, equal matches) {
	switch typed := value.(type) {
	case map[string]any:
		// Most maps are shared, so their fields are collected on the stack.
		var room [16]compactField
		var fields compactMap
		if fields, equal = compactFields(room[:0], typed, others); equal == (matches{}) {
			return append(compactMap{}, fields...), equal
		}
	case []any:
		var items compactList
		if items, equal = compactItems(typed, others); equal == (matches{}) {
			return items, equal
		}
	default:
		for i, other := range others {
			equal[i] = value == other
		}
		if equal == (matches{}) {
			return value, equal
		}
	}
	return others[slices.Index(equal[:], true)], equal
}

func compactFields(into compactMap, fields map[string]any, others alike) (_ compactMap, equal matches) {
	var maps [siblingCount]map[string]any
	for i, other := range others {
		maps[i], equal[i] = other.(map[string]any)
		equal[i] = equal[i] && len(maps[i]) == len(fields)
	}
	for key, value := range fields {
		for i, other := range maps {
			var exists bool
			if others[i], exists = other[key]; !exists {
				others[i] = absent{}
			}
		}
		value, matching := compactValue(value, others)
		into, equal = append(into, compactField{unique.Make(key), value}), equal.and(matching)
	}
	return into, equal
}

func compactItems(items []any, others alike) (_ compactList, equal matches) {
	var lists [siblingCount][]any
	for i, other := range others {
		lists[i], equal[i] = other.([]any)
		equal[i] = equal[i] && len(lists[i]) == len(items)
	}
	compacted := make(compactList, len(items))
	for position, item := range items {
		for i, other := range lists {
			if others[i] = (absent{}); position < len(other) {
				others[i] = other[position]
			}
		}
		item, matching := compactValue(item, others)
		compacted[position], equal = item, equal.and(matching)
	}
	return compacted, equal
}

func (m matches) and(other matches) matches {
	for i := range m {
		m[i] = m[i] && other[i]
	}
	return m
}

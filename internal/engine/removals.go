package engine

import (
	"slices"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// This file finds the changes that are safe only if the caller's schema of the kind is up to date.

// removes reports whether a change removes something, or overwrites a list or map as one value.
func (m *objectMerge) removes() bool {
	return slices.ContainsFunc(m.changes, func(c change) bool {
		switch valueOf(c.from).(type) {
		case []any, map[string]any:
			return !c.reordered
		default:
			return c.to == nil
		}
	})
}

func (m *objectMerge) removedIntegers() (paths []string) {
	for _, c := range m.changes {
		_, isInteger := valueOf(c.from).(int64)
		removesIntegerField := isInteger && c.to == nil && !c.from.IsItem()
		if !removesIntegerField {
			continue
		}
		path := objpath.Of(c.path)
		if names, isOutsideLists := path.Fields(); isOutsideLists && names[0] == "spec" {
			paths = append(paths, path.String())
		}
	}
	return paths
}

func (m *objectMerge) unknownLists() (paths []string) {
	if m.in.Strategy == Replace {
		return nil
	}
	for _, c := range m.changes {
		items, _ := valueOf(c.from).([]any)
		overwritesListWithoutSchema := len(items) > 0 && !c.reordered && c.from.Type.Guessed
		if overwritesListWithoutSchema && m.mayContainOthersItems(c) && !keepsEveryItem(items, c) {
			paths = append(paths, objpath.Of(c.path).String())
		}
	}
	return paths
}

// mayContainOthersItems reports whether a list that has no schema may be keyed, and shared with another
// manager.
func (m *objectMerge) mayContainOthersItems(list change) bool {
	if _, showsKeys := list.from.Open(); showsKeys {
		// The keys are known. The list is overwritten because a desired item leaves one of them out, and
		// we do not know its default.
		return fields.At(m.owners.others, list.path).Below()
	}
	// An entry that owns the list as one value shows that it is atomic.
	return !slices.ContainsFunc(m.owners.entries, func(e fields.Entry) bool { return e.Set.Has(list.path) })
}

// keepsEveryItem reports whether the new list has all the items of the old one, in their order.
func keepsEveryItem(items []any, list change) bool {
	wanted, _ := valueOf(list.to).([]any)
	for _, item := range wanted {
		if len(items) > 0 && jsonval.Equal(item, items[0]) {
			items = items[1:]
		}
	}
	return len(items) == 0
}

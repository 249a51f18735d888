package shape

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

// Learn returns the type of a kind whose schema we do not have, with the keyed lists and sets that
// an object's managedFields show. Server-side apply merges by those keys whether we know them or not.
func Learn(managed *fieldpath.Set) *Type {
	return object(learn(managed).Fields, unknown)
}

// learn returns the type of one value from the paths that are owned inside it. The items of a list all
// have one type, so it is learned from all of their paths together.
func learn(set *fieldpath.Set) *Type {
	t := &Type{Fields: map[string]*Type{}, Elem: unknown, Guessed: true}
	var items []*fieldpath.Set
	visit := func(step fieldpath.PathElement) {
		below, hasChildren := set.Children.Get(step)
		switch {
		case step.FieldName != nil && hasChildren:
			if t.Fields[*step.FieldName] == nil {
				t.Fields[*step.FieldName] = learn(below)
			}
		case step.Value != nil:
			t.Kind = List
		case step.Key != nil:
			t.Kind = List
			for _, key := range *step.Key {
				if !slices.Contains(t.Keys, key.Name) {
					t.Keys = append(t.Keys, key.Name)
				}
			}
			if hasChildren {
				items = append(items, below)
			}
		}
	}
	set.Members.Iterate(visit)
	set.Children.Iterate(visit)
	if len(items) > 0 {
		slices.Sort(t.Keys)
		all := &fieldpath.Set{}
		for _, item := range items {
			all = all.Union(item)
		}
		t.Elem = learn(all)
	}
	return t
}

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

// LearnList returns the type of one list from the steps to its items.
func LearnList(steps []fieldpath.PathElement) *Type {
	t := &Type{Elem: unknown, Guessed: true}
	for _, step := range steps {
		t.learnItem(step)
	}
	return t
}

func (t *Type) learnItem(step fieldpath.PathElement) {
	t.Kind = List
	if step.Key == nil {
		return
	}
	for _, key := range *step.Key {
		if at, isKnown := slices.BinarySearch(t.Keys, key.Name); !isKnown {
			t.Keys = slices.Insert(t.Keys, at, key.Name)
		}
	}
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
		case step.Value != nil, step.Key != nil:
			t.learnItem(step)
			if hasChildren {
				items = append(items, below)
			}
		}
	}
	set.Members.Iterate(visit)
	set.Children.Iterate(visit)
	if len(items) > 0 {
		all := &fieldpath.Set{}
		for _, item := range items {
			all = all.Union(item)
		}
		t.Elem = learn(all)
	}
	return t
}

package objpath

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

// Of converts a path of managedFields. The grammar cannot name one member of a set of scalars, such as
// a finalizer, so the result then names the list.
func Of(elements fieldpath.Path) Path {
	steps := make([]Step, 0, len(elements))
	for _, e := range elements {
		switch {
		case e.FieldName != nil:
			steps = append(steps, Step{Kind: Field, Name: *e.FieldName})
		case e.Key != nil && len(*e.Key) > 0:
			pairs := make([]pair, len(*e.Key))
			for i, key := range *e.Key {
				pairs[i] = pair{key.Name, fmt.Sprint(key.Value.Unstructured())}
			}
			steps = append(steps, Step{Kind: Match, Name: pairs[0].name, value: pairs[0].value, also: pairs[1:]})
		case e.Index != nil:
			steps = append(steps, Step{Kind: Index, index: *e.Index})
		}
	}
	return Path{steps}
}

// OfFields returns the path through the named fields.
func OfFields(names ...string) Path {
	steps := make([]Step, len(names))
	for i, name := range names {
		steps[i] = Step{Kind: Field, Name: name}
	}
	return Path{steps}
}

// Named returns the path to the items of the list at p that have the name.
func (p Path) Named(name string) Path {
	return Path{append(slices.Clip(p.steps), Step{Kind: Match, Name: "name", value: name})}
}

// WithFirstField returns the path with its first field renamed, if that is the field from.
func (p Path) WithFirstField(from, to string) Path {
	if len(p.steps) == 0 || p.steps[0].Kind != Field || p.steps[0].Name != from {
		return p
	}
	return Path{append([]Step{{Kind: Field, Name: to}}, p.steps[1:]...)}
}

// Fields returns the names in a path. It is false if the path is empty, or has a step that is not a Field.
func (p Path) Fields() (names []string, ok bool) {
	for _, s := range p.steps {
		if s.Kind != Field {
			return nil, false
		}
		names = append(names, s.Name)
	}
	return names, len(names) > 0
}

package shape

import (
	"slices"

	"github.com/kconverge/kconverge/internal/objpath"
)

// RulesOut reports whether no object of the type can have anything at the path.
func (t *Type) RulesOut(steps []objpath.Step) bool {
	if len(steps) == 0 || t.Kind == Any {
		return false
	}
	step, rest := steps[0], steps[1:]
	switch {
	case t.Kind == List:
		matchesUnknownField := slices.ContainsFunc(step.Keys(), t.Item().lacks)
		return step.Kind == objpath.Field || matchesUnknownField || t.Item().RulesOut(rest)
	case t.Kind != Map:
		// A scalar has nothing inside it.
		return true
	case step.Kind == objpath.Field:
		return t.lacks(step.Name) || t.Field(step.Name).RulesOut(rest)
	case step.Kind != objpath.All:
		// An index or a match needs a list.
		return true
	}
	// A wildcard over a map is possible if the rest of the path fits any one of its fields.
	for _, field := range t.Fields {
		if !field.RulesOut(rest) {
			return false
		}
	}
	return t.Elem == nil || t.Elem.RulesOut(rest)
}

func (t *Type) lacks(field string) bool { return t.IsStruct() && t.Fields[field] == nil }

// Declares reports whether the last step names a field that the schema lists, and not just any key of a map.
func (t *Type) Declares(steps []objpath.Step) bool {
	step, rest := steps[0], steps[1:]
	switch {
	case len(rest) == 0:
		return step.Kind == objpath.Field && t.Fields[step.Name] != nil
	case step.Kind == objpath.Field:
		return t.Field(step.Name).Declares(rest)
	default:
		return t.Item().Declares(rest)
	}
}

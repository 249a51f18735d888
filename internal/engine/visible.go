package engine

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// A cached object may have lost fields to a transform or to its Go type. Its managedFields still
// name them, so the functions in this file compare the object with its managedFields.

// LacksDropped reports whether the live object lacks our record, or a field that we applied and
// no longer send. A write could then forget the field, or remove one that is to stay.
func (p *Plan) LacksDropped() bool {
	m := p.merge
	ownsRecord := func(e fields.Entry) bool { return e.Set.Has(annotationPath(m.recordKey)) }
	if m.prunesByApplyEntry() && slices.ContainsFunc(m.owners.entries, ownsRecord) {
		return true
	}
	return !m.dropped.Empty() && !m.dropped.Difference(fields.Everything(m.live)).Empty()
}

// ShowsUnownedValue reports whether the live object has a field that we send and that nobody owns. A
// cache's Go type may have added it, as a zero that the stored object lacks.
func (p *Plan) ShowsUnownedValue() (found bool) {
	m := p.merge
	owned := fields.OwnedByAny(m.owners.entries)
	m.sentFields.Difference(owned).Iterate(func(path fieldpath.Path) {
		isUnownedLeaf := !fields.At(m.sentFields, path).Below() && !fields.At(owned, path).Any()
		if isUnownedLeaf && m.live.At(path) != nil {
			found = true
		}
	})
	return found
}

// LacksManaged reports whether the live object lacks a field that some manager owns.
func (p *Plan) LacksManaged() bool { return lacks(p.merge.in.Type, p.merge.in.Live) }

// LacksManaged is a stricter [Plan.LacksManaged], for an object that expressions will read. A zero that
// is owned and not stored counts too, because it looks just like a scalar that a cache has dropped.
func LacksManaged(live map[string]any) bool { return lacks(shape.Schemaless(), live) }

func lacks(t *shape.Type, live map[string]any) bool {
	return slices.ContainsFunc(fields.Raw(live), func(item any) bool {
		entry, _ := item.(map[string]any)
		return lacksFields(t, live, jsonval.Map(entry, "fieldsV1"))
	})
}

// lacksFields reports whether a value lacks a path of a FieldsV1 tree.
func lacksFields(t *shape.Type, v any, owned map[string]any) bool {
	if items, isList := v.([]any); isList {
		return len(owned) > 0 && lacksItems(t, items, owned)
	}
	values, _ := v.(map[string]any)
	for key := range owned {
		if key == fields.Itself {
			continue
		}
		// A step to a list item means that the list itself is missing.
		name, isField := strings.CutPrefix(key, "f:")
		field := t.Field(name)
		child, exists := values[name]
		// A zero can be owned though it is not stored.
		if isMissing := !exists && !field.OmitsZero; !isField || isMissing || lacksFields(field, child, jsonval.Map(owned, key)) {
			return true
		}
	}
	return false
}

func lacksItems(t *shape.Type, items []any, owned map[string]any) bool {
	var keys []string
	var steps []fieldpath.PathElement
	for key := range owned {
		if key == fields.Itself {
			continue
		}
		step, err := fields.ParseStep(key)
		if err != nil {
			return true
		}
		keys, steps = append(keys, key), append(steps, step)
	}
	if t.Guessed {
		t = shape.LearnList(steps)
	}
	list := &shape.Node{Type: t, Value: items}
	for i, key := range keys {
		if item := list.At(steps[i : i+1]); item == nil || lacksFields(item.Type, item.Value, jsonval.Map(owned, key)) {
			return true
		}
	}
	return false
}

package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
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
func (p *Plan) LacksManaged() bool {
	return lacks(p.merge.in.Type, p.merge.in.Live, p.merge.owners.entries)
}

// LacksManaged is a stricter [Plan.LacksManaged], for an object that expressions will read. A zero that
// is owned and not stored counts too, because it looks just like a scalar that a cache has dropped.
func LacksManaged(live map[string]any) bool {
	entries, err := fields.Entries(live)
	if err != nil {
		return true
	}
	return lacks(fields.LearnType(entries), live, entries)
}

func lacks(t *shape.Type, live map[string]any, entries []fields.Entry) bool {
	return slices.ContainsFunc(entries, func(e fields.Entry) bool { return lacksFields(t, live, e.Set) })
}

// lacksFields reports whether a value lacks a path of the set.
func lacksFields(t *shape.Type, v any, owned *fieldpath.Set) (lacking bool) {
	if _, isList := v.([]any); isList {
		return lacksItems(&shape.Node{Type: t, Value: v}, owned)
	}
	values, _ := v.(map[string]any)
	visit := func(step fieldpath.PathElement) {
		if lacking || step.FieldName == nil {
			// A step to a list item means that the list itself is missing.
			lacking = true
			return
		}
		field := t.Field(*step.FieldName)
		child, exists := values[*step.FieldName]
		below, hasChildren := owned.Children.Get(step)
		// A zero can be owned though it is not stored.
		isMissing := !exists && !field.OmitsZero
		lacking = isMissing || (hasChildren && lacksFields(field, child, below))
	}
	owned.Children.Iterate(visit)
	owned.Members.Iterate(func(step fieldpath.PathElement) {
		if _, visited := owned.Children.Get(step); !visited {
			visit(step)
		}
	})
	return lacking
}

// lacksItems counts the steps of the set, and takes off each that the list has in full.
func lacksItems(list *shape.Node, owned *fieldpath.Set) bool {
	missing := owned.Members.Size()
	owned.Children.Iterate(func(fieldpath.PathElement) { missing++ })
	items, _ := list.Open()
	for _, item := range items.Children {
		if repeatsKey := item.ID != item.Key(); repeatsKey {
			continue
		}
		if owned.Members.Has(item.Step) {
			missing--
		}
		if below, hasChildren := owned.Children.Get(item.Step); hasChildren && !lacksFields(item.Type, item.Value, below) {
			missing--
		}
	}
	return missing > 0
}

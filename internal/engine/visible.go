package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// A cached object may have lost fields to a transform or to its Go type. Its managedFields still
// name them, which is what the tests in this file go by.

// LacksDropped reports whether the live object lacks our record, or a field that we applied and
// no longer send. A write could then forget the field, or remove one that is to stay.
func (o *merged) LacksDropped() bool {
	dropped := o.owners.before.Difference(o.sentFields)
	for _, e := range o.owners.entries {
		if o.in.Part != StatusOnly && o.owners.record == nil && e.Set.Has(recordPath(o.in.Manager)) {
			return true
		}
	}
	return !dropped.Empty() && !dropped.Difference(fields.Everything(o.live)).Empty()
}

// InventsApplied reports whether the live object shows a field of ours that nobody holds, as a Go
// type does with a zero that the stored object lacks.
func (o *merged) InventsApplied() bool {
	held, invented := fields.Held(o.owners.entries), false
	o.sentFields.Leaves().Intersection(fields.Everything(o.live)).Iterate(func(path fieldpath.Path) {
		invented = invented || !fields.At(held, path).Any()
	})
	return invented
}

// LacksManaged reports whether the live object lacks a field that some manager holds.
func (o *merged) LacksManaged() bool { return lacks(o.in.Type, o.in.Live, o.owners.entries) }

// LacksManaged is the same test before any merge.
func LacksManaged(live map[string]any) bool {
	entries, err := fields.Entries(live)
	if err != nil {
		return true
	}
	t := shape.BuiltIn(schema.FromAPIVersionAndKind(jsonval.String(live, "apiVersion"), jsonval.String(live, "kind")))
	if t == nil {
		t = shape.Learn(fields.Held(entries))
	}
	return lacks(t, live, entries)
}

func lacks(t *shape.Type, live map[string]any, entries []fields.Entry) bool {
	return slices.ContainsFunc(entries, func(e fields.Entry) bool { return lacksFields(t, live, e.Set) })
}

func lacksFields(t *shape.Type, v any, held *fieldpath.Set) (lacking bool) {
	if _, isList := v.([]any); isList {
		return lacksItems(&shape.Node{Type: t, Value: v}, held)
	}
	values, _ := v.(map[string]any)
	visit := func(step fieldpath.PathElement) {
		if lacking = lacking || step.FieldName == nil; lacking {
			return
		}
		field := t.Field(*step.FieldName)
		child, exists := values[*step.FieldName]
		below, hasChildren := held.Children.Get(step)
		// A zero can be held though it is not stored.
		lacking = !exists && !field.OmitsZero || hasChildren && lacksFields(field, child, below)
	}
	held.Children.Iterate(visit)
	held.Members.Iterate(func(step fieldpath.PathElement) {
		if _, visited := held.Children.Get(step); !visited {
			visit(step)
		}
	})
	return lacking
}

func lacksItems(list *shape.Node, held *fieldpath.Set) bool {
	missing := held.Members.Size()
	held.Children.Iterate(func(fieldpath.PathElement) { missing++ })
	items, _ := list.Open()
	for _, item := range items.Children {
		if item.ID != item.Key() {
			continue
		}
		if held.Members.Has(item.Step) {
			missing--
		}
		if below, hasChildren := held.Children.Get(item.Step); hasChildren && !lacksFields(item.Type, item.Value, below) {
			missing--
		}
	}
	return missing > 0
}

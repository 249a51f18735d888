package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Release plans the removal of some items from one list in the live object's metadata, and of
// nothing else. drop is told whether merging in.Desired would prune the item, and whether we have
// applied it, which others may have too. The verdict is Same if no item goes.
func Release(in Input, list string, drop func(item any, pruned, applied bool) bool) (*Plan, error) {
	// The merge only shows which items would be pruned. Its target is then replaced.
	in.Strategy = Merge
	in.Marker = ""
	in.Label = ""
	m, err := mergeObject(in)
	if err != nil {
		return nil, err
	}
	at := fieldPath("metadata", list)
	items, _ := m.live.At(at).Open()
	merged, _ := jsonval.Get(fieldsOf(m.target), "metadata", list).([]any)
	var rest []any
	for _, item := range items.Children {
		isPruned := !slices.ContainsFunc(merged, func(stays any) bool { return jsonval.Equal(stays, item.Value) })
		if !drop(item.Value, isPruned, fields.At(m.owners.before, childPath(at, item.Step)).Any()) {
			rest = append(rest, item.Value)
		}
	}
	m.target = m.content(jsonval.With(fieldsOf(m.live), rest, "metadata", list))
	// The manifest's other fields are not looked at, so none of them counts as dropped.
	m.changes, m.dropped = diff(m.live, m.target), &fieldpath.Set{}
	// The record loses the items and gains nothing. An object that has none gets none.
	if m.applied = m.owners.record; m.applied != nil {
		m.applied = fields.Outside(m.applied, changedPaths(m.changes))
	}
	if len(m.changes) == 0 {
		return m.plan(Same)
	}
	return m.plan(Different)
}

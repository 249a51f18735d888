package engine

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// asApplied returns a merge without changes if our Apply entry names just the desired fields, and the live
// object has the desired value in each. A server-side apply then has nothing to set and nothing to remove.
//
// That is so for nearly every object after a restart, and one walk shows it where a merge takes several.
// Nil means only that the merge must decide.
func asApplied(in Input) *objectMerge {
	// A derived field may call for a warning even then.
	if in.Strategy != SSA || in.Part != WholeObject || len(kinds.UpdatesOf(in.Kind).Derived) > 0 {
		return nil
	}
	applied := soleClaim(in)
	if applied == nil {
		return nil
	}
	m := newObjectMerge(in)
	desired := without(m.desired, pathsOf(m.findPlaceholders(m.keepRules())))
	pins, partlyIgnored := m.pickIgnored(desired)
	// No pin holds for the ties to a set, so they are checked apart from the walk.
	tiesAreStale := m.markerIsStale() || !m.findDroppedOwners().Empty()
	if tiesAreStale || len(partlyIgnored) > 0 {
		return nil
	}
	if !holds(in.Type, m.withMarker(fieldsOf(desired)), in.Live, applied, fields.Top(fields.FromPaths(pins))) {
		return nil
	}
	m.target, m.sentFields, m.dropped = m.live, &fieldpath.Set{}, &fieldpath.Set{}
	return m
}

// soleClaim returns the fieldsV1 of our Apply entry in the desired API version. It is nil if more fields
// count as ours, because there is a record or a manager to adopt.
func soleClaim(in Input) (applied map[string]any) {
	if hasRecord(in.Live, in.Manager) || len(withoutRecord(in.Adopt, in.Live)) < len(in.Adopt) {
		return nil
	}
	for _, item := range fields.Raw(in.Live) {
		entry, _ := item.(map[string]any)
		manager := jsonval.String(entry, "manager")
		switch {
		case manager == in.Manager && entry["operation"] == "Apply" && entry["subresource"] == nil && entry["apiVersion"] == in.apiVersion():
			applied = jsonval.Map(entry, "fieldsV1")
		case slices.Contains(in.Adopt, manager) && entry["subresource"] != "status":
			return nil
		}
	}
	return applied
}

// holds makes the test of [asApplied] for one value, and the part of the Apply entry that is about it. What is pinned
// does not count on either side.
func holds(t *shape.Type, want, have any, applied map[string]any, pinned fields.Cursor) bool {
	switch want := want.(type) {
	case map[string]any:
		if !t.Atomic {
			have, isMap := have.(map[string]any)
			return isMap && mapHolds(t, want, have, applied, pinned)
		}
	case []any:
		if t.Kind == shape.List && !t.Atomic {
			return listHolds(&shape.Node{Type: t, Value: want}, &shape.Node{Type: t, Value: have}, applied, pinned)
		}
	case nil:
		return false
	}
	return len(applied) == 0 && t.Equivalent(have, want)
}

func mapHolds(t *shape.Type, want, have, applied map[string]any, pinned fields.Cursor) bool {
	for name, value := range want {
		below, isApplied := applied["f:"+name].(map[string]any)
		if at := pinned.Field(name); !at.Member && (!isApplied || !holds(t.Field(name), value, have[name], below, at)) {
			return false
		}
	}
	for key := range applied {
		name := strings.TrimPrefix(key, "f:")
		if isDropped := key != fields.Itself && want[name] == nil && !pinned.Field(name).Member; isDropped {
			return false
		}
	}
	return true
}

// listHolds is false for an empty list, which no Apply entry names, and for one with others' items.
func listHolds(want, have *shape.Node, applied map[string]any, pinned fields.Cursor) bool {
	wants, _ := want.Open()
	haves, _ := have.Open()
	count := len(wants.Children)
	if count == 0 || !haves.IsList || len(haves.Children) != count || len(applied) != count {
		return false
	}
	for i := range wants.Children {
		item, at := &wants.Children[i], pinned.Child(wants.Children[i].Step)
		key, _ := fieldpath.SerializePathElement(item.Step)
		below, isApplied := applied[key].(map[string]any)
		isInPlace := isApplied && item.ID == haves.Children[i].ID && item.ID == item.Key()
		// A member of a set is its own key.
		hasValue := at.Member || item.Step.Value != nil || holds(item.Type, item.Value, haves.Children[i].Value, below, at)
		if !isInPlace || !hasValue {
			return false
		}
	}
	return true
}

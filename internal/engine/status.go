package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file has the rules that hold for a status only.

var statusRoot = fieldpath.NewSet(fieldPath("status"))

// statusContent returns an object's status, under its name.
func statusContent(t *shape.Type, obj map[string]any) *shape.Node {
	if obj["status"] == nil {
		return shape.Root(t, map[string]any{})
	}
	return shape.Root(t, map[string]any{"status": obj["status"]})
}

// readStatusOwners says who owns the fields of a status. There is no record, because /status drops
// annotations. Instead, all that our manager wrote there is ours, by an apply or by a patch.
func readStatusOwners(in Input, entries []fields.Entry) *owners {
	o := &owners{manager: in.Manager, entries: entries, forStatus: true}
	inStatus := func(test func(fields.Entry) bool) *fieldpath.Set {
		return fields.Within(fields.Union(entries, test), statusRoot)
	}
	for _, manager := range in.Adopt {
		wroteStatus := !inStatus(func(e fields.Entry) bool { return e.Manager == manager }).Empty()
		if wroteStatus && manager != in.Manager {
			o.adopted = append(o.adopted, manager)
		}
	}
	o.apply = inStatus(o.isOurApply)
	o.before = inStatus(o.isOurs)
	for _, e := range entries {
		if !o.isOurs(e) {
			o.otherEntries = append(o.otherEntries, claim{e.Manager, fields.Within(e.Set, statusRoot)})
		}
	}
	o.others = unionOf(o.otherEntries)
	return o
}

// statusPins returns the parts of the live status to leave as they are.
//
//  1. A status that was read from the cluster carries other managers' values. One that is unchanged
//     is not claimed, or we would prune it later, and keep it alive when its owner drops it.
//  2. A dropped list item that another manager also owns stays whole. Without our part of it, a
//     condition would lack fields that it must have.
func (m *objectMerge) statusPins() []fieldpath.Path {
	if m.in.Part != StatusOnly {
		return nil
	}
	var pins []fieldpath.Path
	var visit func(path fieldpath.Path, want, have *shape.Node, ours, theirs fields.Cursor)
	visit = func(path fieldpath.Path, want, have *shape.Node, ours, theirs fields.Cursor) {
		if !theirs.Any() {
			return
		}
		isTheirsUnchanged := want != nil && !ours.Any() && isCarriedAlong(want, have)
		isSharedItemDropped := want == nil && have.IsItem() && ours.Any()
		if len(path) > 0 && (isTheirsUnchanged || isSharedItemDropped) {
			pins = append(pins, path)
			return
		}
		wants, _ := want.Open()
		haves, _ := have.Open()
		for i := range haves.Children {
			if child := &haves.Children[i]; !have.IsKey(child) {
				visit(childPath(path, child.Step), wants.Child(child.ID), child, ours.Child(child.Step), theirs.Child(child.Step))
			}
		}
	}
	visit(nil, m.desired, m.live, fields.Top(m.owners.before), fields.Top(m.owners.others))
	return pins
}

// isCarriedAlong reports whether a desired value is only the live one as the caller read it.
func isCarriedAlong(want, have *shape.Node) bool {
	return have.Type.Equivalent(want.Value, have.Value) || (have.IsItem() && addsNothing(want, have))
}

// addsNothing reports whether each desired field equals the live one, or is a zero that the live value
// lacks. A Go type does that to an item: it drops the fields that it does not know, and adds its own.
func addsNothing(want, have *shape.Node) bool {
	wants, wantOpens := want.Open()
	haves, haveOpens := have.Open()
	switch {
	case have == nil && (!wantOpens || wants.IsList):
		return jsonval.IsZero(want.Value)
	case have != nil && (!wantOpens || !haveOpens):
		return have.Type.Equivalent(want.Value, have.Value)
	}
	for i := range wants.Children {
		if child := &wants.Children[i]; !addsNothing(child, haves.Child(child.ID)) {
			return false
		}
	}
	return true
}

// keepTransitionTimes returns a desired value in which each condition whose status has not changed
// has its live lastTransitionTime. A caller that stamps the time on every pass would loop otherwise.
// Conditions may stand at any depth, as in a Gateway's listeners.
func keepTransitionTimes(t *shape.Type, want, have any) any {
	switch want := want.(type) {
	case map[string]any:
		haveFields, _ := have.(map[string]any)
		out := make(map[string]any, len(want))
		for name, v := range want {
			out[name] = keepTransitionTimes(t.Field(name), v, haveFields[name])
		}
		if isSameCondition(want, haveFields) && haveFields["lastTransitionTime"] != nil {
			out["lastTransitionTime"] = haveFields["lastTransitionTime"]
		}
		return out
	case []any:
		haveItems, _ := have.([]any)
		out := make([]any, len(want))
		for i, counterpart := range liveCounterparts(t, want, haveItems) {
			out[i] = keepTransitionTimes(t.Item(), want[i], counterpart)
		}
		return out
	default:
		return want
	}
}

func isSameCondition(want, have map[string]any) bool {
	same := func(name string) bool { return want[name] != nil && jsonval.Equal(want[name], have[name]) }
	return same("type") && same("status")
}

// liveCounterparts returns, for each desired item, the live item that it stands for, or nil. In a
// list without keys, items pair by their type and name, and else in order.
func liveCounterparts(t *shape.Type, want, have []any) []any {
	counterparts := make([]any, len(want))
	wants, wantIsKeyed := (&shape.Node{Type: t, Value: want}).Open()
	haves, haveIsKeyed := (&shape.Node{Type: t, Value: have}).Open()
	if wantIsKeyed && haveIsKeyed {
		for i := range wants.Children {
			counterparts[i] = valueOf(haves.Child(wants.Children[i].ID))
		}
		return counterparts
	}
	for i, j := range pairItems(objpath.Step{Kind: objpath.All}, want, have, "type", "name") {
		counterparts[i] = have[j]
	}
	return counterparts
}

// handOver returns the patch that adopts or repairs managedFields entries for a write to /status.
func (m *objectMerge) handOver() (*Request, error) {
	if !m.in.goesToStatusSubresource() {
		return nil, nil
	}
	managed, err := m.managedFields()
	if managed == nil {
		return nil, err
	}
	metadata := withPreconditions(map[string]any{"managedFields": managed}, m.in.Live)
	return &Request{Method: Patch, Body: map[string]any{"metadata": metadata}}, nil
}

package engine

import (
	"sync"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file has the rules that apply only to a status.

var statusRoot = fieldpath.NewSet(fieldPath("status"))

// statusContent returns an object with no field but its status.
func statusContent(t *shape.Type, obj map[string]any) *shape.Node {
	if obj["status"] == nil {
		return shape.Root(t, map[string]any{})
	}
	return shape.Root(t, map[string]any{"status": obj["status"]})
}

// readStatusOwners says who owns the fields of a status. There is no record, because /status drops
// annotations. Instead, all that our manager wrote there is ours, by an apply or by a patch.
// See PrepareForUpdate in https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/registry/customresource/status_strategy.go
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
			o.otherEntries = append(o.otherEntries, ownedFields{e.Manager, fields.Within(e.Set, statusRoot)})
		}
	}
	o.others = unionOf(o.otherEntries)
	return o
}

// statusPins returns the parts of the live status to leave as they are.
//
//  1. A status that was read from the cluster carries other managers' values. One that is unchanged
//     is not sent. Otherwise we would own it too, and it would stay when its manager drops it.
//  2. A dropped list item that another manager also owns stays whole. Without our part of it, a
//     condition would lack fields that it must have.
func (m *objectMerge) statusPins() []fieldpath.Path {
	if m.in.Part != StatusOnly {
		return nil
	}
	// An atomic value is ours whole or not at all, so only the caller's type tells a loss from an edit.
	asRead := sync.OnceValue(func() *shape.Node { return statusContent(m.in.Type, m.in.InCallersType()) })
	isAsRead := func(path fieldpath.Path, want, have *shape.Node) bool {
		return jsonval.HasChildren(have.Value) && m.in.InCallersType != nil && have.Type.Equivalent(want.Value, valueOf(asRead().At(path)))
	}
	var pins []fieldpath.Path
	var visit func(path fieldpath.Path, want, have *shape.Node, ours, theirs fields.Cursor)
	visit = func(path fieldpath.Path, want, have *shape.Node, ours, theirs fields.Cursor) {
		if !theirs.Any() {
			return
		}
		isTheirsUnchanged := want != nil && !ours.Any() && (isCarriedAlong(want, have) || isAsRead(path, want, have))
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
// lacks. That is how an item looks after it has passed through a Go type, which drops the fields that it
// does not know and adds zeros for its own.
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

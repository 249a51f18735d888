package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file has the rules that hold for a status only.

var statusRoot = fieldpath.NewSet(fieldpath.MakePathOrDie("status"))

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
	o.others = inStatus(func(e fields.Entry) bool { return !o.isOurs(e) })
	return o
}

// handOverStatus returns an adopted entry as two: ours with the status, and theirs with the rest.
func (o *owners) handOverStatus(theirs fields.Entry) []fields.Entry {
	ours := theirs
	ours.Manager, ours.Operation = o.manager, metav1.ManagedFieldsOperationUpdate
	ours.Set, theirs.Set = fields.Within(theirs.Set, statusRoot), theirs.Set.RecursiveDifference(statusRoot)
	return slices.DeleteFunc([]fields.Entry{ours, theirs}, func(e fields.Entry) bool { return e.Set.Empty() })
}

// statusPins returns the parts of the live status to leave as they are.
//
//  1. A status that was read from the cluster carries other managers' values. One that is unchanged
//     is not claimed, or we would prune it later, and keep it alive when its owner drops it.
//  2. A dropped list item that another manager also owns stays whole. Without our part of it, a
//     condition would lack fields that it must have.
func (o *merged) statusPins() []fieldpath.Path {
	var pins []fieldpath.Path
	var visit func(path fieldpath.Path, want, have *shape.Node, ours, theirs fields.Cursor)
	visit = func(path fieldpath.Path, want, have *shape.Node, ours, theirs fields.Cursor) {
		if !theirs.Any() {
			return
		}
		isTheirsUnchanged := want != nil && !ours.Any() && have.Type.Equivalent(want.Value, have.Value)
		isSharedItemDropped := want == nil && have.IsItem() && ours.Any()
		if len(path) > 0 && (isTheirsUnchanged || isSharedItemDropped) {
			pins = append(pins, path)
			return
		}
		wants, _ := want.Open()
		haves, _ := have.Open()
		for i := range haves.Children {
			if child := &haves.Children[i]; !have.IsKey(child) {
				visit(append(slices.Clip(path), child.Step), wants.Child(child.ID), child, ours.Child(child.Step), theirs.Child(child.Step))
			}
		}
	}
	visit(nil, o.desired, o.live, fields.Top(o.owners.before), fields.Top(o.owners.others))
	return pins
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
func (o *merged) handOver() (*Request, error) {
	if !o.goesToStatusSubresource() {
		return nil, nil
	}
	managed, err := o.owners.rewritten(jsonval.String(o.in.Live, "apiVersion"), o.in.GoneVersions, false)
	if managed == nil {
		return nil, err
	}
	metadata := withPreconditions(map[string]any{"managedFields": managed}, o.in.Live)
	return &Request{Method: Patch, Body: map[string]any{"metadata": metadata}}, nil
}

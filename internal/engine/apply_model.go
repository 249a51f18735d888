package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// applyModel predicts what a forced server-side apply makes of a live object, before defaults.
//
// The server merges the body into the object, and then removes each field
//
//  1. that is in the manager's last Apply entry, and
//  2. that no entry owns now, the new one included.
//
// Here a struct's field counts as owned by whoever owns something inside it, while a list item or a
// map's key must be owned itself. What is removed takes along all that is inside it.
// See Updater.prune in https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/merge/update.go
type applyModel struct {
	path fieldpath.Path
	// emptied is the first map or list that loses its last child but is not removed itself. The server
	// leaves null there, which a custom resource's validation refuses.
	// See https://github.com/kubernetes/kubernetes/issues/117447
	emptied fieldpath.Path
}

// applyScope is what managedFields say of one place in the object.
type applyScope struct {
	// last is the manager's Apply entry before the request, and owned is all that has an owner after it.
	last, owned fields.Cursor
	// inUnowned is true inside a field that nobody owns. The server forgets who owns its parts.
	inUnowned bool
}

func (s applyScope) child(child *shape.Node) applyScope {
	next := applyScope{last: s.last.Child(child.Step), owned: s.owned.Child(child.Step)}
	next.inUnowned = s.inUnowned || !covers(next.owned, child)
	return next
}

// covers reports whether a set owns a node: by its own path or, for a struct's field, by a path inside it.
func covers(set fields.Cursor, n *shape.Node) bool { return set.Member || (n.Declared && set.Below()) }

// predictApply returns the content after the apply. last is the manager's Apply entry, and owned is
// all that the other entries and the request own.
func predictApply(body, live *shape.Node, last, owned *fieldpath.Set) (after *shape.Node, emptied fieldpath.Path) {
	var model applyModel
	value := model.node(body, live, applyScope{last: fields.Top(last), owned: fields.Top(owned)})
	return live.With(value), model.emptied
}

// node returns the value after the apply, of a field that the apply does not remove.
func (a *applyModel) node(want, have *shape.Node, s applyScope) any {
	switch {
	case have == nil:
		return want.Value
	case want == nil && !s.last.Below():
		return have.Value
	}
	wants, wantOpens := want.Open()
	haves, haveOpens := have.Open()
	// The server merges null into a map or list as it would merge an empty one.
	mergesChildren := haveOpens && (valueOf(want) == nil || (wantOpens && wants.IsList == haves.IsList))
	if !mergesChildren || len(haves.Children) == 0 {
		return either(want, have).Value
	}

	out := editOf(have)
	for wantChild, haveChild := range interleave(wants, haves) {
		child := either(wantChild, haveChild)
		at := s.child(child)
		wasApplied := covers(at.last, child) && hasFields(wantChild, haveChild)
		if wasApplied && !isStillOwned(wantChild, haveChild, at) {
			out.remove(child)
			continue
		}
		a.path = append(a.path, child.Step)
		out.put(child, haveChild, a.node(wantChild, haveChild, at))
		a.path = a.path[:len(a.path)-1]
	}
	merged := out.value()
	isEmptied := len(a.path) > 0 && jsonval.IsZero(merged) && !have.Type.Unset(merged)
	if isEmptied && a.emptied == nil {
		a.emptied = a.path.Copy()
	}
	return merged
}

// hasFields is false for an empty list, and for a struct that contains only empty lists. The server
// sees no field there, and so none to remove.
func hasFields(want, have *shape.Node) bool {
	wants, haves, isStructure := openDeclared(want, have)
	if !isStructure {
		return true
	}
	if len(wants.Children)+len(haves.Children) == 0 {
		return !wants.IsList && !haves.IsList
	}
	for wantChild, haveChild := range interleave(wants, haves) {
		if hasFields(wantChild, haveChild) {
			return true
		}
	}
	return false
}

// isStillOwned reports whether the server finds an owner for a field. It looks at what is left of the
// field without its unowned parts, and so finds none if that is nothing but empty lists.
func isStillOwned(want, have *shape.Node, s applyScope) bool {
	wants, haves, isStructure := openDeclared(want, have)
	if s.inUnowned || !isStructure {
		return !s.inUnowned
	}
	leavesEmptyLists := false
	for wantChild, haveChild := range interleave(wants, haves) {
		at := s.child(either(wantChild, haveChild))
		isField := hasFields(wantChild, haveChild)
		if isField && isStillOwned(wantChild, haveChild, at) {
			return true
		}
		leavesEmptyLists = leavesEmptyLists || !isField || !at.inUnowned
	}
	return !leavesEmptyLists
}

// openDeclared returns the children of a struct's field. ok is false for a leaf, a map's key and a list
// item. The other fields have no owner themselves, and are owned only through their children.
func openDeclared(want, have *shape.Node) (wants, haves shape.Branch, ok bool) {
	wants, wantOpens := want.Open()
	haves, haveOpens := have.Open()
	return wants, haves, either(want, have).Declared && (wantOpens || (haveOpens && valueOf(want) == nil))
}

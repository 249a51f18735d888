package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// scope is what the sets of an objectMerge say of one place in the object.
type scope struct {
	before, others, pinned, kept fields.Cursor
	// replace is true where every live field that the manifest lacks is removed.
	replace bool
	// inWholeList is true inside a list that we applied as atomic, before its keys were known.
	inWholeList bool
}

func (s scope) child(child *shape.Node) scope {
	next := scope{
		before: s.before.Child(child.Step), others: s.others.Child(child.Step),
		pinned: s.pinned.Child(child.Step), kept: s.kept.Child(child.Step),
	}
	// The cluster's fields are merged, not replaced.
	next.replace = s.replace && !next.kept.Member
	// All of a list that we applied as one value counts as applied by us.
	entersWholeList := child.IsItem() && s.before.Member && !s.before.Below()
	next.inWholeList = s.inWholeList || entersWholeList
	next.before.Member = next.before.Member || next.inWholeList
	return next
}

// merger merges a desired object into a live one. It shares their values and changes neither.
//
// A live field that the manifest lacks goes if we applied it before and no other manager owns it.
// Under replace it goes in any case, unless it is the cluster's own.
type merger struct {
	hasManagedFields bool
	// hiddenOwners is true if a field that seems to have no owner may be owned in another API version.
	hiddenOwners bool
	// partial is true if the rest of the object is someone else's.
	partial bool
	// unowned is what [objectMerge.unownedAmongOurs] returns.
	unowned *fieldpath.Set
	// knowsDefaults is true if kinds.DefaultOnReplace is valid for the object's API version.
	knowsDefaults bool

	// path leads to the value that is being merged, and ties collects the mutually exclusive fields.
	path fieldpath.Path
	ties ties
}

// object returns the merged object. That is have itself if nothing changes.
func (w *merger) object(want, have *shape.Node, s scope) *shape.Node {
	merged, _ := w.node(want, have, s)
	if isIdentical(merged, have.Value) {
		return have
	}
	return have.With(merged)
}

// node returns the merged value of one field or list item, and false if that is removed.
func (w *merger) node(want, have *shape.Node, s scope) (value any, stays bool) {
	switch {
	case have == nil:
		return want.Value, true
	case s.pinned.Member:
		return have.Value, true
	case want == nil:
		return w.prune(have, s)
	case jsonval.Equal(want.Value, have.Value):
		return have.Value, true
	}
	wants, wantOpens := want.Open()
	haves, haveOpens := have.Open()
	if !wantOpens || !haveOpens || wants.IsList != haves.IsList {
		return want.Value, true
	}
	return w.branch(want, have, s)
}

// branch merges a map or a list child by child. want may be absent.
func (w *merger) branch(want, have *shape.Node, s scope) (value any, stays bool) {
	wants, _ := want.Open()
	haves, _ := have.Open()
	excluded := w.excludedItems(have.Type, wants, haves, s)
	out := editOf(have)
	for wantChild, haveChild := range interleave(wants, haves) {
		child := either(wantChild, haveChild)
		switch {
		case excluded[child.ID]:
			out.remove(child)
		case wantChild == nil && have.IsKey(haveChild):
			// A list item keeps its key for as long as it exists.
			out.put(child, haveChild, haveChild.Value)
		default:
			w.path = append(w.path, child.Step)
			if v, childStays := w.node(wantChild, haveChild, s.child(child)); childStays {
				out.put(child, haveChild, v)
			} else {
				out.remove(child)
			}
			w.path = w.path[:len(w.path)-1]
		}
	}
	if !haves.IsList {
		if !w.resolveExclusive(want, have, &out, s) {
			return nil, false
		}
		if s.replace && want != nil && w.knowsDefaults {
			restoreDefaults(have, &out)
		}
	}

	merged := out.value()
	// An empty map or list stays for a manifest that has it, and for a manager that owns it as such.
	ownedByOthers := s.others.Member && !s.replace
	return merged, !jsonval.IsZero(merged) || want != nil || ownedByOthers
}

// restoreDefaults puts back the fields that a replace would remove only for the server to fill them
// in again. Then they do not show in the diff, which saves a dry run.
func restoreDefaults(have *shape.Node, out *edit) {
	for _, field := range out.removed {
		value := kinds.DefaultOnReplace(have.Type.Name, field.ID, out.fields())
		if value != nil && jsonval.Equal(value, field.Value) {
			out.put(field, nil, field.Value)
		}
	}
}

// prune decides on a live value that the manifest lacks.
func (w *merger) prune(have *shape.Node, s scope) (value any, stays bool) {
	if !s.replace && !s.before.Any() {
		return have.Value, true
	}
	if _, opens := have.Open(); !opens {
		// A scalar that we dropped stays while another manager owns it, as under server-side apply.
		// A replace removes it regardless.
		ownedByOthers := s.others.Any()
		return have.Value, ownedByOthers && !s.replace
	}
	if w.goesWhole(have, s) {
		return nil, false
	}
	return w.branch(nil, have, s)
}

// goesWhole reports whether a dropped value is removed together with the fields in it that nobody owns.
// A list item or a struct is, because the defaults left in it could be invalid. A map loses only our keys.
func (w *merger) goesWhole(have *shape.Node, s scope) bool {
	isTopLevel := len(w.path) == 1
	switch {
	case w.partial && fields.At(w.unowned, w.path).Below():
		// In someone else's object, this was there before us, or admission has added to it.
		return false
	case have.IsItem():
		isOursAlone := s.before.Member && !s.others.Member
		return s.replace || isOursAlone
	case s.replace, !have.Type.HasFields():
		// A replace goes field by field, because the cluster's own may be among them.
		return false
	case s.others.Any(), s.pinned.Below(), s.kept.Below():
		// Something in it must stay.
		return false
	case isTopLevel && (have.ID == "metadata" || have.ID == "status"):
		// The server writes here without owning what it writes.
		return false
	case w.hiddenOwners:
		return !hasForeignFields(have, s)
	case w.hasManagedFields:
		// They show no other owner, so whatever we did not apply is a default.
		return true
	case w.partial && !s.before.Member:
		// The struct was there before us.
		return false
	default:
		return !isTopLevel && !hasForeignFields(have, s)
	}
}

// hasForeignFields reports whether a value has a field that we did not apply and that is not a default.
// It is for objects whose managedFields cannot tell who owns that field.
func hasForeignFields(have *shape.Node, s scope) bool {
	haves, _ := have.Open()
	for i := range haves.Children {
		child := &haves.Children[i]
		at := s.child(child)
		isDefault := child.Declared && (kinds.HasDefaults(have.Type.Name) || child.Type.Unset(child.Value))
		if !at.before.Any() && !isDefault {
			return true
		}
		if at.before.Any() && !child.IsItem() && hasForeignFields(child, at) {
			return true
		}
	}
	return false
}

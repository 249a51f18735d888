package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// scope is what the sets say of one place in the object.
type scope struct {
	before, others, pinned, kept fields.Cursor
	// replace is true while whatever the manifest lacks is to go.
	replace bool
	// whole is true inside a list that we applied as atomic, before its keys were known.
	whole bool
}

func (s scope) child(child *shape.Node) scope {
	next := scope{
		before: s.before.Child(child.Step), others: s.others.Child(child.Step),
		pinned: s.pinned.Child(child.Step), kept: s.kept.Child(child.Step),
	}
	// The cluster's fields are merged, not replaced.
	next.replace = s.replace && !next.kept.Member
	next.whole = s.whole || child.IsItem() && s.before.Member && !s.before.Below()
	next.before.Member = next.before.Member || next.whole
	return next
}

// merger merges a desired object into a live one. It shares their values and changes neither.
type merger struct {
	// untracked is true where the server keeps no managedFields.
	untracked bool
	// partial is true if the rest of the object is someone else's.
	partial bool
	// asServer foretells server-side apply, which knows nothing of pinned, kept and rival fields.
	asServer bool

	path fieldpath.Path
	// ties are the groups of fields that changed together.
	ties [][]fieldpath.Path
	// emptied is a map or list that lost its last child and stays. Server-side apply makes it null.
	emptied fieldpath.Path
}

func (m *merger) object(want, have *shape.Node, s scope) *shape.Node {
	merged, _ := m.node(want, have, s)
	fields, _ := merged.(map[string]any)
	return shape.Root(have.Type, fields)
}

// node returns what a place becomes, and false if it goes.
func (m *merger) node(want, have *shape.Node, s scope) (any, bool) {
	switch {
	case have == nil:
		return want.Value, true
	case s.pinned.Member && !m.asServer:
		return have.Value, true
	case want == nil:
		return m.prune(have, s)
	case jsonval.Equal(want.Value, have.Value):
		return have.Value, true
	}
	wants, wantOpens := want.Open()
	haves, haveOpens := have.Open()
	if m.asServer && want.Value == nil && haveOpens {
		// To an apply, null over a map or list says nothing of what others hold in it.
		return m.branch(want, have, shape.Branch{IsList: haves.IsList}, haves, s)
	}
	if !wantOpens || !haveOpens || wants.IsList != haves.IsList {
		return want.Value, true
	}
	return m.branch(want, have, wants, haves, s)
}

func (m *merger) branch(want, have *shape.Node, wants, haves shape.Branch, s scope) (any, bool) {
	out, rivals := haves.Builder(), m.rivalItems(have.Type, wants, haves, s)
	for w, h := range interleave(wants, haves) {
		child := either(w, h)
		if rivals[child.ID] {
			continue
		}
		if w == nil && have.IsKey(h) {
			out.Add(h, h.Value)
			continue
		}
		m.path = append(m.path, child.Step)
		if v, stays := m.node(w, h, s.child(child)); stays {
			out.Add(child, v)
		}
		m.path = m.path[:len(m.path)-1]
	}
	merged := out.Value()
	if fields, isMap := merged.(map[string]any); isMap && !m.asServer && !m.settleRivals(want, have, fields, s) {
		return nil, false
	}
	if !jsonval.IsZero(merged) || len(haves.Children) == 0 && want != nil || len(m.path) == 0 {
		return merged, true
	}
	// The server keeps a field for any manager that held something inside it.
	stays := want != nil || s.others.Member && !s.replace || m.asServer && s.others.Any()
	if stays && m.emptied == nil && len(haves.Children) > 0 && !have.Type.Unset(merged) {
		m.emptied = m.path.Copy()
	}
	return merged, stays
}

// prune decides on a live value that the manifest lacks.
func (m *merger) prune(have *shape.Node, s scope) (any, bool) {
	if !s.replace && !s.before.Any() {
		return have.Value, true
	}
	haves, opens := have.Open()
	switch {
	case !opens:
		return have.Value, !s.replace && s.others.Any()
	case m.goesWhole(have, haves, s):
		return nil, false
	default:
		return m.branch(nil, have, shape.Branch{}, haves, s)
	}
}

// goesWhole reports whether a dropped value takes along what nobody holds inside it. A struct
// does, since the defaults left in it could be invalid. A map loses only our keys.
func (m *merger) goesWhole(have *shape.Node, haves shape.Branch, s scope) bool {
	sheltered := s.pinned.Below() || s.kept.Below()
	switch {
	case have.IsItem() || m.asServer && !have.Declared:
		return s.replace || s.before.Member && !s.others.Member
	case s.replace || s.others.Any() || len(m.path) == 1 && have.ID == "metadata":
		return false
	case m.asServer:
		return have.Type.IsStruct() || sheltered
	case len(m.path) == 1 && have.ID == "status":
		return false
	case m.untracked && m.partial && !s.before.Member:
		// The struct was there before us.
		return false
	case m.untracked && (len(m.path) == 1 || hasForeignFields(have, haves, s)):
		return false
	default:
		return have.Type.IsStruct() && !sheltered
	}
}

// hasForeignFields looks, where there are no managedFields to ask, for a field that we did not
// apply and that is no default.
func hasForeignFields(have *shape.Node, haves shape.Branch, s scope) bool {
	for i := range haves.Children {
		child := &haves.Children[i]
		at := s.child(child)
		isDefault := child.Declared && (kinds.HasDefaults(have.Type.Name) || child.Type.Unset(child.Value))
		if !at.before.Any() && !isDefault {
			return true
		}
		if below, opens := child.Open(); opens && at.before.Any() && !child.IsItem() && hasForeignFields(child, below, at) {
			return true
		}
	}
	return false
}

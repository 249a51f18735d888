package engine

import (
	"cmp"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// merging is one struct as desired, as live, and as merged so far.
type merging struct {
	want, have, out map[string]any
	pinned, others  fields.Cursor
}

func (g merging) names(field string) bool { return g.want[field] != nil }

func (g merging) drop(field string) {
	if !g.names(field) && !g.pinned.Field(field).Any() {
		delete(g.out, field)
	}
}

func (g merging) appearsOrGoes(field string) bool {
	return (g.have[field] == nil) != (g.out[field] == nil)
}

// settleRivals removes from a merged struct the fields that the manifest's exclude. It is false
// if the struct cannot stay.
func (m *merger) settleRivals(want, have *shape.Node, out map[string]any, s scope) bool {
	rules := kinds.RulesOf(have.Type.Name)
	g := merging{have: have.Value.(map[string]any), out: out, pinned: s.pinned, others: s.others}
	if want != nil {
		g.want = want.Value.(map[string]any)
	}
	switch {
	case rules.Union != nil:
		return m.settleUnion(*rules.Union, have.Type, g)
	case rules.Switch != nil:
		m.settleSwitch(*rules.Switch, g)
	case rules.Alias != nil:
		m.settleAlias(*rules.Alias, g)
	}
	return true
}

func (m *merger) settleUnion(union kinds.Union, t *shape.Type, g merging) bool {
	members := union.Members
	if members == nil {
		members = slices.DeleteFunc(slices.Collect(maps.Keys(t.Fields)), func(name string) bool { return name == "name" })
	}
	if slices.ContainsFunc(members, g.names) {
		for _, member := range members {
			g.drop(member)
		}
	}
	if !slices.ContainsFunc(members, g.appearsOrGoes) {
		return true
	}
	isSet := func(member string) bool { return g.out[member] != nil }
	if union.Required && g.want == nil && !g.pinned.Below() && !slices.ContainsFunc(members, isSet) {
		m.ties = append(m.ties, []fieldpath.Path{m.path.Copy()})
		return false
	}
	m.tie(members...)
	return true
}

func (m *merger) settleSwitch(sw kinds.Switch, g merging) {
	value := func(fields map[string]any) string { return cmp.Or(jsonval.String(fields, sw.Field), sw.Default) }
	if value(g.out) != sw.Allows && sw.Default == sw.Allows && slices.ContainsFunc(sw.Members, g.names) {
		g.drop(sw.Field)
	}
	if value(g.out) == value(g.have) {
		return
	}
	if value(g.out) != sw.Allows {
		for _, member := range sw.Members {
			g.drop(member)
		}
	}
	m.tie(append([]string{sw.Field}, sw.Members...)...)
}

// settleAlias removes whichever name would bring the old value back. Where both are set, the
// server believes the field.
func (m *merger) settleAlias(alias kinds.Alias, g merging) {
	value := func(fields map[string]any, name string) string { return jsonval.String(fields, name) }
	switch {
	case g.names(alias.Deprecated):
		if value(g.out, alias.Field) != value(g.out, alias.Deprecated) {
			g.drop(alias.Field)
		}
	case value(g.out, alias.Field) == "":
		if value(g.have, alias.Field) != "" {
			g.drop(alias.Deprecated)
		}
	case g.appearsOrGoes(alias.Deprecated) && !g.others.Field(alias.Field).Any():
		g.drop(alias.Field)
	}
	if value(g.out, alias.Field) != value(g.have, alias.Field) {
		m.tie(alias.Field, alias.Deprecated)
	}
}

// rivalItems finds, by ID, the live items that cannot stand beside the manifest's, such as a port
// that someone renumbered.
func (m *merger) rivalItems(list *shape.Type, wants, haves shape.Branch, s scope) map[string]bool {
	unique := kinds.RulesOf(list.Item().Name).Unique
	if unique == nil || !haves.IsList || m.asServer || len(wants.Children) == 0 {
		return nil
	}
	nameOf := func(item *shape.Node) string {
		fields, _ := item.Value.(map[string]any)
		return jsonval.String(fields, unique.Field)
	}
	byName := map[string]*shape.Node{}
	for i := range wants.Children {
		if want := &wants.Children[i]; nameOf(want) != "" || unique.OrAlone && haves.Child(want.ID) == nil {
			byName[nameOf(want)] = want
		}
	}
	rivals := map[string]bool{}
	for i := range haves.Children {
		have := &haves.Children[i]
		ours := either(byName[nameOf(have)], byName[""])
		if ours == nil && unique.OrAlone && nameOf(have) == "" {
			ours = &wants.Children[0]
		}
		if ours != nil && wants.Child(have.Key()) == nil && !s.pinned.Child(have.Step).Member {
			rivals[have.ID] = true
			m.ties = append(m.ties, []fieldpath.Path{append(m.path.Copy(), have.Step), append(m.path.Copy(), ours.Step)})
		}
	}
	return rivals
}

func (m *merger) tie(names ...string) {
	group := make([]fieldpath.Path, len(names))
	for i := range names {
		group[i] = append(m.path.Copy(), fieldpath.PathElement{FieldName: &names[i]})
	}
	m.ties = append(m.ties, group)
}

// tiedTo returns the fields that must stay as they are if those at the paths do.
func (m *merger) tiedTo(paths []fieldpath.Path) []fieldpath.Path {
	staying := fields.FromPaths(paths)
	var tied []fieldpath.Path
	for _, group := range m.ties {
		if slices.ContainsFunc(group, func(member fieldpath.Path) bool { return fields.At(staying, member).Any() }) {
			tied = append(tied, group...)
		}
	}
	return tied
}

package engine

import (
	"cmp"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file is about mutually exclusive fields, such as a probe's handlers. When the manifest names
// one, the others go whoever owns them, because the server would refuse the object otherwise.
//
// That holds only for an object that is ours. In someone else's, nothing goes but what we alone own,
// which is pruned in any case. If another's field is in the way, the server's refusal is the answer.

// ties are groups of fields that change together or not at all.
type ties [][]fieldpath.Path

// tiedTo returns the fields that must stay as they are if those at the paths do.
func (t ties) tiedTo(paths []fieldpath.Path) (tied []fieldpath.Path) {
	staying := fields.FromPaths(paths)
	for _, group := range t {
		if slices.ContainsFunc(group, func(member fieldpath.Path) bool { return fields.At(staying, member).Any() }) {
			tied = append(tied, group...)
		}
	}
	return tied
}

// tie makes a group of fields of the struct that is being merged.
func (w *merger) tie(names ...string) {
	group := make([]fieldpath.Path, len(names))
	for i, name := range names {
		group[i] = slices.Concat(w.path, fieldPath(name))
	}
	w.ties = append(w.ties, group)
}

// structMerge is one struct as desired, as live, and as merged so far.
type structMerge struct {
	want, have     map[string]any
	out            *edit
	pinned, others fields.Cursor
}

func (s structMerge) isDesired(field string) bool { return s.want[field] != nil }
func (s structMerge) isSet(field string) bool     { return s.out.fields()[field] != nil }

func (s structMerge) appearsOrGoes(field string) bool {
	return (s.have[field] != nil) != s.isSet(field)
}

// exclude removes the fields, but for those that are desired or pinned.
func (s structMerge) exclude(names ...string) {
	for _, name := range names {
		if s.isSet(name) && !s.isDesired(name) && !s.pinned.Field(name).Any() {
			s.out.removeField(name)
		}
	}
}

// settleExclusive removes from a merged struct the fields that the manifest's exclude. It is false
// if the struct cannot stay.
func (w *merger) settleExclusive(want, have *shape.Node, out *edit, at scope) bool {
	rules := kinds.RulesOf(have.Type.Name)
	s := structMerge{want: fieldsOf(want), have: fieldsOf(have), out: out, pinned: at.pinned, others: at.others}
	switch {
	case rules.Union != nil:
		return w.settleUnion(*rules.Union, have.Type, s)
	case rules.Switch != nil:
		w.settleSwitch(*rules.Switch, s)
	case rules.Alias != nil:
		w.settleAlias(*rules.Alias, s)
	}
	return true
}

func (w *merger) settleUnion(union kinds.Union, t *shape.Type, s structMerge) bool {
	members := union.Members
	if members == nil {
		for name := range t.Fields {
			if name != "name" {
				members = append(members, name)
			}
		}
	}
	if slices.ContainsFunc(members, s.isDesired) && !w.partial {
		s.exclude(members...)
	}
	if !slices.ContainsFunc(members, s.appearsOrGoes) {
		return true
	}
	isDropped := s.want == nil && !s.pinned.Below()
	if union.Required && isDropped && !slices.ContainsFunc(members, s.isSet) && !w.partial {
		// What others own in a probe is invalid without the handler that we dropped.
		w.ties = append(w.ties, []fieldpath.Path{w.path.Copy()})
		return false
	}
	w.tie(members...)
	return true
}

func (w *merger) settleSwitch(rule kinds.Switch, s structMerge) {
	setting := func(values map[string]any) string { return cmp.Or(jsonval.String(values, rule.Field), rule.Default) }
	// A manifest that names rollingUpdate and no type means the default type.
	impliesDefault := rule.Default == rule.Allows && slices.ContainsFunc(rule.Members, s.isDesired)
	if impliesDefault && setting(s.out.fields()) != rule.Allows && !w.partial {
		s.exclude(rule.Field)
	}
	merged := setting(s.out.fields())
	if merged == setting(s.have) {
		return
	}
	if merged != rule.Allows && !w.partial {
		s.exclude(rule.Members...)
	}
	w.tie(append([]string{rule.Field}, rule.Members...)...)
}

// settleAlias removes whichever name would bring the old value back. Where both are set, the
// server believes the field. The two names are one value, so this holds in someone else's object too.
func (w *merger) settleAlias(alias kinds.Alias, s structMerge) {
	merged := func(name string) string { return jsonval.String(s.out.fields(), name) }
	live := jsonval.String(s.have, alias.Field)
	switch {
	case s.isDesired(alias.Deprecated):
		if merged(alias.Field) != merged(alias.Deprecated) {
			s.exclude(alias.Field)
		}
	case merged(alias.Field) == "":
		if live != "" {
			s.exclude(alias.Deprecated)
		}
	case s.appearsOrGoes(alias.Deprecated) && !s.others.Field(alias.Field).Any():
		s.exclude(alias.Field)
	}
	if merged(alias.Field) != live {
		w.tie(alias.Field, alias.Deprecated)
	}
}

// excludedItems finds, by ID, the live items that cannot stand beside the manifest's, such as a port
// that someone renumbered.
func (w *merger) excludedItems(list *shape.Type, wants, haves shape.Branch, s scope) map[string]bool {
	if !haves.IsList || len(wants.Children) == 0 || w.partial {
		return nil
	}
	unique := kinds.RulesOf(list.Item().Name).Unique
	if unique == nil {
		return nil
	}
	nameOf := func(item *shape.Node) string { return jsonval.String(fieldsOf(item), unique.Field) }
	byName := map[string]*shape.Node{}
	for i := range wants.Children {
		want := &wants.Children[i]
		// A new item without a name excludes every other.
		mustBeAlone := unique.OrAlone && haves.Child(want.ID) == nil
		if nameOf(want) != "" || mustBeAlone {
			byName[nameOf(want)] = want
		}
	}
	excluded := map[string]bool{}
	for i := range haves.Children {
		have := &haves.Children[i]
		ours := either(byName[nameOf(have)], byName[""])
		if ours == nil && unique.OrAlone && nameOf(have) == "" {
			ours = &wants.Children[0]
		}
		if ours != nil && wants.Child(have.Key()) == nil && !s.pinned.Child(have.Step).Member {
			excluded[have.ID] = true
			w.ties = append(w.ties, []fieldpath.Path{childPath(w.path, have.Step), childPath(w.path, ours.Step)})
		}
	}
	return excluded
}

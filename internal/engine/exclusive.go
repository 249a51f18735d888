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
// That applies only to an object that is ours. In someone else's, we remove only what we alone own,
// which is pruned in any case. If another manager's field is in the way, the server refuses the write.

// ties are groups of fields that change together or not at all. If we yield a probe's httpGet to
// another manager, our tcpSocket cannot be applied either.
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

// tie records that these fields of the current struct change together.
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

func (s structMerge) isAddedOrRemoved(field string) bool {
	return (s.have[field] != nil) != s.isSet(field)
}

// exclude removes the named fields, except those that are desired or pinned.
func (s structMerge) exclude(names ...string) {
	for _, name := range names {
		if s.isSet(name) && !s.isDesired(name) && !s.pinned.Field(name).Any() {
			s.out.removeField(name)
		}
	}
}

// resolveExclusive removes from a merged struct the fields that cannot be set together with the
// desired ones. It reports whether the struct itself can stay.
func (w *merger) resolveExclusive(want, have *shape.Node, out *edit, at scope) (stays bool) {
	rules := kinds.RulesOf(have.Type.Name)
	s := structMerge{want: fieldsOf(want), have: fieldsOf(have), out: out, pinned: at.pinned, others: at.others}
	switch {
	case rules.Union != nil:
		return w.resolveUnion(*rules.Union, have.Type, s)
	case rules.Switch != nil:
		w.resolveSwitch(*rules.Switch, s)
	case rules.Alias != nil:
		w.resolveAlias(*rules.Alias, s)
	}
	return true
}

// resolveUnion handles fields of which at most one may be set, such as a volume's sources.
func (w *merger) resolveUnion(union kinds.Union, t *shape.Type, s structMerge) (stays bool) {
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
	if !slices.ContainsFunc(members, s.isAddedOrRemoved) {
		return true
	}
	isDropped := s.want == nil && !s.pinned.Below()
	lacksRequiredMember := union.Required && !slices.ContainsFunc(members, s.isSet)
	if isDropped && lacksRequiredMember && !w.partial {
		// What others own in a probe is invalid without the handler that we dropped.
		w.ties = append(w.ties, []fieldpath.Path{w.path.Copy()})
		return false
	}
	w.tie(members...)
	return true
}

// resolveSwitch handles fields that only one value of another field allows, such as a strategy's
// rollingUpdate.
func (w *merger) resolveSwitch(rule kinds.Switch, s structMerge) {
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

// resolveAlias handles a field with a deprecated second name, such as serviceAccountName. The server
// copies each to the other, and prefers the current name if both are set. So this removes whichever name
// would bring the old value back. The two names are one value, so it does that in someone else's object too.
func (w *merger) resolveAlias(alias kinds.Alias, s structMerge) {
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
	case s.isAddedOrRemoved(alias.Deprecated) && !s.others.Field(alias.Field).Any():
		s.exclude(alias.Field)
	}
	if merged(alias.Field) != live {
		w.tie(alias.Field, alias.Deprecated)
	}
}

// excludedItems returns the IDs of the live items that cannot be in one list with the desired items,
// such as a port that has the name of ours and another number.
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
		if ours == nil {
			continue
		}
		isDesired, isPinned := wants.Child(have.Key()) != nil, s.pinned.Child(have.Step).Member
		if !isDesired && !isPinned {
			excluded[have.ID] = true
			w.ties = append(w.ties, []fieldpath.Path{childPath(w.path, have.Step), childPath(w.path, ours.Step)})
		}
	}
	return excluded
}

package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// Of a keyed list or a set, only the items are fields. So no Apply entry shows that we applied `[]`, and
// once the manifest drops it, the empty list would stay in place of its default.
// See doList in https://github.com/kubernetes-sigs/structured-merge-diff/blob/v6.3.0/typed/tofieldset.go

// noItem stands in the record for the items of an empty list. No item of a keyed list has an index as
// its step. The list's own path would not do, because that claims every item, as for an atomic list.
var noItem = fieldpath.PathElement{Index: new(int)}

// withEmptyLists adds to the fields of a content the empty lists in it that the server stores.
func (m *objectMerge) withEmptyLists(set *fieldpath.Set, content *shape.Node) *fieldpath.Set {
	if m.in.Part == StatusOnly || !jsonval.Contains(content.Value, isEmptyList) {
		return set
	}
	var lists []fieldpath.Path
	walk(content, nil, func(path fieldpath.Path, n *shape.Node) bool {
		if _, isKeyed := n.Open(); isKeyed && isEmptyList(n.Value) && !n.Type.Unset(n.Value) && !n.Type.Guessed {
			lists = append(lists, childPath(path, noItem))
		}
		return true
	})
	m.sendsEmptyList = len(lists) > 0
	return fields.Join(set, fields.FromPaths(lists))
}

// countEmptyListsAsApplied counts as applied the empty lists that our merges wrote. A record from an
// earlier release does not name them, but our Update entry does.
func (m *objectMerge) countEmptyListsAsApplied() {
	if m.owners.record == nil || !jsonval.Contains(m.live.Value, isEmptyList) {
		return
	}
	written := fields.Union(m.owners.entries, m.owners.isOurUpdate)
	var lists []fieldpath.Path
	walk(m.live, nil, func(path fieldpath.Path, n *shape.Node) bool {
		at := fields.At(written, path)
		if _, isKeyed := n.Open(); isKeyed && at.Member && isEmptyList(n.Value) && m.desired.At(path) == nil {
			lists = append(lists, path)
		}
		return at.Below()
	})
	m.owners.before = fields.Join(m.owners.before, fields.FromPaths(lists))
}

package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// What the manifest asks for happens, or a warning says why not. No warning quotes a value.

// warnOfDroppedThatStay names the fields that we dropped, and that stay for another manager.
func (m *objectMerge) warnOfDroppedThatStay() (warnings []string) {
	dropped := m.dropped
	if m.in.Part != StatusOnly {
		// The caller asked for a pinned field to stay. In a status, we pin what other managers own.
		dropped = fields.Outside(dropped, m.pinned)
	}
	if m.in.Part == NoFields {
		// A release is meant to leave what others own. But a finalizer that stays blocks the deletion.
		dropped = fields.Within(dropped, finalizersRoot)
	}
	if dropped.Empty() {
		return nil
	}
	byManager := map[string][]fieldpath.Path{}
	walk(m.target, nil, func(path fieldpath.Path, n *shape.Node) bool {
		at := fields.At(dropped, path)
		// In someone else's object, an item is theirs and only some of its fields were ours.
		_, opens := n.Open()
		isReportedByField := opens && (!n.IsItem() || m.in.isPartial())
		if isReportedByField || !at.Member || isKeyOfItem(path) {
			return at.Below()
		}
		for _, manager := range m.owners.othersAt(path) {
			byManager[manager] = append(byManager[manager], path)
		}
		return false
	})
	for _, manager := range slices.Sorted(maps.Keys(byManager)) {
		wayOut := fmt.Sprintf("if that manager is no longer in use, take over its fields with WithAdopt(%q)", manager)
		if m.in.isPartial() {
			// Adopting the object's owner would prune all the rest of the object.
			wayOut = "if it must go, remove it by hand"
		}
		warnings = append(warnings, fmt.Sprintf("%s: no longer desired, but not removed, because the manager %q owns it too; %s",
			listPaths(byManager[manager]), manager, wayOut))
	}
	return warnings
}

// isKeyOfItem reports whether a path ends at a key of a list item, as env[name="A"].name does.
func isKeyOfItem(path fieldpath.Path) bool {
	if len(path) < 2 || path[len(path)-1].FieldName == nil {
		return false
	}
	item := shape.Node{Step: path[len(path)-2]}
	return item.IsKey(&shape.Node{ID: *path[len(path)-1].FieldName})
}

// warnOfDiscarded names the changes that we asked for, and that are not among those made.
func (m *objectMerge) warnOfDiscarded(made []change) []string {
	madePaths := changedPaths(made)
	var discarded []fieldpath.Path
	for _, c := range m.changes {
		if !fields.Touches(madePaths, c.path) && m.shouldShowInReply(c) {
			discarded = append(discarded, c.path)
		}
	}
	if len(discarded) == 0 {
		return nil
	}
	return []string{listPaths(discarded) + ": the server accepts the write but leaves this as it is; " +
		"either an update cannot change it, or admission rewrites it"}
}

// shouldShowInReply is false for a change that may be missing from the reply for a harmless reason: a
// default, or the server's own spelling of the value.
func (m *objectMerge) shouldShowInReply(c change) bool {
	switch {
	case c.from == nil:
		return !jsonval.IsZero(c.to.Value) && !c.to.Type.Unset(c.to.Value)
	case c.to != nil:
		return m.isCertain(c)
	case !fields.At(m.owners.before, c.path).Any(), fields.Touches(m.versions.found, c.path):
		return false
	default:
		// A struct's field may come back as a default, which is how dropping it should end.
		mayHaveDefault := c.from.Declared || c.from.Type.Guessed
		return !mayHaveDefault || m.isRetained(c.path)
	}
}

// listPaths quotes the first few paths, and counts the rest.
func listPaths(paths []fieldpath.Path) string {
	const most = 10
	var quoted []string
	for _, path := range paths[:min(len(paths), most)] {
		quoted = append(quoted, "`"+objpath.Of(path).String()+"`")
	}
	// The members of a set all have their list's path.
	text := strings.Join(slices.Compact(quoted), ", ")
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return text
}

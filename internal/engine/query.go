package engine

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// Owns returns a test of whether the manager applied a path of the live object and still owns it.
func Owns(t *shape.Type, live map[string]any, manager string) (func(objpath.Path) bool, error) {
	entries, err := fields.Entries(live)
	if err != nil {
		return nil, err
	}
	owners, err := readOwners(Input{Type: t, Live: live, Manager: manager}, entries, nil)
	if err != nil {
		return nil, err
	}
	root := shape.Root(t, live)
	return func(path objpath.Path) bool {
		return slices.ContainsFunc(pick(path, root, root), func(p place) bool { return owners.owns(p.path) })
	}, nil
}

// Managers lists the managers that own a path of the live object, or a field inside it.
func Managers(t *shape.Type, live map[string]any, path objpath.Path) ([]string, error) {
	entries, err := fields.Entries(live)
	root := shape.Root(t, live)
	places := pick(path, root, root)
	var names []string
	for _, e := range entries {
		if slices.ContainsFunc(places, func(p place) bool { return fields.At(e.Set, p.path).Any() }) {
			names = append(names, e.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Diff lists the differences between two versions of an object, with the managers of the first.
func Diff(t *shape.Type, kind schema.GroupKind, from, to map[string]any) ([]Change, error) {
	entries, err := fields.Entries(from)
	if err != nil {
		return nil, err
	}
	everyone := &owners{entries: entries, others: fields.OwnedByAny(entries)}
	for _, e := range entries {
		everyone.otherEntries = append(everyone.otherEntries, ownedFields{e.Manager, e.Set})
	}
	return report(kind, everyone, diff(content(t, from, ""), content(t, to, ""))), nil
}

package engine

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// This file compares the live object with copies: replies to dry-run creates of its successor.

// SetByAdmission finds the fields in which a copy differs from the live object because of admission.
// The manifest lacks those that were added, and has another value in those that were rewritten.
func (p *Plan) SetByAdmission(admitted map[string]any) (added, rewritten []objpath.Path, err error) {
	in, manifest := p.merge.in, p.Successor()
	differences, err := Diff(in.Type, in.Kind, in.Live, admitted)
	for _, difference := range differences {
		path, err := objpath.Parse(difference.Path)
		if err != nil || difference.From == nil || difference.To == nil {
			continue
		}
		switch desired := path.Get(manifest); {
		case len(desired) == 0 && difference.Manager == "" && p.HasManagedFields:
			// No manager owns what admission adds.
			// See createHandler in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/create.go
			added = append(added, path)
		case len(desired) > 0 && !jsonval.Equal(desired, path.Get(admitted)):
			rewritten = append(rewritten, path)
		}
	}
	return added, rewritten, err
}

// WithLiveValues returns a copy of obj that has the live values at some paths, which both objects have.
func (p *Plan) WithLiveValues(obj map[string]any, paths []objpath.Path) map[string]any {
	obj = jsonval.Copy(obj)
	for _, path := range paths {
		if values := path.Get(p.merge.in.Live); len(values) == 1 {
			_ = path.Set(obj, values[0])
		}
	}
	return obj
}

// AdmittedIn is [Plan.AlreadyAdmitted] for several copies. A value that differs between them is
// unsteady, and the live one is as good as any.
func (p *Plan) AdmittedIn(copies []any) (admitted []fieldpath.Path, unsteady []string) {
	admitted = p.AlreadyAdmitted(liveWhereUnsteady(copies, p.merge.in.Live).(map[string]any))
	steady := fields.FromPaths(p.AlreadyAdmitted(copies[0].(map[string]any)))
	for _, path := range admitted {
		if !steady.Has(path) {
			unsteady = append(unsteady, objpath.Of(path).String())
		}
	}
	return admitted, unsteady
}

// liveWhereUnsteady returns the first copy, with the live value wherever another copy differs.
func liveWhereUnsteady(copies []any, live any) any {
	differs := func(other any) bool { return !jsonval.Equal(copies[0], other) }
	if live == nil || !slices.ContainsFunc(copies[1:], differs) {
		return copies[0]
	}
	// descend goes on with one child, which find picks from each version of the value.
	descend := func(find func(parent any) any) any {
		children := make([]any, len(copies))
		for i, parent := range copies {
			children[i] = find(parent)
		}
		return liveWhereUnsteady(children, find(live))
	}
	switch first := copies[0].(type) {
	case map[string]any:
		merged, hasUnsteadyKey := map[string]any{}, false
		for key := range first {
			child := func(parent any) any {
				children, _ := parent.(map[string]any)
				return children[key]
			}
			if first[key] != nil && slices.ContainsFunc(copies, func(other any) bool { return child(other) == nil }) {
				hasUnsteadyKey = true
			} else {
				merged[key] = descend(child)
			}
		}
		if liveChildren, _ := live.(map[string]any); hasUnsteadyKey {
			// Any live key that the copies lack may be what admission chose that time.
			withLive := jsonval.Without(liveChildren)
			maps.Copy(withLive, merged)
			return withLive
		}
		return merged
	case []any:
		merged := make([]any, len(first))
		for i, item := range first {
			merged[i] = descend(func(parent any) any {
				items, _ := parent.([]any)
				return counterpart(items, item, i)
			})
		}
		return merged
	default:
		return live
	}
}

// counterpart finds an item in another version of its list: by its name, or else by its position.
func counterpart(items []any, item any, position int) any {
	nameOf := func(item any) string {
		children, _ := item.(map[string]any)
		return jsonval.String(children, "name")
	}
	hasItsName := func(other any) bool { return nameOf(other) == nameOf(item) }
	// Names may repeat, so the item at the same position comes first.
	if position < len(items) && hasItsName(items[position]) {
		return items[position]
	}
	if i := slices.IndexFunc(items, hasItsName); i >= 0 && nameOf(item) != "" {
		return items[i]
	}
	if position < len(items) {
		return items[position]
	}
	return nil
}

package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// Release narrows a merge's target to the live object without some items of one list in its
// metadata, and reports whether any goes. drop is told whether the merge would prune the item.
func (o *Outcome) Release(list string, drop func(item any, pruned bool) bool) bool {
	live := o.live.Value.(map[string]any)
	items, _ := jsonval.Get(live, "metadata", list).([]any)
	merged, _ := jsonval.Get(o.target.Value.(map[string]any), "metadata", list).([]any)
	rest := slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		return drop(item, !slices.ContainsFunc(merged, func(stays any) bool { return jsonval.Equal(stays, item) }))
	})
	o.target = o.content(jsonval.With(live, rest, "metadata", list))
	o.changes, o.applied = diff(o.live, o.target), o.owners.record
	for _, c := range o.changes {
		if o.applied != nil {
			o.applied = o.applied.RecursiveDifference(fieldpath.NewSet(c.path))
		}
	}
	return len(o.changes) > 0
}

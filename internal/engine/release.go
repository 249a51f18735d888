package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// Release plans the removal of some items from one list in the live object's metadata, and of
// nothing else. drop is told whether merging in.Desired would prune the item. The verdict is Same
// if no item goes.
func Release(in Input, list string, drop func(item any, pruned bool) bool) (*Plan, error) {
	in.Strategy, in.Marker = Merge, Marker{}
	o, err := mergeObject(in)
	if err != nil {
		return nil, err
	}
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
	o.Verdict = Same
	if len(o.changes) > 0 {
		o.Verdict = Different
	}
	return o.plan()
}

package engine

import (
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// An atomic list has no keys. This file finds the live item from which a desired one keeps its ignored parts.

// pairItems goes by name. An item without one stays with the live item that it equals, and an edited one with
// that which follows its predecessor's. By order alone, dropping an item would hand its kept value to the next.
func (p atomicPart) pairItems(want, have []any) map[int]int {
	step := p.steps[0]
	isNamed := func(item any) bool {
		values, _ := item.(map[string]any)
		return values["name"] != nil
	}
	keepsWholeItems := !slices.ContainsFunc(p.steps, func(s objpath.Step) bool { return s.Kind == objpath.Field })
	if step.Kind == objpath.Index || keepsWholeItems || slices.ContainsFunc(slices.Concat(want, have), isNamed) {
		return pairItems(step, want, have, "name")
	}
	selected := func(items []any) (indexes []int) {
		for i, item := range items {
			if step.Matches(i, item) {
				indexes = append(indexes, i)
			}
		}
		return indexes
	}
	wanted, live := selected(want), selected(have)
	pairs, isTaken := map[int]int{}, make([]bool, len(have))
	pairIf := func(i, j int, fits bool) {
		if _, isPaired := pairs[i]; fits && !isPaired && !isTaken[j] {
			pairs[i], isTaken[j] = j, true
		}
	}
	for n := range min(len(wanted), len(live)) {
		pairIf(wanted[n], live[n], p.isUnchanged(want[wanted[n]], have[live[n]]))
	}
	for _, i := range wanted {
		if _, isPaired := pairs[i]; !isPaired {
			for _, j := range live {
				pairIf(i, j, !isTaken[j] && p.isUnchanged(want[i], have[j]))
			}
		}
	}
	next := 0
	for _, i := range wanted {
		if next < len(live) {
			pairIf(i, live[next], true)
		}
		if j, isPaired := pairs[i]; isPaired {
			next, _ = slices.BinarySearch(live, j+1)
		}
	}
	return pairs
}

// isUnchanged reports whether a live value has all that is desired, apart from the kept fields.
func (p atomicPart) isUnchanged(want, have any) bool {
	switch want := want.(type) {
	case map[string]any:
		live, _ := have.(map[string]any)
		for name, value := range want {
			if !slices.Contains(p.keptNames, name) && !p.isUnchanged(value, live[name]) {
				return false
			}
		}
		return true
	case []any:
		live, _ := have.([]any)
		return slices.EqualFunc(want, live, p.isUnchanged)
	default:
		return jsonval.Equal(want, have)
	}
}

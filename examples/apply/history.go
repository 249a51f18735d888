package main

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/reconcile"
)

// history sums up several calls on a set, so that each object gets one line: what the run did to it,
// and the state that it was last seen in.
type history struct {
	members []reconcile.MemberResult
	// index has the place of each former member in members.
	index map[identity]int
}

func (h *history) add(result reconcile.SetResult) {
	// Members come in the same order each time, but the namespace of one may show only once its kind is served.
	if h.index == nil {
		h.members, h.index = make([]reconcile.MemberResult, len(result.Members)), map[identity]int{}
	}
	for i, member := range result.Members {
		h.members[i] = combine(h.members[i], member)
	}
	for _, former := range result.Removed {
		key := identity{schema.FromAPIVersionAndKind(former.Ref.APIVersion, former.Ref.Kind).GroupKind(), former.Ref.Namespace, former.Ref.Name}
		if i, isKnown := h.index[key]; isKnown {
			h.members[i] = combine(h.members[i], former)
			continue
		}
		h.index[key] = len(h.members)
		h.members = append(h.members, former)
	}
}

// combine has the later call's state, the warnings of both, and the write that says most.
func combine(earlier, later reconcile.MemberResult) reconcile.MemberResult {
	warnings := slices.Clone(earlier.Warnings)
	for _, warning := range later.Warnings {
		if !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	// An object that was created and then updated still counts as created.
	laterSaysLess := !isWrite(later.Action) || later.Action == reconcile.Updated
	switch {
	case earlier.Action == reconcile.Deleted && later.Action == reconcile.Created:
		later.Action, later.Changes = reconcile.Recreated, earlier.Changes
	case isWrite(earlier.Action) && laterSaysLess:
		later.Result = earlier.Result
	}
	later.Warnings = warnings
	return later
}

func isWrite(action reconcile.Action) bool {
	return action != "" && action != reconcile.Unchanged && action != reconcile.Skipped
}

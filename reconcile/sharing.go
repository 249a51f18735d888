package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/internal/engine"
)

// warnOfSharing says where sharing the object goes otherwise than the caller may think.
func (a *attempt) warnOfSharing(outcome *engine.Plan) {
	if a.ownerUID != "" && controllerOf(a.live.object) == nil {
		a.warn("the object existed with no controller; it becomes the owner's, and will be deleted with it")
	}
	if !outcome.Tracked && !a.live.cached {
		if a.fails != nil || a.yields != nil {
			a.warn(`the object has no managedFields, so the conflict policy sees only fields outside our record, as held by "unknown"`)
		}
		if len(a.adopt) > 0 {
			a.warn("the object has no managedFields, so only the records of the managers to adopt tell their fields")
		}
	}
	byManager := map[string][]string{}
	for _, c := range outcome.Yielded {
		byManager[c.Manager] = append(byManager[c.Manager], "`"+c.Path+"`")
	}
	for _, manager := range slices.Sorted(maps.Keys(byManager)) {
		a.warn(fmt.Sprintf("yielded %s to %q", brief(byManager[manager]), manager))
	}
}

// conflicts judges by a dry run's reply, or with nil by the target.
func (u *update) conflicts(reply map[string]any) error {
	if reply == nil {
		return conflictError(u.outcome.Conflicts)
	}
	return conflictError(u.outcome.Review(reply).Conflicts)
}

func conflictError(found []engine.Conflict) error {
	if len(found) == 0 {
		return nil
	}
	conflicts := make([]Conflict, len(found))
	for i, c := range found {
		conflicts[i] = Conflict{Path: c.Path, Manager: c.Manager}
	}
	slices.SortStableFunc(conflicts, func(a, b Conflict) int { return strings.Compare(a.Path, b.Path) })
	return &ConflictError{conflicts}
}

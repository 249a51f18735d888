package converge

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/cluster"
)

// findUnremovable is for a release that leaves an invalid object, as when we overwrote a container's
// image. Failing would keep our finalizer on the object for ever, so the refused fields stay and the
// rest goes.
//
// Dry runs tell which fields those are. The refusal does not: for a volume that we remove, it names
// the owner's mount.
func (u refusedUpdate) findUnremovable(ctx context.Context) step {
	if u.call.unremovable != nil {
		return failure{u.refusal}
	}
	search := removalSearch{refusedUpdate: u, staying: u.plan.Edits()}
	// One removal may pass only after another, so the search goes on for as long as it gets further.
	for {
		before := len(search.staying)
		if next := search.remove(ctx, search.staying); next != nil {
			return next
		}
		if len(search.staying) == before {
			break
		}
	}
	if len(search.staying) == 0 {
		return failure{u.refusal}
	}
	u.call.unremovable = search.staying
	return prepare
}

// removalSearch narrows down the fields that must stay.
type removalSearch struct {
	refusedUpdate
	staying []fieldpath.Path
}

// remove takes out of staying those candidates that can go. It tries them together, and then by halves.
func (s *removalSearch) remove(ctx context.Context, candidates []fieldpath.Path) step {
	input := s.input
	input.Unremovable = slices.DeleteFunc(slices.Clone(s.staying), func(path fieldpath.Path) bool {
		return slices.ContainsFunc(candidates, path.Equals)
	})
	switch _, refusal, err := s.dryRun(ctx, input); {
	case err != nil:
		return failure{err}
	case refusal == nil:
		s.staying = input.Unremovable
		return nil
	case refusal.Reason != cluster.Invalid:
		return cmp.Or[step](s.call.getPast(ctx, s.plan.Request.Method, refusal), failure{refusal})
	case len(candidates) <= 1:
		return nil
	}
	half := len(candidates) / 2
	if next := s.remove(ctx, candidates[:half]); next != nil {
		return next
	}
	return s.remove(ctx, candidates[half:])
}

package converge

import (
	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// prepareSkip is for an object that is paused, or whose updates are disabled. The second still gets its
// ties. They decide who may delete it, so they must be right even if nothing else is.
func (s *situation) prepareSkip() step {
	if s.decision.Skip == annotations.SkipUpdatesDisabled && !s.ties.AreIn(s.live.Metadata()) {
		return s.editMetadata(Skipped, s.ties.Repair)
	}
	return settled{action: Skipped, live: s.live}
}

// releaseDroppedFinalizers is for a terminating object. It removes the finalizers that we applied and
// the manifest now lacks, which would otherwise hold the object for ever.
func (s *situation) releaseDroppedFinalizers() step {
	if !s.live.HasFinalizers() {
		return settled{action: Skipped, live: s.live}
	}
	desired, err := s.decision.Desired()
	if err != nil {
		return failure{err}
	}
	return s.removeItems(listRemoval{
		list:   "finalizers",
		wanted: jsonval.Get(desired, "metadata", "finalizers"),
		drops:  func(_ any, pruned, _ bool) bool { return pruned },
		ifDone: Skipped, ifNone: Skipped,
	})
}

package reconcile

import (
	"fmt"
	"maps"
	"slices"
)

// OnConflict says what to do when a write would change or remove a field that another manager owns.
//
// Two spellings of one value, such as 0.5 and 500m, do not conflict. Neither does a default that the server
// filled in. A field of yours that someone has removed has no owner, so it comes back under every policy.
//
// Without managedFields, a change to a field that you applied cannot be seen as a conflict, and Fail and Yield
// warn of that. A manager that wrote in another API version may own a field under another path. A dry run finds
// that conflict but cannot say which field to leave out, so it is a [*ConflictError] under Yield too.
type OnConflict int

const (
	// Force takes the field. [Applier.ApplyFields] overwrites an atomic list or map only if ByManager
	// says Force, and otherwise fails.
	Force OnConflict = iota
	// Fail writes nothing, and returns a [*ConflictError].
	Fail
	// Yield leaves the field as it is, applies the rest, and warns. A field of yours that cannot stand beside
	// the other manager's, such as a second handler of a probe, is not applied either.
	Yield
)

// ConflictPolicy chooses an [OnConflict] for each manager. The zero value forces.
type ConflictPolicy struct {
	Default OnConflict
	// ByManager holds the exceptions. Where the server keeps no managedFields, every field that
	// we did not apply counts as owned by the manager "unknown".
	ByManager map[string]OnConflict
}

// choosing returns a test for the managers that get the choice, or nil if none can.
func (p ConflictPolicy) choosing(choice OnConflict) func(manager string) bool {
	if !slices.Contains(p.choices(), choice) {
		return nil
	}
	p.ByManager = maps.Clone(p.ByManager)
	return func(manager string) bool {
		if own, ok := p.ByManager[manager]; ok {
			return own == choice
		}
		return p.Default == choice
	}
}

func (p ConflictPolicy) choices() []OnConflict {
	return append(slices.Collect(maps.Values(p.ByManager)), p.Default)
}

func (p ConflictPolicy) validate() error {
	const wayOut = "is not a policy; use Force, Fail or Yield"
	if p.Default < Force || p.Default > Yield {
		return fmt.Errorf("Options.Conflicts.Default: %d %s", p.Default, wayOut)
	}
	for _, manager := range slices.Sorted(maps.Keys(p.ByManager)) {
		if choice := p.ByManager[manager]; choice < Force || choice > Yield {
			return fmt.Errorf("Options.Conflicts.ByManager[%q]: %d %s", manager, choice, wayOut)
		}
	}
	return nil
}

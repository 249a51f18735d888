package converge

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// warnOfUpdate says where an update goes otherwise than the caller may think.
func (s *situation) warnOfUpdate(u *update) []string {
	warnings := append(slices.Clip(u.plan.Warnings), s.doubtOfReplicas(u.plan))
	if !u.plan.HasManagedFields && !s.live.Cached() {
		if s.policy.Fails != nil || s.policy.Yields != nil {
			warnings = append(warnings, `the object has no managedFields, so the conflict policy sees only fields outside our record, as owned by "unknown"`)
		}
		// An object without a uid is a test's, which could not mend that.
		if len(s.intent.Adopt) > 0 && s.live.UID() != "" {
			warnings = append(warnings, "the object has no managedFields, so only the records of the managers to adopt tell their fields")
		}
	}
	byManager := map[string][]string{}
	for _, c := range u.plan.Yielded {
		byManager[c.Manager] = append(byManager[c.Manager], c.Path)
	}
	for _, manager := range slices.Sorted(maps.Keys(byManager)) {
		warnings = append(warnings, fmt.Sprintf("yielded %s to %q", printable.Paths(byManager[manager]), manager))
	}
	if u.chasesGeneration {
		warnings = append(warnings, "observedGeneration stays behind, because each write of the status raises the generation; "+
			"give the CRD a status subresource")
	}
	return warnings
}

// doubtOfReplicas says that a write removes an integer which may be the replica count, or is "".
func (s *situation) doubtOfReplicas(plan *engine.Plan) string {
	isGuess := s.kind.guessesReplicas && s.kind.resource.Replicas == nil && engine.ScaledField(s.live.Object()) == nil
	if !isGuess || len(plan.RemovedIntegers) == 0 {
		return ""
	}
	return fmt.Sprintf("this write removes %s, which may be the replica count: the kind may have a scale subresource, "+
		"and its CRD cannot be read; allow get on customresourcedefinitions, or ignore the field", printable.Paths(plan.RemovedIntegers))
}

func warnOfLoop(changes []engine.Change, ourManager string) string {
	var paths, managers []string
	for _, change := range changes {
		paths = append(paths, change.Path)
		if change.Manager != "" && change.Manager != ourManager {
			managers = append(managers, strconv.Quote(change.Manager))
		}
	}
	cause := "the desired value differs from call to call, or a webhook rewrites it; make it steady, or use WithSetIfAbsent or WithIgnore"
	if slices.Sort(managers); len(managers) > 0 {
		cause = printable.List(slices.Compact(managers)) + " sets another value; ignore the field, yield to that manager, or stop it"
	}
	return fmt.Sprintf("this looks like a write loop, as %s changed in each of %d writes within a minute: %s",
		printable.Paths(paths), observe.LoopWrites, cause)
}

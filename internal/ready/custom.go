package ready

import (
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// directiveHint is the way out for a custom resource whose status the rules read wrongly.
const directiveHint = `to judge it otherwise, give it the directive readiness: a CEL expression, or readiness: "true" to not wait`

// report is what the controller of a custom resource says about it.
type report struct {
	live   map[string]any
	status map[string]any
	// conditions are the items of status.conditions that still apply.
	conditions conditionList
}

// customRules follow conventions that many controllers share, and know no kind. Each gives a verdict
// that holds the object back, or isReady if it has no objection. docs/sets.md states them.
var customRules = []func(report) Verdict{ownConditions, ownPhase, flags, replicaCounters, nestedConditions, nestedStates}

// customResource judges an object whose status.observedGeneration, if it has one, is current.
func customResource(live map[string]any, declaresStatus bool) Verdict {
	verdict := judgeStatus(live, declaresStatus)
	if verdict.State != Ready {
		verdict.Message += "; " + directiveHint
	}
	return verdict
}

func judgeStatus(live map[string]any, declaresStatus bool) Verdict {
	r := reportOf(live)
	// An empty phase or list of conditions declares a status as well as a schema does.
	showsProgressField := slices.ContainsFunc(progressFields, func(name string) bool { return r.status[name] != nil })
	switch {
	case (declaresStatus || showsProgressField) && HasNoStatus(live):
		return waiting("it has no status yet")
	case r.conditionsAreStale():
		// Nothing else in the status counts, not even a failure: the new spec may be the fix.
		return waiting("its conditions are about an earlier generation (observedGeneration)")
	}
	verdict := isReady
	for _, rule := range customRules {
		if next := rule(r); next.State > verdict.State {
			verdict = next
		}
	}
	return verdict
}

func reportOf(live map[string]any) report {
	status := jsonval.Map(live, "status")
	return report{live: live, status: status, conditions: conditionsIn(status).current(generation(live))}
}

// vouches reports whether the controller says that the object as a whole is well. What it says about
// a part, such as the last backup or an optional feature, then holds nothing back.
func (r report) vouches() bool {
	return r.conditions.vouch() || slices.ContainsFunc(phaseFields, func(name string) bool {
		return senseOfState(jsonval.String(r.status, name)) == good
	})
}

// worst returns the gravest verdict. Among equals it takes the first message in the alphabet, so
// that the order of a map or a list does not change the text.
func worst(verdicts []Verdict) Verdict {
	result := isReady
	for _, v := range verdicts {
		if v.State > result.State || (v.State == result.State && v.Message < result.Message) {
			result = v
		}
	}
	return result
}

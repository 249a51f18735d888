package ready

import (
	"slices"
	"strings"
	"time"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// conditionList is the conditions of a custom resource, or of one of its parts.
type conditionList []condition

// conditionsIn leaves out the items that have no type. Some controllers keep a log there.
func conditionsIn(holder map[string]any) conditionList {
	items, _ := holder["conditions"].([]any)
	var list conditionList
	for _, item := range items {
		if fields, _ := item.(map[string]any); condition(fields).name() != "" {
			list = append(list, fields)
		}
	}
	return list
}

func (c condition) name() string { return jsonval.String(c, "type") }

func (c condition) is(name string) bool { return strings.EqualFold(c.name(), name) }

// isAboutAPart tells BackupSucceeded from Succeeded.
func (c condition) isAboutAPart() bool { return len(wordsOf(c.name())) > 1 && !c.is("NotReady") }

// changedAt is the zero time if the condition does not say.
func (c condition) changedAt() time.Time {
	at, _ := time.Parse(time.RFC3339, jsonval.String(c, "lastTransitionTime"))
	return at
}

// trouble is what the condition holds against the object: busy, impaired, broken, or else neutral.
func (c condition) trouble() sense {
	switch meaning := wordsOf(c.name()).sense(); {
	case meaning == good && !c.isTrue():
		return impaired
	case meaning == good, !c.isTrue():
		return neutral
	case c.is("Progressing") && senseOfState(jsonval.String(c, "reason")) == good:
		// As in a Deployment, it stays true after the rollout, with a reason such as NewReplicaSetAvailable.
		return neutral
	default:
		return meaning
	}
}

// newestGeneration is the highest observedGeneration, if any condition has one.
func (l conditionList) newestGeneration() (newest int64, isGiven bool) {
	for _, c := range l {
		if observed, ok := asInteger(c["observedGeneration"]); ok {
			newest = max(newest, observed)
			isGiven = true
		}
	}
	return newest, isGiven
}

// current leaves out the conditions that the controller has left behind: those about an earlier
// generation, and true ones from before it last became Ready. A Ready that is not true always stays.
func (l conditionList) current(generation int64) conditionList {
	var readySince time.Time
	for _, c := range l {
		if c.is("Ready") && c.isTrue() && c.changedAt().After(readySince) {
			readySince = c.changedAt()
		}
	}
	return slices.DeleteFunc(slices.Clone(l), func(c condition) bool {
		if c.is("Ready") && !c.isTrue() {
			return false
		}
		observed, isGiven := asInteger(c["observedGeneration"])
		isSuperseded := c.isTrue() && !c.changedAt().IsZero() && c.changedAt().Before(readySince)
		return isSuperseded || (isGiven && observed < generation)
	})
}

func (l conditionList) hasTrue(name string) bool {
	return slices.ContainsFunc(l, func(c condition) bool { return c.is(name) && c.isTrue() })
}

// vouch reports whether a condition sums up the others, and says that all is well.
func (l conditionList) vouch() bool { return l.hasTrue("Ready") || l.hasTrue("Available") }

// judge reads each condition by the sense of its name. path is where the list is, for messages.
func (l conditionList) judge(path string) Verdict {
	hasDecided := slices.ContainsFunc(l, func(c condition) bool { return !c.says("Unknown") })
	isRetrying := slices.ContainsFunc(l, func(c condition) bool { return c.trouble() == busy })
	var whole, parts []Verdict
	for _, c := range l {
		trouble := c.trouble()
		if trouble == neutral && hasDecided {
			continue
		}
		verdict := waiting(c.describe(path))
		if trouble == broken && (!isRetrying || c.is("Stalled")) {
			verdict.State = Failed
		}
		if c.isAboutAPart() {
			parts = append(parts, verdict)
		} else {
			whole = append(whole, verdict)
		}
	}
	if verdict := worst(whole); l.vouch() || verdict.State >= worst(parts).State {
		return verdict
	}
	return worst(parts)
}

func (c condition) describe(path string) string {
	status := "not true"
	if c.isTrue() {
		status = "true"
	}
	return withReason("its "+quotable(c.name())+" condition in "+path+" is "+status, c)
}

// conditionsAreStale reports whether even the newest condition is about an earlier generation.
func (r report) conditionsAreStale() bool {
	conditions := conditionsIn(r.status)
	if r.reportsOnlyInParts() {
		for _, part := range r.parts() {
			conditions = append(conditions, part.conditions...)
		}
	}
	newest, isGiven := conditions.newestGeneration()
	return isGiven && newest < generation(r.live)
}

// reportsOnlyInParts is true of a route, which has conditions for each parent and none of its own.
// In any other object, a part may be the copied status of a child, which counts its own generations.
func (r report) reportsOnlyInParts() bool {
	return len(conditionsIn(r.status)) == 0 && r.status["observedGeneration"] == nil
}

// part is an object directly under the status, or in a list there, that has conditions.
type part struct {
	path       string
	conditions conditionList
}

func (r report) parts() []part {
	var parts []part
	for name, value := range r.status {
		path, holders := objectsIn("status."+quotable(name), value)
		for _, holder := range holders {
			if conditions := conditionsIn(holder); len(conditions) > 0 {
				parts = append(parts, part{path + ".conditions", conditions})
			}
		}
	}
	return parts
}

func ownConditions(r report) Verdict { return r.conditions.judge("status.conditions") }

// nestedConditions never calls the object failed, since its other parts may work.
func nestedConditions(r report) Verdict {
	if r.vouches() {
		return isReady
	}
	var partsGeneration int64
	if r.reportsOnlyInParts() {
		partsGeneration = generation(r.live)
	}
	var verdicts []Verdict
	for _, part := range r.parts() {
		if verdict := part.conditions.current(partsGeneration).judge(part.path); verdict.State != Ready {
			verdicts = append(verdicts, waiting(verdict.Message))
		}
	}
	return worst(verdicts)
}

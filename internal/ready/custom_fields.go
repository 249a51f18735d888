package ready

import (
	"slices"
	"strings"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// phaseFields are the fields of a status that sum up the object in a word.
var phaseFields = []string{"phase", "state", "status", "health"}

func ownPhase(r report) Verdict {
	var verdicts []Verdict
	for _, name := range phaseFields {
		value := jsonval.String(r.status, name)
		switch meaning := senseOfState(value); {
		case meaning == broken:
			verdicts = append(verdicts, failed(describeState("status."+name, value)))
		case meaning >= busy, strings.EqualFold(value, "Unknown"), strings.EqualFold(value, "New"):
			verdicts = append(verdicts, waiting(describeState("status."+name, value)))
		}
	}
	return worst(verdicts)
}

// describeState quotes only a bare name. A sentence may hold a count or a time, and so change with each pass.
func describeState(path, value string) string {
	if strings.ContainsAny(value, " 0123456789") {
		return "its " + path + " says that it is not ready"
	}
	return "its " + path + " is " + quotable(value)
}

// maxStateDepth reaches status.statuses.NAME.state. What lies deeper is about the parts of a part.
const maxStateDepth = 3

// nestedStates reads fields such as updateStatus and applicationState.state. It never calls the
// object failed, since such a field may be about a side issue.
func nestedStates(r report) Verdict {
	if r.vouches() {
		return isReady
	}
	var verdicts []Verdict
	var visit func(path string, holder map[string]any, depth int)
	visit = func(path string, holder map[string]any, depth int) {
		for name, value := range holder {
			if depth == 1 && !namesAState(name) {
				continue
			}
			childPath := path + "." + quotable(name)
			if text, isText := value.(string); isText && namesAState(name) && senseOfState(text) >= busy {
				verdicts = append(verdicts, waiting(describeState(childPath, text)))
			}
			if childPath, children := objectsIn(childPath, value); depth < maxStateDepth {
				for _, child := range children {
					visit(childPath, child, depth+1)
				}
			}
		}
	}
	visit("status", r.status, 1)
	return worst(verdicts)
}

// namesAState is true of syncStatus and nodeStatuses, and of a field that is named for what it should be, such as synced.
func namesAState(field string) bool {
	w := wordsOf(field)
	if len(w) == 0 {
		return false
	}
	last := w[len(w)-1]
	return slices.Contains(phaseFields, last) || last == "statuses" || slices.Contains(goodWords, field)
}

// objectsIn returns the value if it is an object, or the objects in it if it is a list. Their path has
// no index, which would change with the order of the list.
func objectsIn(path string, value any) (string, []map[string]any) {
	if object, isObject := value.(map[string]any); isObject {
		return path, []map[string]any{object}
	}
	items, _ := value.([]any)
	var objects []map[string]any
	for _, item := range items {
		if object, isObject := item.(map[string]any); isObject {
			objects = append(objects, object)
		}
	}
	return path + "[*]", objects
}

// flags reads the booleans that stand in for a condition, such as synced and readyToUse.
func flags(r report) Verdict {
	if r.conditions.hasTrue("Ready") {
		return isReady
	}
	var verdicts []Verdict
	for name, value := range r.status {
		if value == false && (slices.Contains(goodWords, name) || name == "readyToUse") {
			verdicts = append(verdicts, waiting("its status."+name+" is false"))
		}
	}
	return worst(verdicts)
}

// replicaCounters reads the counters that custom workloads take from the built-in ones. A counter
// that is absent says nothing, since the kind may not have it.
func replicaCounters(r report) Verdict {
	if r.conditions.hasTrue("Ready") {
		return isReady
	}
	wanted := max(integer(r.live, "spec", "replicas"), integer(r.status, "replicas"), integer(r.status, "desiredNumberScheduled"))
	counters := []string{"readyReplicas", "availableReplicas", "numberReady", "numberAvailable"}
	if !keepsOldPods(r.live) {
		counters = append(counters, "updatedReplicas", "updatedNumberScheduled")
	}
	for _, name := range counters {
		if count, isGiven := asInteger(r.status[name]); isGiven && count < wanted {
			return waiting("its status." + name + " is below its number of replicas")
		}
	}
	return isReady
}

// keepsOldPods reports whether the update strategy leaves some pods at an old revision on purpose.
func keepsOldPods(live map[string]any) bool {
	strategy := jsonval.Map(live, "spec", "updateStrategy")
	hasPartition := !jsonval.IsZero(strategy["partition"]) || !jsonval.IsZero(jsonval.Get(strategy, "rollingUpdate", "partition"))
	return hasPartition || updatesOnDelete(live)
}

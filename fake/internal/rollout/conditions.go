package rollout

import (
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// summary is the part of a condition that the types of all kinds share, less its times and message.
type summary struct{ conditionType, status, reason string }

// setCondition puts want in place of the condition of its type, unless that one already has its
// status and reason, and so keeps its times.
func setCondition[Condition any](conditions *[]Condition, want Condition, summarize func(Condition) summary) {
	i := slices.IndexFunc(*conditions, func(have Condition) bool { return summarize(have).conditionType == summarize(want).conditionType })
	if i < 0 {
		*conditions = append(*conditions, want)
	} else if summarize((*conditions)[i]) != summarize(want) {
		(*conditions)[i] = want
	}
}

func truth[Status ~string](holds bool) Status {
	if holds {
		return Status(metav1.ConditionTrue)
	}
	return Status(metav1.ConditionFalse)
}

func finishDefinition(crd *apiextensionsv1.CustomResourceDefinition, outcome Outcome) {
	type condition = apiextensionsv1.CustomResourceDefinitionCondition
	status := truth[apiextensionsv1.ConditionStatus](outcome == Ready)
	apihelpers.SetCRDCondition(crd, condition{
		Type: apiextensionsv1.NamesAccepted, Status: status,
		Reason: pick(outcome, "NoConflicts", "KindConflict"), Message: pick(outcome, "no conflicts found", "the kind is already in use"),
	})
	apihelpers.SetCRDCondition(crd, condition{
		Type: apiextensionsv1.Established, Status: status,
		Reason:  pick(outcome, "InitialNamesAccepted", "NotAccepted"),
		Message: pick(outcome, "the initial names have been accepted", "not all names are accepted"),
	})
}

// finishCustom sets the conditions that operators agree on: Ready, and Stalled for a failure.
// An APIService has Available in their place.
func finishCustom(obj *unstructured.Unstructured, outcome Outcome) error {
	// A status that has no list here gets one, and its schema judges that.
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	summarize := func(condition any) (s summary) {
		fields, _ := condition.(map[string]any)
		s.conditionType, _ = fields["type"].(string)
		s.status, _ = fields["status"].(string)
		s.reason, _ = fields["reason"].(string)
		return s
	}
	set := func(conditionType string, holds bool) {
		setCondition(&conditions, any(map[string]any{
			"type": conditionType, "status": truth[string](holds), "lastTransitionTime": now().UTC().Format(time.RFC3339),
			"reason": pick(outcome, "Succeeded", "Failed"), "message": "the test set this object " + outcome.String(),
		}), summarize)
		i := slices.IndexFunc(conditions, func(condition any) bool { return summarize(condition).conditionType == conditionType })
		conditions[i].(map[string]any)["observedGeneration"] = obj.GetGeneration()
	}
	conditions = slices.DeleteFunc(conditions, func(condition any) bool {
		conditionType := summarize(condition).conditionType
		return conditionType == "Reconciling" || (conditionType == "Stalled" && outcome == Ready)
	})
	if obj.GroupVersionKind().Group == "apiregistration.k8s.io" {
		set("Available", outcome == Ready)
	} else {
		set("Ready", outcome == Ready)
		if outcome == Failed {
			set("Stalled", true)
		}
	}
	if err := unstructured.SetNestedField(obj.Object, obj.GetGeneration(), "status", "observedGeneration"); err != nil {
		return err
	}
	return unstructured.SetNestedSlice(obj.Object, conditions, "status", "conditions")
}

package ctrlruntime

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// statusShape says which of the standard fields a parent's Go type has in its status. They are found
// and set by their JSON names, so they may be embedded, behind a pointer, or of the user's own types.
type statusShape struct{ hasConditions, hasObservedGeneration bool }

// statusShapeOf tries which fields come back from an empty parent.
func statusShapeOf(empty client.Object) statusShape {
	echo := func(field string, value any) any {
		obj := empty.DeepCopyObject()
		if runtime.DefaultUnstructuredConverter.FromUnstructured(jsonval.With(nil, value, "status", field), obj) != nil {
			return nil
		}
		values, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		return jsonval.Get(values, "status", field)
	}
	required := map[string]any{"type": "a", "status": "True", "reason": "b", "message": "c", "lastTransitionTime": "2000-01-01T00:00:00Z"}
	var shape statusShape
	if conditions, _ := echo("conditions", []any{required}).([]any); len(conditions) == 1 {
		kept, _ := conditions[0].(map[string]any)
		shape.hasConditions = true
		for name, value := range required {
			shape.hasConditions = shape.hasConditions && kept[name] == value
		}
	}
	shape.hasObservedGeneration = echo("observedGeneration", int64(1)) == int64(1)
	return shape
}

// set gives a parent the condition and the observed generation, as far as its type has them.
func (s statusShape) set(parent client.Object, condition metav1.Condition) error {
	if s == (statusShape{}) {
		return nil
	}
	// Converting the managedFields there and back would take most of the time.
	defer parent.SetManagedFields(parent.GetManagedFields())
	parent.SetManagedFields(nil)
	values, err := runtime.DefaultUnstructuredConverter.ToUnstructured(parent)
	if err == nil {
		if s.hasObservedGeneration {
			values = jsonval.With(values, parent.GetGeneration(), "status", "observedGeneration")
		}
		if conditions, _ := jsonval.Get(values, "status", "conditions").([]any); s.hasConditions {
			values = jsonval.With(values, withCondition(conditions, condition), "status", "conditions")
		}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(values, parent)
	}
	if err != nil {
		return fmt.Errorf("to set its condition: %w", err)
	}
	return nil
}

// withCondition is meta.SetStatusCondition for JSON values, which keeps any other fields of the other conditions.
func withCondition(conditions []any, c metav1.Condition) []any {
	ours := map[string]any{
		"type": c.Type, "status": string(c.Status), "reason": c.Reason, "message": c.Message,
		"observedGeneration": c.ObservedGeneration, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}
	i := slices.IndexFunc(conditions, func(item any) bool {
		other, _ := item.(map[string]any)
		return other["type"] == c.Type
	})
	if i < 0 {
		return append(conditions, ours)
	}
	if before := conditions[i].(map[string]any); before["status"] == ours["status"] && before["lastTransitionTime"] != nil {
		ours["lastTransitionTime"] = before["lastTransitionTime"]
	}
	conditions[i] = ours
	return conditions
}

package builtin

import (
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	coreEvent = corev1.SchemeGroupVersion.WithKind("Event")
	newEvent  = eventsv1.SchemeGroupVersion.WithKind("Event")

	// eventFields maps the fields of a core Event to their names in events.k8s.io.
	eventFields = map[string]string{
		"involvedObject": "regarding", "message": "note", "reportingComponent": "reportingController",
		"source": "deprecatedSource", "count": "deprecatedCount",
		"firstTimestamp": "deprecatedFirstTimestamp", "lastTimestamp": "deprecatedLastTimestamp",
	}

	// conversions holds, for two kinds that show the same objects, the top-level fields to rename.
	conversions = map[[2]schema.GroupVersionKind]map[string]string{
		{coreEvent, newEvent}: eventFields,
		{newEvent, coreEvent}: inverse(eventFields),
	}
)

func inverse(names map[string]string) map[string]string {
	inverted := map[string]string{}
	for from, to := range names {
		inverted[to] = from
	}
	return inverted
}

func renamed(content map[string]any, names map[string]string) map[string]any {
	result := map[string]any{}
	for name, value := range content {
		if other, ok := names[name]; ok {
			name = other
		}
		result[name] = value
	}
	return result
}

var coreEventRules = rules[*corev1.Event]{
	validate: func(f *faults, event, _ *corev1.Event) {
		about := event.InvolvedObject.Namespace
		if event.EventTime.IsZero() && about != event.Namespace && (about != "" || event.Namespace != corev1.NamespaceDefault) {
			f.invalid(field.NewPath("involvedObject", "namespace"), about, "does not match event.namespace")
		}
	},
}

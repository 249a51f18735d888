package builtin

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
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
)

func inverse(names map[string]string) map[string]string {
	inverted := map[string]string{}
	for from, to := range names {
		inverted[to] = from
	}
	return inverted
}

// renaming returns a conversion to a type that has the same top-level fields under other names.
func renaming[To any, Pointer interface {
	*To
	runtime.Object
}](names map[string]string) conversion {
	return func(obj runtime.Object) (runtime.Object, error) {
		content, err := kind.Content(obj)
		if err != nil {
			return nil, err
		}
		renamed := map[string]any{}
		for name, value := range content {
			renamed[cmp.Or(names[name], name)] = value
		}
		converted := Pointer(new(To))
		return converted, runtime.DefaultUnstructuredConverter.FromUnstructured(renamed, converted)
	}
}

var coreEventRules = rules[*corev1.Event]{
	validate: func(f *faults, event, _ *corev1.Event) {
		about := event.InvolvedObject.Namespace
		// An event about a cluster-scoped object lies in the default namespace.
		matches := about == event.Namespace || (about == "" && event.Namespace == corev1.NamespaceDefault)
		// Only an event in the old style, which has no eventTime, is held to that.
		if event.EventTime.IsZero() && !matches {
			f.invalid(field.NewPath("involvedObject", "namespace"), about, "does not match event.namespace")
		}
	},
}

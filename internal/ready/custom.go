package ready

import (
	"reflect"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// optOutHint is the way out for a custom resource whose controller does not report what we wait for.
const optOutHint = `to not wait for it, give it the directive readiness: "true"`

// customResource follows the conventions for conditions that most controllers share.
func customResource(live map[string]any, declaresStatus bool) Verdict {
	stalled, reconciling, ready := conditionOf(live, "Stalled"), conditionOf(live, "Reconciling"), conditionOf(live, "Ready")
	switch {
	case declaresStatus && HasNoStatus(live):
		return waiting("it has no status yet; " + optOutHint)
	case stalled.isTrue() && observesEarlierGeneration(stalled, live):
		// The new spec may be the fix.
		return waiting("its Stalled condition is about an earlier generation")
	case stalled.isTrue():
		return failed(withReason("it is stalled", stalled))
	case reconciling.isTrue():
		return waiting(withReason("it is reconciling", reconciling))
	case ready == nil:
		return isReady
	case observesEarlierGeneration(ready, live):
		return waiting("its Ready condition is about an earlier generation")
	case !ready.isTrue():
		return waiting(withReason("its Ready condition is not true", ready))
	default:
		return isReady
	}
}

// progressFields are the fields of a status by which a controller reports its progress.
var progressFields = []string{"conditions", "observedGeneration"}

// SchemaDeclaresStatus reports whether a kind's schema has status.conditions or
// status.observedGeneration. The schema may be nil.
func SchemaDeclaresStatus(t *shape.Type) bool {
	if t == nil {
		return false
	}
	return slices.ContainsFunc(progressFields, func(name string) bool { return t.Field("status").Fields[name] != nil })
}

// GoTypeDeclaresStatus is [SchemaDeclaresStatus] for the Go type of an object. It is false for an
// unstructured object.
func GoTypeDeclaresStatus(obj any) bool {
	status := goField(reflect.TypeOf(obj), "status")
	return slices.ContainsFunc(progressFields, func(name string) bool { return goField(status, name) != nil })
}

// goField returns the type of a struct's field by its JSON name, or nil.
func goField(t reflect.Type, name string) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil {
		return nil
	}
	for _, field := range jsonval.GoFields(t) {
		if field.Name == name {
			return field.Type
		}
	}
	return nil
}

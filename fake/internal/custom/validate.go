package custom

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// The packages that tie these checks together in a server also link its storage, and build only
// beside their own release of client-go. So the order of the checks stands here.

// write is a create or an update that is being validated.
type write struct {
	*compiled
	content map[string]any
	// old pairs each value with its earlier one, and is nil on a create. An update may keep a value
	// that a stricter schema has since made invalid.
	old *common.CorrelatedObject
}

// validator turns the checks of a write into one of kind.Rules.
func (f *format) validator(check func(write) field.ErrorList) func(obj, old kind.Object) field.ErrorList {
	return func(obj, old kind.Object) field.ErrorList {
		if got := obj.GetObjectKind().GroupVersionKind().Kind; got != f.gvk.Kind {
			return field.ErrorList{field.Invalid(field.NewPath("kind"), got, "must be "+f.gvk.Kind)}
		}
		s, err := f.schema()
		if err != nil {
			return field.ErrorList{field.InternalError(nil, err)}
		}
		w := write{compiled: s, content: content(obj)}
		if old != nil {
			w.old = common.NewCorrelatedObject(w.content, content(old), &model.Structural{Structural: s.structural})
		}
		faults := append(check(w), w.duplicateItems()...)
		return append(faults, w.brokenRules(faults)...)
	}
}

func (f *format) checkObject(w write) (faults field.ErrorList) {
	if w.old == nil {
		faults = validation.ValidateCustomResource(nil, w.content, w.whole)
	} else {
		faults = validation.ValidateCustomResourceUpdate(nil, w.content, w.old.OldValue, w.whole, validation.WithRatcheting(w.old))
	}
	if f.scale != nil {
		faults = slices.Concat(faults, w.replicas(f.scale.SpecReplicasPath), w.replicas(f.scale.StatusReplicasPath))
	}
	return append(faults, validateEmbedded(w.content, w.structural)...)
}

func (f *format) checkStatus(w write) (faults field.ErrorList) {
	if status, ok := w.content["status"]; ok {
		before := w.old.OldValue.(map[string]any)["status"]
		faults = validation.ValidateCustomResourceUpdate(field.NewPath("status"), status, before, w.status, validation.WithRatcheting(w.old.Key("status")))
	}
	if f.scale != nil {
		faults = append(faults, w.replicas(f.scale.StatusReplicasPath)...)
	}
	return faults
}

func (w write) replicas(jsonPath string) field.ErrorList {
	var detail string
	count, _, err := unstructured.NestedInt64(w.content, strings.Split(dotted(jsonPath), ".")...)
	switch {
	case err != nil:
		detail = err.Error()
	case count < 0:
		detail = "should be a non-negative integer"
	case count > math.MaxInt32:
		detail = fmt.Sprint("should be less than or equal to ", math.MaxInt32)
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath(jsonPath), count, detail)}
}

// duplicateItems checks sets and keyed lists, unless the object had duplicates before.
func (w write) duplicateItems() field.ErrorList {
	if w.old != nil && len(listtype.ValidateListSetsAndMaps(nil, w.structural, w.old.OldValue.(map[string]any))) > 0 {
		return nil
	}
	return listtype.ValidateListSetsAndMaps(nil, w.structural, w.content)
}

// brokenRules runs the x-kubernetes-validations, unless an earlier fault breaks what their types and costs assume.
func (w write) brokenRules(earlier field.ErrorList) field.ErrorList {
	if w.rules == nil {
		return nil
	}
	blocking := []field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}
	if slices.ContainsFunc(earlier, func(fault *field.Error) bool { return slices.Contains(blocking, fault.Type) }) {
		return field.ErrorList{field.Invalid(nil, nil,
			"some validation rules were not checked because the object was invalid; correct the existing errors to complete validation")}
	}
	var old any
	var options []cel.Option
	if w.old != nil {
		old, options = w.old.OldValue, []cel.Option{cel.WithRatcheting(w.old)}
	}
	faults, _ := w.rules.Validate(context.Background(), nil, w.structural, w.content, old, celconfig.RuntimeCELCostBudget, options...)
	return faults
}

// finalizerWarnings names the new finalizers that a built-in kind would refuse.
func finalizerWarnings(obj, old kind.Object) (warnings []string) {
	for _, name := range obj.GetFinalizers() {
		isNew := old == nil || !slices.Contains(old.GetFinalizers(), name)
		if !isNew || kind.IsQualifiedFinalizer(name) {
			continue
		}
		advice := "prefer a domain-qualified finalizer name"
		if strings.Contains(name, ".") {
			advice += " including a path (/)"
		}
		warnings = append(warnings, fmt.Sprintf("metadata.finalizers: %q: %s to avoid accidental conflicts with other finalizer writers", name, advice))
	}
	return warnings
}

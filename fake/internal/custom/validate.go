package custom

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// validator checks a value against the OpenAPI keywords of a schema.
type validator struct{ schema *spec.Schema }

func (f *format) newValidator() (validator, error) {
	v := validator{&spec.Schema{}}
	err := reread(f.source, v.schema)
	expandIntOrString(v.schema)
	return v, err
}

func expandIntOrString(s *spec.Schema) {
	if either, _ := s.Extensions.GetBool("x-kubernetes-int-or-string"); either {
		s.Type = spec.StringOrArray{"integer", "string"}
	}
	for name, property := range s.Properties {
		expandIntOrString(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		expandIntOrString(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		expandIntOrString(s.AdditionalProperties.Schema)
	}
}

func (f *format) validate(obj, old kind.Object) field.ErrorList {
	if got := obj.GetObjectKind().GroupVersionKind().Kind; got != f.gvk.Kind {
		return field.ErrorList{field.Invalid(field.NewPath("kind"), got, "must be "+f.gvk.Kind)}
	}
	faults := f.structuralFaults(content(obj))
	if len(faults) > 0 && old != nil {
		// An update may keep a value that a stricter schema has since made invalid.
		inherited := f.structuralFaults(content(old))
		faults = slices.DeleteFunc(faults, func(fault *field.Error) bool {
			return slices.ContainsFunc(inherited, func(other *field.Error) bool { return reflect.DeepEqual(fault, other) })
		})
	}
	if f.root.hasRules() && slices.ContainsFunc(faults, blocksRules) {
		return append(faults, field.Invalid(nil, nil,
			"some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
	}
	f.root.walk(nil, content(obj), oldContent(old), func(n *node, path *field.Path, value, old any) {
		for _, r := range n.Rules {
			if fault := r.check(n, path, value, old); fault != nil {
				faults = append(faults, fault)
			}
		}
	})
	return faults
}

func oldContent(old kind.Object) any {
	if old == nil {
		return nil
	}
	return content(old)
}

func blocksRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, fault.Type)
}

func (f *format) structuralFaults(content map[string]any) (faults field.ErrorList) {
	v, err := f.validator()
	if err != nil {
		return field.ErrorList{field.InternalError(nil, fmt.Errorf("the schema of %s: %w", f.gvk.Kind, err))}
	}
	for _, fault := range validate.NewSchemaValidator(v.schema, nil, "", strfmt.Default).Validate(content).Errors {
		faults = append(faults, fieldError(fault))
	}
	// The validator visits fields in no fixed order.
	slices.SortStableFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	f.root.walk(nil, content, nil, func(n *node, path *field.Path, value, _ any) {
		faults = slices.Concat(faults, n.duplicates(path, value), n.missingTypeMeta(path, value))
	})
	return faults
}

func fieldError(err error) *field.Error {
	var fault *openapierrors.Validation
	if !errors.As(err, &fault) {
		return field.Invalid(nil, "", err.Error())
	}
	var path *field.Path
	if name := strings.TrimPrefix(fault.Name, "."); name != "" {
		path = field.NewPath(name)
	}
	limit, _ := fault.Valid.(int64)
	switch fault.Code() {
	case openapierrors.RequiredFailCode:
		return field.Required(path, "")
	case openapierrors.EnumFailCode:
		var allowed []string
		for _, value := range fault.Values {
			allowed = append(allowed, fmt.Sprint(value))
		}
		return field.NotSupported(path, fault.Value, allowed)
	case openapierrors.TooLongFailCode:
		return field.TooLong(path, "", int(limit))
	case openapierrors.MaxItemsFailCode, openapierrors.TooManyPropertiesCode:
		count, _ := fault.Value.(int64)
		return field.TooMany(path, int(count), int(limit))
	case openapierrors.InvalidTypeCode:
		return field.TypeInvalid(path, fault.Value, fault.Error())
	}
	return field.Invalid(path, fault.Value, fault.Error())
}

func (n *node) duplicates(path *field.Path, value any) (faults field.ErrorList) {
	if n.ListType != "set" && n.ListType != "map" {
		return nil
	}
	items, _ := value.([]any)
	seen := map[string]int{}
	for i, item := range items {
		key := n.itemKey(item)
		if seen[identity(key)]++; seen[identity(key)] == 2 {
			faults = append(faults, field.Duplicate(path.Index(i), key))
		}
	}
	return faults
}

func (n *node) missingTypeMeta(path *field.Path, value any) (faults field.ErrorList) {
	resource, ok := value.(map[string]any)
	for _, name := range []string{"apiVersion", "kind"} {
		if ok && n.Embedded && resource[name] == nil {
			faults = append(faults, field.Required(path.Child(name), ""))
		}
	}
	return faults
}

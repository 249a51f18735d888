package builtin

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// faults collects what validation finds.
type faults field.ErrorList

func (f *faults) add(found ...*field.Error) { *f = append(*f, found...) }

func (f *faults) invalid(path *field.Path, value any, details ...string) {
	for _, detail := range details {
		f.add(field.Invalid(path, value, detail))
	}
}

// check reports value as invalid unless the rule holds.
func (f *faults) check(holds bool, path *field.Path, value any, detail string) {
	if !holds {
		f.invalid(path, value, detail)
	}
}

func (f *faults) forbid(when bool, path *field.Path, detail string) {
	if when {
		f.add(field.Forbidden(path, detail))
	}
}

// require reports whether the field is present.
func (f *faults) require(present bool, path *field.Path, detail string) bool {
	if !present {
		f.add(field.Required(path, detail))
	}
	return present
}

func (f *faults) immutable(path *field.Path, value, old any) {
	f.add(apivalidation.ValidateImmutableField(value, old, path)...)
}

func (f *faults) nonNegative(path *field.Path, value *int32) {
	if value != nil {
		f.add(apivalidation.ValidateNonnegativeField(int64(*value), path)...)
	}
}

func oneOf[T ~string](f *faults, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		f.add(field.NotSupported(path, value, allowed))
	}
}

// unique reports a value that seen already holds.
func unique[T comparable](f *faults, seen map[T]bool, path *field.Path, value T) {
	if seen[value] {
		f.add(field.Duplicate(path, value))
	}
	seen[value] = true
}

// oneOfIfSet is oneOf for an optional field.
func oneOfIfSet[T ~string](f *faults, path *field.Path, value *T, allowed ...T) {
	if value != nil {
		oneOf(f, path, *value, allowed...)
	}
}

// requireOneOf is oneOf for a field that has no default.
func requireOneOf[T ~string](f *faults, path *field.Path, value T, allowed ...T) {
	if f.require(value != "", path, "") {
		oneOf(f, path, value, allowed...)
	}
}

// atLeast and between check an optional number.
func atLeast[T int32 | int64](f *faults, path *field.Path, value *T, lowest T) {
	if value != nil {
		f.check(*value >= lowest, path, *value, fmt.Sprintf("must be greater than or equal to %d", lowest))
	}
}

func between[T int32 | int64](f *faults, path *field.Path, value *T, lowest, highest T) {
	if value != nil {
		f.check(lowest <= *value && *value <= highest, path, *value, validation.InclusiveRangeError(int(lowest), int(highest)))
	}
}

// syntax is one of apimachinery's checks of a string, such as validation.IsDNS1123Label.
type syntax func(string) []string

func (f *faults) matches(path *field.Path, value string, rule syntax) {
	f.invalid(path, value, rule(value)...)
}

// optional is matches for a string that may be empty, and required for one that may not.
func (f *faults) optional(path *field.Path, value string, rule syntax) {
	if value != "" {
		f.matches(path, value, rule)
	}
}

func (f *faults) required(path *field.Path, value string, rule syntax) {
	if f.require(value != "", path, "") {
		f.matches(path, value, rule)
	}
}

// ifSet is matches for a pointer, whose empty string is checked too.
func (f *faults) ifSet(path *field.Path, value *string, rule syntax) {
	if value != nil {
		f.matches(path, *value, rule)
	}
}

// exclusive checks that exactly one field of a struct of pointers is set. It returns the name of the
// first, which is the only one that a server goes on to check.
func (f *faults) exclusive(path *field.Path, union any, what string) string {
	set := setFields(union)
	if !f.require(len(set) > 0, path, "must specify a "+what) {
		return ""
	}
	for _, other := range set[1:] {
		f.forbid(true, path.Child(other), "may not specify more than 1 "+what)
	}
	return set[0]
}

// setFields names the fields of a struct that are set, in the order in which a server looks at them.
func setFields(union any) (names []string) {
	value := reflect.ValueOf(union)
	for i := range value.NumField() {
		if !value.Field(i).IsZero() {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	// That is the order of the struct, but for emptyDir, which it looks at before hostPath.
	if i := slices.Index(names, "emptyDir"); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

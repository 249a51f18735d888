package builtin

import (
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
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

package builtin

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// rules is kind.Rules for one Go type, with its defaults. Each may be nil, and old is nil on a create.
type rules[T kind.Object] struct {
	defaults func(obj T)
	prepare  func(c kind.Cluster, obj, old T) error
	changed  func(obj, old T) bool
	validate func(f *faults, obj, old T)
	admit    func(c kind.Cluster, obj, old T) error
	warn     func(obj T) []string

	prepareStatus  func(obj, old T)
	validateStatus func(f *faults, obj, old T)
}

// ruleSet hides the Go type of a rules, so that one table can hold them all.
type ruleSet interface {
	install(into *kind.Rules, f *format)
}

func (r rules[T]) install(into *kind.Rules, f *format) {
	typed := func(obj kind.Object) T {
		t, _ := obj.(T)
		return t
	}
	if r.defaults != nil {
		f.defaults = func(obj kind.Object) { r.defaults(typed(obj)) }
	}
	if r.prepare != nil {
		into.Prepare = func(c kind.Cluster, obj, old kind.Object) error { return r.prepare(c, typed(obj), typed(old)) }
	}
	if r.changed != nil {
		into.Changed = func(obj, old kind.Object) bool { return r.changed(typed(obj), typed(old)) }
	}
	validator := func(validate func(*faults, T, T)) func(obj, old kind.Object) field.ErrorList {
		if validate == nil {
			return nil
		}
		return func(obj, old kind.Object) field.ErrorList {
			var found faults
			validate(&found, typed(obj), typed(old))
			return field.ErrorList(found)
		}
	}
	into.Validate, into.ValidateStatus = validator(r.validate), validator(r.validateStatus)
	if r.prepareStatus != nil {
		into.PrepareStatus = func(_ kind.Cluster, obj, old kind.Object) error {
			r.prepareStatus(typed(obj), typed(old))
			return nil
		}
	}
	if r.admit != nil {
		into.Admit = func(c kind.Cluster, obj, old kind.Object) error { return r.admit(c, typed(obj), typed(old)) }
	}
	if r.warn != nil {
		into.Warn = func(obj, old kind.Object) []string {
			// A server does not repeat its warnings about a spec that has not changed.
			if old != nil && r.changed != nil && obj.GetGeneration() == old.GetGeneration() {
				return nil
			}
			return r.warn(typed(obj))
		}
	}
}

var (
	specPath = field.NewPath("spec")
	same     = equality.Semantic.DeepEqual
)

func specChanged[T kind.Object](obj, old T) bool {
	spec := func(of T) any { return reflect.ValueOf(of).Elem().FieldByName("Spec").Interface() }
	return !same(spec(obj), spec(old))
}

// specOnly is for a kind of which only the generation is modelled.
var specOnly = rules[kind.Object]{changed: specChanged[kind.Object]}

// fill sets a field that has its zero value.
func fill[T comparable](target *T, value T) {
	var zero T
	if *target == zero {
		*target = value
	}
}

// fillPointer sets a field that is nil.
func fillPointer[T any](target **T, value T) {
	if *target == nil {
		*target = &value
	}
}

package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/openapi"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/fields"
)

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// Options configures an [Applier]. Only FieldManager is required.
type Options struct {
	// FieldManager names the writer in managedFields and in the record. Keep it the same from
	// release to release, since pruning goes by it. [WithAdopt] takes over from an earlier name.
	FieldManager string
	// Scheme decides the kind of a typed object. The default is client-go's.
	Scheme *runtime.Scheme

	// DisableSSA uses the three-way merge instead of server-side apply for every kind.
	DisableSSA bool
	// DisableSSAFor does so for these kinds.
	DisableSSAFor []schema.GroupKind

	// OnBothReplace says what it means when replace and replace-when both have a value.
	OnBothReplace annotations.OnBothReplace
	// AllowOverrides admits the overrides directive, which lets whoever writes the desired
	// object's annotations edit its other fields. Without it, that directive is an error.
	AllowOverrides bool
	// AnnotationPrefix is the prefix of the directives. The default is "eno.azure.io".
	AnnotationPrefix string

	// Conflicts says what to do about a field that another manager holds.
	Conflicts ConflictPolicy
	// Cache is read before the server, so that finding nothing to do costs no request.
	Cache Cache
	// OpenAPI gives the schemas of custom resources. [NewForConfig] needs none. Without schemas,
	// a merge takes the lists of a custom resource as atomic.
	OpenAPI openapi.Client

	// Observe is called with the outcome of every Apply and Delete before that returns, for
	// metrics and events. Plan does not call it.
	Observe func(context.Context, Result, error)
}

// OnConflict says what to do when a write would change or remove a field that another manager holds.
type OnConflict int

const (
	// Force takes the field.
	Force OnConflict = iota
	// Fail writes nothing, and returns a [*ConflictError].
	Fail
	// Yield leaves the field as it is, applies the rest, and warns.
	Yield
)

// ConflictPolicy chooses an [OnConflict] for each manager. The zero value forces.
type ConflictPolicy struct {
	Default OnConflict
	// ByManager holds the exceptions. Where the server keeps no managedFields, every field that
	// we did not apply is held by the manager "unknown".
	ByManager map[string]OnConflict
}

// choosing returns a test for the managers that get the choice, or nil if none can.
func (p ConflictPolicy) choosing(choice OnConflict) func(manager string) bool {
	if !slices.Contains(p.choices(), choice) {
		return nil
	}
	p.ByManager = maps.Clone(p.ByManager)
	return func(manager string) bool {
		if own, ok := p.ByManager[manager]; ok {
			return own == choice
		}
		return p.Default == choice
	}
}

func (p ConflictPolicy) choices() []OnConflict {
	return append(slices.Collect(maps.Values(p.ByManager)), p.Default)
}

func (p ConflictPolicy) validate() error {
	const wayOut = "is no policy; use Force, Fail or Yield"
	if p.Default < Force || p.Default > Yield {
		return fmt.Errorf("Options.Conflicts.Default: %d %s", p.Default, wayOut)
	}
	for _, manager := range slices.Sorted(maps.Keys(p.ByManager)) {
		if choice := p.ByManager[manager]; choice < Force || choice > Yield {
			return fmt.Errorf("Options.Conflicts.ByManager[%q]: %d %s", manager, choice, wayOut)
		}
	}
	return nil
}

func (o Options) directives() annotations.Config {
	return annotations.Config{Prefix: o.AnnotationPrefix, OnBothReplace: o.OnBothReplace, AllowOverrides: o.AllowOverrides}
}

func (o Options) validate() error {
	if strings.TrimSpace(o.FieldManager) == "" {
		return errors.New("Options.FieldManager is empty; set it to the controller's name")
	}
	if faults := validation.ValidateFieldManager(o.FieldManager, field.NewPath("Options", "FieldManager")); len(faults) > 0 {
		return fmt.Errorf("%w; use a short, printable name", faults[0])
	}
	if strings.TrimSuffix(o.AnnotationPrefix, "/") == fields.RecordPrefix {
		return fmt.Errorf("Options.AnnotationPrefix: %q is the prefix of records; choose another", o.AnnotationPrefix)
	}
	return errors.Join(o.directives().Validate(), o.Conflicts.validate())
}

package custom

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// definition is the spec of a CRD.
type definition struct {
	Group string `json:"group"`
	Scope string `json:"scope"`
	Names struct {
		Plural     string   `json:"plural"`
		Singular   string   `json:"singular"`
		Kind       string   `json:"kind"`
		ListKind   string   `json:"listKind"`
		ShortNames []string `json:"shortNames"`
		Categories []string `json:"categories"`
	} `json:"names"`
	Conversion struct {
		Strategy string `json:"strategy"`
	} `json:"conversion"`
	Versions []definedVersion `json:"versions"`
}

type definedVersion struct {
	Name               string `json:"name"`
	Served             bool   `json:"served"`
	Storage            bool   `json:"storage"`
	Deprecated         bool   `json:"deprecated"`
	DeprecationWarning string `json:"deprecationWarning"`
	Schema             struct {
		Root map[string]any `json:"openAPIV3Schema"`
	} `json:"schema"`
	SelectableFields []struct {
		JSONPath string `json:"jsonPath"`
	} `json:"selectableFields"`
	Subresources struct {
		Status *struct{} `json:"status"`
		Scale  *struct {
			Spec     string `json:"specReplicasPath"`
			Status   string `json:"statusReplicasPath"`
			Selector string `json:"labelSelectorPath"`
		} `json:"scale"`
	} `json:"subresources"`
}

func readDefinition(crd kind.Object) (d definition, err error) {
	err = reread(content(crd)["spec"], &d)
	return d, err
}

// Kinds returns what a valid CRD serves.
func Kinds(crd *unstructured.Unstructured) ([]*kind.Kind, error) {
	d, err := readDefinition(crd)
	if err != nil {
		return nil, err
	}
	versions := newFamily(schema.GroupKind{Group: d.Group, Kind: d.Names.Kind})
	versions.webhook = d.Conversion.Strategy == "Webhook"
	var kinds []*kind.Kind
	for _, version := range d.Versions {
		f, err := versions.add(version.Name, version.Schema.Root)
		if err != nil {
			return nil, err
		}
		if version.Storage {
			versions.storage = version.Name
		}
		if version.Served {
			kinds = append(kinds, d.kind(version, f))
		}
	}
	return kinds, nil
}

func (d definition) kind(version definedVersion, f *format) *kind.Kind {
	k := customKind(f, d.Names.Plural, version.Subresources.Status != nil)
	k.Singular, k.ListKind, k.ShortNames, k.Categories = d.Names.Singular, d.Names.ListKind, d.Names.ShortNames, d.Names.Categories
	if d.Scope == "Namespaced" {
		k.Traits |= kind.Namespaced
	}
	if scale := version.Subresources.Scale; scale != nil {
		k.Scale = &kind.Scale{Spec: dotted(scale.Spec), Status: dotted(scale.Status), Selector: dotted(scale.Selector)}
		k.Rules.Validate = func(obj, old kind.Object) field.ErrorList {
			return append(f.validate(obj, old), validateReplicas(obj, scale.Spec)...)
		}
	}
	for _, selectable := range version.SelectableFields {
		k.Selectable[dotted(selectable.JSONPath)] = dotted(selectable.JSONPath)
		f.selectable = append(f.selectable, map[string]any{"fieldPath": dotted(selectable.JSONPath)})
	}
	if version.Deprecated {
		k.Deprecation = cmp.Or(version.DeprecationWarning, fmt.Sprintf("%s %s is deprecated", k.GVK.GroupVersion(), k.GVK.Kind))
	}
	return k
}

func validateReplicas(obj kind.Object, jsonPath string) field.ErrorList {
	replicas, _, err := unstructured.NestedInt64(content(obj), strings.Split(dotted(jsonPath), ".")...)
	if err != nil {
		return field.ErrorList{field.Invalid(field.NewPath(jsonPath), replicas, err.Error())}
	}
	if replicas < 0 {
		return field.ErrorList{field.Invalid(field.NewPath(jsonPath), replicas, "should be a non-negative integer")}
	}
	return nil
}

func dotted(jsonPath string) string { return strings.TrimPrefix(jsonPath, ".") }

func customKind(f *format, plural string, status bool) *kind.Kind {
	k := &kind.Kind{
		GVK: f.gvk, ListKind: f.gvk.Kind + "List", Plural: plural, Singular: strings.ToLower(f.gvk.Kind),
		Traits: kind.Custom | kind.NeedsVersion, Selectable: map[string]string{}, StatusResets: []string{"spec"},
		Format: f,
		Rules: kind.Rules{
			Name: apivalidation.NameIsDNSSubdomain, Changed: contentChanged, Validate: f.validate, ValidateStatus: f.validate,
			Warn: finalizerWarnings,
		},
	}
	if status {
		k.Traits |= kind.HasStatus
	}
	return k
}

func finalizerWarnings(obj, old kind.Object) (warnings []string) {
	for _, name := range obj.GetFinalizers() {
		standard := name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
		if !standard && !strings.Contains(name, "/") && (old == nil || !slices.Contains(old.GetFinalizers(), name)) {
			warnings = append(warnings, fmt.Sprintf("metadata.finalizers: %q: "+
				"prefer a domain-qualified finalizer name to avoid accidental conflicts with other finalizer writers", name))
		}
	}
	return warnings
}

func contentChanged(obj, old kind.Object) bool {
	after, before := maps.Clone(content(obj)), maps.Clone(content(old))
	delete(after, "metadata")
	delete(before, "metadata")
	return !reflect.DeepEqual(after, before)
}

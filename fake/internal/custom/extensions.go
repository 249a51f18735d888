package custom

import (
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// CleanupFinalizer holds a deleted CRD until its objects are gone.
const CleanupFinalizer = "customresourcecleanup.apiextensions.k8s.io"

// Extensions returns the kinds CustomResourceDefinition and APIService, in that order.
var Extensions = sync.OnceValue(func() []*kind.Kind {
	crds, f := extension(kind.Definitions.Group, "CustomResourceDefinition")
	crds.ShortNames = []string{"crd", "crds"}
	f.defaults = defaultDefinition
	crds.Rules.Prepare = recordStorageVersion
	crds.Rules.Validate = func(obj, old kind.Object) field.ErrorList {
		if faults := f.validate(obj, old); len(faults) > 0 {
			return faults
		}
		return validateDefinition(obj, old)
	}
	services, _ := extension("apiregistration.k8s.io", "APIService")
	services.Rules.Name, services.Rules.Changed = path.ValidatePathSegmentName, nil
	return []*kind.Kind{crds, services}
})

func extension(group, name string) (*kind.Kind, *format) {
	f, err := newFamily(schema.GroupKind{Group: group, Kind: name}).add("v1", schemas()[name])
	must(err)
	k := customKind(f, strings.ToLower(name)+"s", true)
	k.Traits &^= kind.Custom
	k.Categories, k.Rules.ValidateStatus = []string{"api-extensions"}, nil
	return k, f
}

func defaultDefinition(crd map[string]any) {
	spec, _ := crd["spec"].(map[string]any)
	if spec["preserveUnknownFields"] == false {
		delete(spec, "preserveUnknownFields")
	}
	names, _ := spec["names"].(map[string]any)
	name, ok := names["kind"].(string)
	if !ok {
		return
	}
	for key, value := range map[string]string{"singular": strings.ToLower(name), "listKind": name + "List"} {
		if names[key] == nil || names[key] == "" {
			names[key] = value
		}
	}
}

func recordStorageVersion(_ kind.Cluster, obj, old kind.Object) error {
	if old == nil {
		content(obj)["status"] = map[string]any{"acceptedNames": map[string]any{"kind": "", "plural": ""}, "conditions": nil}
	}
	// Validation, which comes next, reports a spec that cannot be read.
	d, _ := readDefinition(obj)
	stored, _, _ := unstructured.NestedStringSlice(content(obj), "status", "storedVersions")
	for _, version := range d.Versions {
		if version.Storage && !slices.Contains(stored, version.Name) {
			stored = append(stored, version.Name)
		}
	}
	return unstructured.SetNestedStringSlice(content(obj), stored, "status", "storedVersions")
}

// Established returns a copy of a CRD with the status that says that it is served.
func Established(crd *unstructured.Unstructured) *unstructured.Unstructured {
	crd = crd.DeepCopy()
	status, ok := crd.Object["status"].(map[string]any)
	if !ok {
		return crd
	}
	status["acceptedNames"], _, _ = unstructured.NestedMap(crd.Object, "spec", "names")
	if status["conditions"] == nil {
		status["conditions"] = []any{
			condition("NamesAccepted", "NoConflicts", "no conflicts found"),
			condition("Established", "InitialNamesAccepted", "the initial names have been accepted"),
		}
	}
	return crd
}

func condition(name, reason, message string) map[string]any {
	return map[string]any{
		"type": name, "status": "True", "reason": reason, "message": message,
		"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}
}

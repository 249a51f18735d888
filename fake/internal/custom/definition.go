package custom

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/columns"
	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Kinds returns what an established CRD serves. convert is nil unless a webhook converts its versions.
func Kinds(crd *apiextensionsv1.CustomResourceDefinition, convert Converter) ([]*kind.Kind, error) {
	names := crd.Status.AcceptedNames
	versions := newFamily(schema.GroupKind{Group: crd.Spec.Group, Kind: names.Kind})
	versions.convert = convert
	var kinds []*kind.Kind
	for _, v := range crd.Spec.Versions {
		f := versions.add(v.Name, v.Schema.OpenAPIV3Schema)
		if v.Storage {
			versions.storage = v.Name
		}
		if !v.Served {
			continue
		}
		k, err := servedVersion(f, names.Plural, v)
		if err != nil {
			return nil, err
		}
		k.Singular, k.ListKind, k.ShortNames, k.Categories = names.Singular, names.ListKind, names.ShortNames, names.Categories
		if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			k.Traits |= kind.Namespaced
		}
		if v.Deprecated {
			k.Deprecation = ptr.Deref(v.DeprecationWarning, deprecation(k.GVK, crd.Spec.Versions))
		}
		kinds = append(kinds, k)
	}
	return kinds, nil
}

func servedVersion(f *format, plural string, v apiextensionsv1.CustomResourceDefinitionVersion) (*kind.Kind, error) {
	subresources := ptr.Deref(v.Subresources, apiextensionsv1.CustomResourceSubresources{})
	f.scale, f.selectable = subresources.Scale, v.SelectableFields
	k := customKind(f, plural, subresources.Status != nil)
	if f.scale != nil {
		k.Scale = &kind.Scale{
			Spec: dotted(f.scale.SpecReplicasPath), Status: dotted(f.scale.StatusReplicasPath), Selector: dotted(ptr.Deref(f.scale.LabelSelectorPath, "")),
		}
	}
	for _, selectable := range v.SelectableFields {
		k.Selectable[dotted(selectable.JSONPath)] = dotted(selectable.JSONPath)
	}
	k.Columns = columns.Custom(v.AdditionalPrinterColumns)
	source, err := json.Marshal(v)
	k.SchemaDigest = sha256.Sum256(source)
	return k, err
}

// deprecation is the warning for a version that gives none of its own. It points to the newest later version that is not deprecated.
func deprecation(gvk schema.GroupVersionKind, versions []apiextensionsv1.CustomResourceDefinitionVersion) string {
	newest := gvk.Version
	for _, v := range versions {
		if v.Served && !v.Deprecated && version.CompareKubeAwareVersionStrings(v.Name, newest) > 0 {
			newest = v.Name
		}
	}
	warning := fmt.Sprintf("%s %s is deprecated", gvk.GroupVersion(), gvk.Kind)
	if newest != gvk.Version {
		warning += fmt.Sprintf("; use %s/%s %s", gvk.Group, newest, gvk.Kind)
	}
	return warning
}

func dotted(jsonPath string) string { return strings.TrimPrefix(jsonPath, ".") }

func customKind(f *format, plural string, status bool) *kind.Kind {
	k := &kind.Kind{
		GVK: f.gvk, ListKind: f.gvk.Kind + "List", Plural: plural, Singular: strings.ToLower(f.gvk.Kind),
		Traits: kind.Custom | kind.NeedsVersion, Selectable: map[string]string{}, StatusResets: []string{"spec"},
		Columns: columns.Custom(nil), Format: f,
		Rules: kind.Rules{
			Name: apivalidation.NameIsDNSSubdomain, Changed: contentChanged, Warn: finalizerWarnings,
			Validate: f.validator(f.checkObject), ValidateStatus: f.validator(f.checkStatus),
		},
	}
	if status {
		k.Traits |= kind.HasStatus
	}
	return k
}

func contentChanged(obj, old kind.Object) bool {
	after, before := maps.Clone(content(obj)), maps.Clone(content(old))
	delete(after, "metadata")
	delete(before, "metadata")
	return !reflect.DeepEqual(after, before)
}

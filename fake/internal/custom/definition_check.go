package custom

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var specPath = field.NewPath("spec")

func validateDefinition(obj, old kind.Object) (faults field.ErrorList) {
	d, err := readDefinition(obj)
	if err != nil {
		return field.ErrorList{field.Invalid(specPath, field.OmitValueType{}, err.Error())}
	}
	if obj.GetName() != d.Names.Plural+"."+d.Group {
		faults = append(faults, field.Invalid(field.NewPath("metadata", "name"), obj.GetName(), `must be spec.names.plural+"."+spec.group`))
	}
	if !strings.Contains(d.Group, ".") {
		faults = append(faults, field.Invalid(specPath.Child("group"), d.Group, "should be a domain with at least one dot"))
	}
	if before, err := readDefinition(old); old != nil && err == nil {
		faults = slices.Concat(faults,
			apivalidation.ValidateImmutableField(d.Scope, before.Scope, specPath.Child("scope")),
			apivalidation.ValidateImmutableField(d.Names.Kind, before.Names.Kind, specPath.Child("names", "kind")))
	}
	return slices.Concat(faults, d.validateVersions(obj), d.validateSchemas())
}

func (d definition) validateVersions(obj kind.Object) (faults field.ErrorList) {
	var names, storage []string
	for _, version := range d.Versions {
		names = append(names, version.Name)
		if version.Storage {
			storage = append(storage, version.Name)
		}
	}
	if len(storage) != 1 {
		faults = append(faults, field.Invalid(specPath.Child("versions"), names, "must have exactly one version marked as storage version"))
	}
	stored, _, _ := unstructured.NestedStringSlice(content(obj), "status", "storedVersions")
	for i, name := range stored {
		if !slices.Contains(names, name) {
			faults = append(faults, field.Invalid(field.NewPath("status", "storedVersions").Index(i), name, fmt.Sprintf(
				"missing from spec.versions; %s was previously a storage version, and must remain in spec.versions until a storage "+
					"migration ensures no data remains persisted in %[1]s and removes %[1]s from status.storedVersions", name)))
		}
	}
	return faults
}

func (d definition) validateSchemas() (faults field.ErrorList) {
	for i, version := range d.Versions {
		path := specPath.Child("versions").Index(i).Child("schema", "openAPIV3Schema")
		if version.Schema.Root == nil {
			faults = append(faults, field.Required(path, ""))
			continue
		}
		if len(d.Versions) == 1 {
			// A server names a lone schema by its place in the internal type.
			path = specPath.Child("validation", "openAPIV3Schema")
		}
		root := &node{}
		if err := reread(version.Schema.Root, root); err != nil {
			faults = append(faults, field.Invalid(path, field.OmitValueType{}, err.Error()))
			continue
		}
		faults = append(faults, root.validateSchema(path, "at the root")...)
	}
	return faults
}

// validateSchema checks that the schema is structural, as far as serving it depends on that.
func (n *node) validateSchema(path *field.Path, where string) (faults field.ErrorList) {
	switch {
	case n == nil, n.Type == "" && !n.Preserve && !n.IntOrString:
		return field.ErrorList{field.Required(path.Child("type"), "must not be empty "+where)}
	case n.Ref != "":
		return field.ErrorList{field.Forbidden(path.Child("$ref"), "$ref is not supported")}
	case !slices.Contains(schemaTypes, n.Type) && n.Type != "":
		return field.ErrorList{field.NotSupported(path.Child("type"), n.Type, schemaTypes)}
	case n.Type == "array" && n.Items == nil:
		return field.ErrorList{field.Required(path.Child("items"), "must be specified")}
	}
	if _, err := regexp.Compile(n.Pattern); err != nil {
		faults = append(faults, field.Invalid(path.Child("pattern"), n.Pattern, "must be a valid regular expression, but isn't: "+err.Error()))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Properties)) {
		faults = append(faults, n.Properties[name].validateSchema(path.Child("properties").Key(name), "for specified object fields")...)
	}
	if n.Additional.node != nil {
		faults = append(faults, n.Additional.validateSchema(path.Child("additionalProperties"), "for specified object fields")...)
	}
	if n.Items != nil {
		faults = append(faults, n.Items.validateSchema(path.Child("items"), "for specified array items")...)
	}
	return slices.Concat(faults, n.validateListKeys(path), n.validateRuleSyntax(path))
}

var schemaTypes = []string{"array", "boolean", "integer", "number", "object", "string"}

func (n *node) validateListKeys(path *field.Path) (faults field.ErrorList) {
	if n.ListType != "map" || n.Items == nil {
		return nil
	}
	if len(n.ListKeys) == 0 {
		return field.ErrorList{field.Required(path.Child("x-kubernetes-list-map-keys"), "must not be empty if x-kubernetes-list-type is map")}
	}
	for _, key := range n.ListKeys {
		if property := n.Items.Properties[key]; property == nil {
			faults = append(faults, field.Invalid(path.Child("x-kubernetes-list-map-keys"), n.ListKeys, "entries must all be names of item properties"))
		} else if property.Default == nil && !slices.Contains(n.Items.Required, key) {
			faults = append(faults, field.Required(path.Child("items", "properties").Key(key).Child("default"),
				"this property is in x-kubernetes-list-map-keys, so it must have a default or be a required property"))
		}
	}
	return faults
}

func (n *node) validateRuleSyntax(path *field.Path) (faults field.ErrorList) {
	for i, r := range n.Rules {
		at := path.Child("x-kubernetes-validations").Index(i).Child("rule")
		if r == nil {
			faults = append(faults, field.Required(at, "rule is not specified"))
		} else if _, issues := ruleEnv().Parse(r.Rule); issues.Err() != nil {
			faults = append(faults, field.Invalid(at, r.Rule, "compilation failed: "+issues.Err().Error()))
		}
	}
	return faults
}

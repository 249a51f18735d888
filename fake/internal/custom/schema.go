package custom

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// compiled is the schema of one version, in the forms that the API server's packages take.
type compiled struct {
	structural *structuralschema.Structural
	// whole and status check the keywords of OpenAPI. status is nil if the schema has no status.
	whole, status validation.SchemaValidator
	// rules is nil if the schema has no x-kubernetes-validations.
	rules *cel.Validator
}

func compile(source *apiextensionsv1.JSONSchemaProps) (*compiled, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(source, &internal, nil); err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(internal.DeepCopy())
	if err != nil {
		return nil, err
	}
	if err := defaulting.PruneDefaults(structural); err != nil {
		return nil, err
	}
	s := &compiled{structural: structural, rules: cel.NewValidator(structural, true, celconfig.PerCallLimit)}
	if s.whole, _, err = validation.NewSchemaValidator(&internal); err != nil {
		return nil, err
	}
	if status, ok := internal.Properties["status"]; ok {
		s.status, _, err = validation.NewSchemaValidator(&status)
	}
	return s, err
}

// prune drops the nulls that have no meaning and the unknown fields, and returns the paths of the latter.
func (f *format) prune(obj runtime.Object) (unknown []string, err error) {
	s, err := f.schema()
	if err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", f.gvk.Kind, err)
	}
	fields := content(obj)
	meta, hasMeta, inMeta, err := objectmeta.GetObjectMetaWithOptions(fields, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, err
	}
	inBody := pruning.PruneWithOptions(fields, s.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(fields, s.structural)
	fault, inEmbedded := objectmeta.CoerceWithOptions(nil, fields, s.structural, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if fault != nil {
		return nil, fault
	}
	if hasMeta {
		err = objectmeta.SetObjectMeta(fields, meta)
	}
	return slices.Concat(inMeta, inBody, inEmbedded), err
}

package builtin

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/kconverge/kconverge/fake/internal/custom"
	"github.com/kconverge/kconverge/fake/internal/kind"
)

type definition = apiextensionsv1.CustomResourceDefinition

var definitionRules = rules[*definition]{
	defaults: apiextensionsv1.SetObjectDefaults_CustomResourceDefinition,
	prepare: func(_ kind.Cluster, crd, _ *definition) error {
		stored := &crd.Status.StoredVersions
		i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })
		if i >= 0 && !slices.Contains(*stored, crd.Spec.Versions[i].Name) {
			*stored = append(*stored, crd.Spec.Versions[i].Name)
		}
		return nil
	},
	changed: specChanged[*definition],
	validate: func(f *faults, crd, old *definition) {
		if old == nil {
			f.add(crdvalidation.ValidateCustomResourceDefinition(context.Background(), f.internal(crd))...)
		} else {
			f.add(crdvalidation.ValidateCustomResourceDefinitionUpdate(context.Background(), f.internal(crd), f.internal(old))...)
		}
	},
	validateStatus: func(f *faults, crd, old *definition) {
		f.add(custom.ValidateDefinitionStatus(f.internal(crd), f.internal(old))...)
	},
	warn: unknownFormats,
}

// internal gives a CRD the type that the server's validation takes.
func (f *faults) internal(crd *definition) *apiextensions.CustomResourceDefinition {
	var converted apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd.DeepCopy(), &converted, nil); err != nil {
		f.invalid(specPath, field.OmitValueType{}, err.Error())
	}
	return &converted
}

// unknownFormats warns of each format that the server will not check.
func unknownFormats(crd *definition) (warnings []string) {
	crdvalidation.HasSchemaWith(&new(faults).internal(crd).Spec, func(root *apiextensions.JSONSchemaProps) bool {
		return crdvalidation.SchemaHas(root, func(s *apiextensions.JSONSchemaProps) bool {
			for _, name := range schemavalidation.GetUnrecognizedFormats(new(spec.Schema).Typed(s.Type, s.Format), environment.DefaultCompatibilityVersion()) {
				warnings = append(warnings, fmt.Sprintf("unrecognized format %q", name))
			}
			return false
		})
	})
	return warnings
}

package custom

import (
	"context"
	"errors"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Two of the server's functions take a context in later releases of its module, and none in the
// release that go.mod names. Each is called here in the way that the release at hand asks for.

// ValidateDefinitionStatus checks a write to the status of a CRD.
func ValidateDefinitionStatus(crd, old *apiextensions.CustomResourceDefinition) field.ErrorList {
	type definition = *apiextensions.CustomResourceDefinition
	switch validate := any(crdvalidation.ValidateUpdateCustomResourceDefinitionStatus).(type) {
	case func(definition, definition) field.ErrorList:
		return validate(crd, old)
	case func(context.Context, definition, definition) field.ErrorList:
		return validate(context.Background(), crd, old)
	}
	return unknownRelease()
}

// validateEmbedded checks the kind and the metadata of the resources that an object embeds.
func validateEmbedded(content map[string]any, s *structuralschema.Structural) field.ErrorList {
	switch validate := any(objectmeta.Validate).(type) {
	case func(*field.Path, any, *structuralschema.Structural, bool) field.ErrorList:
		return validate(nil, content, s, false)
	case func(context.Context, *field.Path, any, *structuralschema.Structural, bool) field.ErrorList:
		return validate(context.Background(), nil, content, s, false)
	}
	return unknownRelease()
}

func unknownRelease() field.ErrorList {
	return field.ErrorList{field.InternalError(nil, errors.New(
		"the fake cluster does not know this release of k8s.io/apiextensions-apiserver; upgrade kconverge"))}
}

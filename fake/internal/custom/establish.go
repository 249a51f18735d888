package custom

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

type condition = apiextensionsv1.CustomResourceDefinitionCondition

// Establish gives a CRD the status that a server's controllers give it. It is established once it has
// names that none of the others in its group has, and it stays so if a later change of names is refused.
func Establish(crd *apiextensionsv1.CustomResourceDefinition, others []*apiextensionsv1.CustomResourceDefinition) {
	accepted := acceptNames(crd, others)
	apihelpers.SetCRDCondition(crd, accepted)
	if accepted.Status == apiextensionsv1.ConditionTrue {
		apihelpers.SetCRDCondition(crd, condition{
			Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue,
			Reason: "InitialNamesAccepted", Message: "the initial names have been accepted",
		})
	} else if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		apihelpers.SetCRDCondition(crd, condition{
			Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionFalse, Reason: "NotAccepted", Message: "not all names are accepted",
		})
	}
	if apihelpers.IsProtectedCommunityGroup(crd.Spec.Group) {
		apihelpers.SetCRDCondition(crd, approval(crd))
	}
}

// acceptNames copies to the status each name that is free. The condition reports the last that is not.
func acceptNames(crd *apiextensionsv1.CustomResourceDefinition, others []*apiextensionsv1.CustomResourceDefinition) condition {
	var resources, kinds []string
	for _, other := range others {
		names := other.Status.AcceptedNames
		resources = append(append(resources, names.Plural, names.Singular), names.ShortNames...)
		kinds = append(kinds, names.Kind, names.ListKind)
	}
	result := condition{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue, Reason: "NoConflicts", Message: "no conflicts found"}
	free := func(reason string, taken []string, names ...string) bool {
		var clashes []error
		for _, name := range names {
			if slices.Contains(taken, name) {
				clashes = append(clashes, fmt.Errorf("%q is already in use", name))
			}
		}
		if len(clashes) > 0 {
			result.Status, result.Reason, result.Message = apiextensionsv1.ConditionFalse, reason, utilerrors.NewAggregate(clashes).Error()
		}
		return len(clashes) == 0
	}
	want, have := crd.Spec.Names, &crd.Status.AcceptedNames
	if free("PluralConflict", resources, want.Plural) {
		have.Plural = want.Plural
	}
	if free("SingularConflict", resources, want.Singular) {
		have.Singular = want.Singular
	}
	if free("ShortNamesConflict", resources, want.ShortNames...) {
		have.ShortNames = want.ShortNames
	}
	if free("KindConflict", kinds, want.Kind) {
		have.Kind = want.Kind
	}
	if free("ListKindConflict", kinds, want.ListKind) {
		have.ListKind = want.ListKind
	}
	have.Categories = want.Categories
	return result
}

// approval tells whether the Kubernetes project approved a CRD in one of its own groups, such as the Gateway API's.
func approval(crd *apiextensionsv1.CustomResourceDefinition) condition {
	state, message := apihelpers.GetAPIApprovalState(crd.Annotations)
	result := condition{
		Type:   apiextensionsv1.KubernetesAPIApprovalPolicyConformant,
		Status: apiextensionsv1.ConditionFalse, Reason: "UnapprovedAnnotation", Message: message,
	}
	if state == apihelpers.APIApproved {
		result.Status, result.Reason = apiextensionsv1.ConditionTrue, "ApprovedAnnotation"
	}
	return result
}

package server

import (
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// command serves a POST whose body is not stored, but asks the server to do or to answer something.
func (c *call) command(obj kind.Object) (reply, error) {
	if err := c.needNamespace(); err != nil {
		return reply{}, err
	}
	obj, err := c.askMutators(admissionv1.Create, obj, nil)
	if err != nil {
		return reply{}, err
	}
	if validate := c.view().Rules.Validate; validate != nil {
		if faults := validate(obj, nil); len(faults) > 0 {
			named := c.view().GVK.GroupKind()
			if named.Group == authorizationv1.GroupName {
				// A server has lost the kind of a review by the time that it refuses one.
				named.Kind = ""
			}
			return reply{}, apierrors.NewInvalid(named, "", faults)
		}
	}
	if err := c.askValidators(admissionv1.Create, obj, nil); err != nil {
		return reply{}, err
	}
	done := reply{code: http.StatusCreated, value: metav1.Status{
		TypeMeta: metaType("Status"), Status: metav1.StatusSuccess, Code: http.StatusCreated,
	}}
	answered := reply{code: http.StatusCreated, value: obj}
	switch obj := obj.(type) {
	case *policyv1.Eviction:
		return done, c.evict(obj)
	case *corev1.Binding:
		return done, c.bind(obj)
	case *authenticationv1.TokenRequest:
		return answered, c.requestToken(obj)
	case *authenticationv1.TokenReview:
		if obj.Spec.Token == "" {
			return reply{}, apierrors.NewBadRequest("token is required for TokenReview in authentication")
		}
		obj.Status = c.reviewToken(obj.Spec)
	case *authenticationv1.SelfSubjectReview:
		obj.ObjectMeta, obj.Status.UserInfo = metav1.ObjectMeta{CreationTimestamp: metav1.Now()}, c.user
	case *authorizationv1.SubjectAccessReview:
		obj.Status = c.reviewAccess(subjectOf(obj.Spec), obj.Spec.ResourceAttributes, obj.Spec.NonResourceAttributes)
	case *authorizationv1.LocalSubjectAccessReview:
		obj.Status = c.reviewAccess(subjectOf(obj.Spec), obj.Spec.ResourceAttributes, obj.Spec.NonResourceAttributes)
	case *authorizationv1.SelfSubjectAccessReview:
		obj.Status = c.reviewAccess(c.user, obj.Spec.ResourceAttributes, obj.Spec.NonResourceAttributes)
	case *authorizationv1.SelfSubjectRulesReview:
		if obj.Spec.Namespace == "" {
			return reply{}, apierrors.NewBadRequest("no namespace on request")
		}
		*obj = authorizationv1.SelfSubjectRulesReview{TypeMeta: obj.TypeMeta, Status: c.reviewRules(obj.Spec.Namespace)}
	}
	return answered, nil
}

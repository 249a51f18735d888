package builtin

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// subresource builds one of a kind's Extra.
type subresource func() kind.Subresource

// taking returns a subresource to which a client posts a command.
func taking(name string, gv schema.GroupVersion, r row) subresource {
	return func() kind.Subresource {
		r.traits |= kind.Command
		return kind.Subresource{Name: name, Command: r.build(gv.WithKind(r.kind))}
	}
}

var (
	podCommands = []subresource{
		taking("binding", corev1.SchemeGroupVersion, row{kind: "Binding"}),
		taking("eviction", policyv1.SchemeGroupVersion, row{kind: "Eviction"}),
	}
	tokenCommand = []subresource{taking("token", authenticationv1.SchemeGroupVersion, row{kind: "TokenRequest", rules: tokenRequestRules})}
)

var tokenRequestRules = rules[*authenticationv1.TokenRequest]{
	defaults: func(r *authenticationv1.TokenRequest) { fillPointer(&r.Spec.ExpirationSeconds, 3600) },
	validate: func(f *faults, r, _ *authenticationv1.TokenRequest) {
		seconds, at := *r.Spec.ExpirationSeconds, specPath.Child("expirationSeconds")
		f.check(seconds >= 600, at, seconds, "may not specify a duration less than 10 minutes")
		f.check(seconds <= 1<<32, at, seconds, "may not specify a duration larger than 2^32 seconds")
	},
}

var accessReviewRules = rules[*authorizationv1.SubjectAccessReview]{
	validate: func(f *faults, r, _ *authorizationv1.SubjectAccessReview) { f.accessReview(r.Spec) },
}

var selfAccessReviewRules = rules[*authorizationv1.SelfSubjectAccessReview]{
	validate: func(f *faults, r, _ *authorizationv1.SelfSubjectAccessReview) {
		f.attributes(r.Spec.ResourceAttributes, r.Spec.NonResourceAttributes)
	},
}

var localAccessReviewRules = rules[*authorizationv1.LocalSubjectAccessReview]{
	validate: func(f *faults, r, _ *authorizationv1.LocalSubjectAccessReview) {
		f.accessReview(r.Spec)
		if resource := r.Spec.ResourceAttributes; resource != nil {
			f.check(resource.Namespace == r.Namespace, field.NewPath("spec.resourceAttributes.namespace"), resource.Namespace, "must match metadata.namespace")
		}
		f.check(r.Spec.NonResourceAttributes == nil, field.NewPath("spec.nonResourceAttributes"), r.Spec.NonResourceAttributes,
			"disallowed on this kind of request")
	},
}

func (f *faults) accessReview(spec authorizationv1.SubjectAccessReviewSpec) {
	f.attributes(spec.ResourceAttributes, spec.NonResourceAttributes)
	f.check(spec.User != "" || len(spec.Groups) > 0, specPath.Child("user"), spec.User, "at least one of user or group must be specified")
}

func (f *faults) attributes(resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes) {
	f.check(resource == nil || path == nil, specPath.Child("nonResourceAttributes"), path, "cannot be specified in combination with resourceAttributes")
	f.check(resource != nil || path != nil, specPath.Child("resourceAttributes"), resource,
		"exactly one of nonResourceAttributes or resourceAttributes must be specified")
}

package builtin

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/cert"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

type (
	signingRequest   = certificatesv1.CertificateSigningRequest
	signingCondition = certificatesv1.CertificateSigningRequestCondition
)

var signingRequestRules = rules[*signingRequest]{
	prepare: func(c kind.Cluster, r, old *signingRequest) error {
		if old != nil {
			// A change of the spec is accepted and discarded.
			r.Spec = old.Spec
			return nil
		}
		r.Spec.Username, r.Spec.UID, r.Spec.Groups, r.Spec.Extra = c.User.Username, c.User.UID, c.User.Groups, nil
		for key, values := range c.User.Extra {
			if r.Spec.Extra == nil {
				r.Spec.Extra = map[string]certificatesv1.ExtraValue{}
			}
			r.Spec.Extra[key] = certificatesv1.ExtraValue(values)
		}
		return nil
	},
	validate: func(f *faults, r, _ *signingRequest) {
		if err := checkCertificateRequest(r.Spec.Request); err != nil {
			f.invalid(specPath.Child("request"), r.Spec.Request, err.Error())
		}
		f.require(len(r.Spec.Usages) > 0, specPath.Child("usages"), "")
		if name, at := r.Spec.SignerName, specPath.Child("signerName"); f.require(name != "", at, "") {
			f.check(strings.Count(name, "/") == 1, at, name,
				"must be a fully qualified domain and path of the form 'example.com/signer-name'")
		}
		if seconds := r.Spec.ExpirationSeconds; seconds != nil {
			f.check(*seconds >= 600, specPath.Child("expirationSeconds"), *seconds, "may not specify a duration less than 600 seconds (10 minutes)")
		}
	},
	prepareStatus: stampConditions,
	validateStatus: func(f *faults, r, old *signingRequest) {
		validateSigningStatus(f, r, old)
		// A signer writes the certificate, and cannot approve or deny.
		for _, verdict := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
			is := func(c signingCondition) bool { return c.Type == verdict }
			f.forbid(slices.ContainsFunc(r.Status.Conditions, is) && !slices.ContainsFunc(old.Status.Conditions, is),
				conditionsPath, fmt.Sprintf("updates may not add a condition of type %q", verdict))
		}
	},
}

// approval is the subresource through which an approver writes the conditions, and nothing else.
var approval = []subresource{func() kind.Subresource {
	edit := kind.Subresource{Name: "approval", Resets: []string{"spec", "status.certificate"}}
	rules[*signingRequest]{
		prepare: func(_ kind.Cluster, r, old *signingRequest) error {
			r.Spec, r.Status.Certificate = old.Spec, old.Status.Certificate
			stampConditions(r, old)
			return nil
		},
		validate: validateSigningStatus,
	}.install(&edit.Rules, nil)
	return edit
}}

func checkCertificateRequest(data []byte) error {
	block, _ := pem.Decode(data)
	if block == nil || block.Type != cert.CertificateRequestBlockType {
		return errors.New("PEM block type must be CERTIFICATE REQUEST")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	return request.CheckSignature()
}

// stampConditions fills in the times that a client left out.
func stampConditions(r, old *signingRequest) {
	now := metav1.Now()
	for i := range r.Status.Conditions {
		c := &r.Status.Conditions[i]
		fill(&c.LastUpdateTime, now)
		for _, before := range old.Status.Conditions {
			if before.Type == c.Type && before.Status == c.Status {
				fill(&c.LastTransitionTime, before.LastTransitionTime)
			}
		}
		fill(&c.LastTransitionTime, now)
	}
}

func validateSigningStatus(f *faults, r, old *signingRequest) {
	final := []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed}
	seen := map[certificatesv1.RequestConditionType]bool{}
	for i, c := range r.Status.Conditions {
		at := conditionsPath.Index(i)
		f.require(c.Type != "", at.Child("type"), "")
		if f.require(c.Status != "", at.Child("status"), "") && slices.Contains(final, c.Type) {
			oneOf(f, at.Child("status"), c.Status, corev1.ConditionTrue)
		}
		unique(f, seen, at.Child("type"), c.Type)
		if c.Type == certificatesv1.CertificateApproved || c.Type == certificatesv1.CertificateDenied {
			both := seen[certificatesv1.CertificateApproved] && seen[certificatesv1.CertificateDenied]
			f.check(!both, conditionsPath, c.Type, "Approved and Denied conditions are mutually exclusive")
		}
	}
	for _, c := range old.Status.Conditions {
		f.forbid(slices.Contains(final, c.Type) && !seen[c.Type], conditionsPath, fmt.Sprintf("updates may not remove a condition of type %q", c.Type))
	}
	if at := field.NewPath("status", "certificate"); !same(r.Status.Certificate, old.Status.Certificate) {
		_, err := cert.ParseCertsPEM(r.Status.Certificate)
		f.check(err == nil || len(r.Status.Certificate) == 0, at, "<certificate data>", "must contain at least one CERTIFICATE PEM block")
		f.forbid(len(old.Status.Certificate) > 0, at, "updates may not modify existing certificate content")
	}
}

package rbac

import (
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// CheckSigner refuses to approve or sign a CertificateSigningRequest, unless the user has that verb
// on its signer or on all signers of its domain. It lets every other write pass.
func (p Policy) CheckSigner(who authenticationv1.UserInfo, subresource string, obj, old kind.Object) error {
	before, ok := old.(*certificatesv1.CertificateSigningRequest)
	if !ok {
		return nil
	}
	changesStatus := !equality.Semantic.DeepEqual(obj.(*certificatesv1.CertificateSigningRequest).Status, before.Status)
	var verb string
	switch {
	case subresource == "approval":
		verb = "approve"
	case subresource == "status" && changesStatus:
		verb = "sign"
	default:
		return nil
	}
	signer := before.Spec.SignerName
	domain, _, _ := strings.Cut(signer, "/")
	for _, name := range []string{signer, domain + "/*"} {
		if allowed, _ := p.Allows(who, Action{Verb: verb, Group: certificatesv1.GroupName, Resource: "signers", Name: name}); allowed {
			return nil
		}
	}
	return apierrors.NewForbidden(certificatesv1.Resource("certificatesigningrequests"), before.Name,
		fmt.Errorf("user not permitted to %s requests with signerName %q", verb, signer))
}

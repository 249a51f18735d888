package cluster

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// CheckRight returns the refusal that a request would get, if the authoriser says that we may not make
// it. A review that fails says nothing of the right, which then shows when the request is made.
func (c *Cluster) CheckRight(ctx context.Context, verb string, at Address) *Refusal {
	reviews := Address{Kind: authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), Resource: "selfsubjectaccessreviews"}
	review := map[string]any{
		"apiVersion": reviews.Kind.GroupVersion().String(), "kind": reviews.Kind.Kind,
		"spec": map[string]any{"resourceAttributes": map[string]any{
			"verb": verb, "group": at.Kind.Group, "resource": at.Resource, "namespace": at.Namespace, "name": at.Name,
		}},
	}
	reply, err := c.client.Create(ctx, reviews, review, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil && jsonval.Get(reply, "status", "allowed") == false {
		return classify(verb, at, apierrors.NewForbidden(at.GroupVersionResource().GroupResource(), at.Name, fmt.Errorf("the role does not allow %s", verb)))
	}
	return nil
}

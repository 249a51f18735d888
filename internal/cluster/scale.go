package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/kinds"
)

// FindScale completes a custom kind's resource with the field that its CRD names for the replica count.
// If the CRD cannot be read, mustGuess says whether the kind may have such a field all the same.
func (c *Cluster) FindScale(ctx context.Context, at Address, resource Resource) (_ Resource, mustGuess bool, _ error) {
	crd, refusal := c.Get(ctx, Address{Kind: kinds.CRD.WithVersion("v1"), Resource: "customresourcedefinitions", Name: resource.GroupResource().String()})
	switch {
	case refusal == nil:
		resource.Replicas = kinds.ReplicasField(crd, at.Kind.Version)
		c.Resources.Amend(at.Kind, resource)
		return resource, false, nil
	case mayPassNextTime(refusal):
		return resource, false, fmt.Errorf("its CRD says which field holds its replicas: %w", refusal)
	case resource.Scale == Present:
		return resource, true, nil
	}

	// Without discovery, only the subresource itself can tell.
	scale, refusal := c.Get(ctx, at.Sub("scale"))
	if refusal != nil && mayPassNextTime(refusal) {
		return resource, false, refusal
	}
	// Without the permission to know, keeping the replicas is the safe mistake.
	isDenied := refusal != nil && refusal.Reason == Denied
	if scale["kind"] != "Scale" {
		return resource, isDenied, nil // A lasting refusal is the answer.
	}
	resource.Scale = Present
	c.Resources.Amend(at.Kind, resource)
	return resource, true, nil
}

// mayPassNextTime reports whether a read failed for a passing reason, such as a time-out. A 400 is how
// controller-runtime's fake answers for the scale of a custom kind.
func mayPassNextTime(refusal *Refusal) bool {
	return refusal.Reason == Other && !apierrors.IsBadRequest(refusal)
}

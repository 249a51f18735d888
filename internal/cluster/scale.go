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
	switch scale, refusal := c.Get(ctx, at.Sub("scale")); {
	case refusal != nil && mayPassNextTime(refusal):
		return resource, false, refusal
	case refusal != nil:
		// Without the permission to know, keeping the replicas is the safe mistake.
		return resource, refusal.Reason == Denied, nil
	case scale["kind"] != "Scale":
		return resource, false, nil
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

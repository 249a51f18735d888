package reconcile

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// isScalable reports whether a custom resource has a scale subresource. Where discovery is not at
// hand it asks the server, but only if replicas could be pruned.
func (a *attempt) isScalable(ctx context.Context) (bool, error) {
	switch {
	case a.isBuiltIn():
		return false, nil
	case a.resource.Scalable != nil:
		return *a.resource.Scalable, nil
	case jsonval.Get(a.live.object, "spec", "replicas") == nil || jsonval.Get(a.desired, "spec", "replicas") != nil:
		return false, nil
	}
	scale, err := a.endpoint().Get(ctx, a.result.Ref.Name, metav1.GetOptions{}, "scale")
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return false, a.failed("read", err)
	}
	// Without the permission to know, keeping the replicas is the safe mistake.
	scalable := apierrors.IsForbidden(err) || err == nil && scale.GetKind() == "Scale"
	// A 404 may also mean that this object has just gone.
	if scalable {
		a.resource.Scalable = &scalable
		a.resources.Amend(a.gvk, a.resource)
	}
	return scalable, nil
}

// goneVersions lists the API versions in a custom resource's managedFields that are not served.
// It asks for the object in each, since a mapper or discovery may be out of date.
func (a *attempt) goneVersions(ctx context.Context) (gone []string, err error) {
	if a.isBuiltIn() {
		return nil, nil
	}
	ref := a.result.Ref
	asked := []string{ref.APIVersion}
	for _, item := range fields.Raw(a.live.object) {
		entry, _ := item.(map[string]any)
		apiVersion := jsonval.String(entry, "apiVersion")
		if slices.Contains(asked, apiVersion) || !apiVersionForm.MatchString(apiVersion) {
			continue
		}
		asked = append(asked, apiVersion)
		resource := a.resource.GroupVersionResource
		resource.Version = schema.FromAPIVersionAndKind(apiVersion, ref.Kind).Version
		_, err := a.client.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			gone = append(gone, apiVersion)
		} else if err != nil {
			return nil, a.failed("read", err)
		}
	}
	return gone, nil
}

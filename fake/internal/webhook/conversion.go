package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

const conversionTimeout = 30 * time.Second

// Convert has a CRD's webhook give obj in another version.
func (c Caller) Convert(hook *apiextensionsv1.WebhookConversion, obj *unstructured.Unstructured, to schema.GroupVersion) (*unstructured.Unstructured, error) {
	from := obj.GroupVersionKind()
	target := Target{URL: hook.ClientConfig.URL, CABundle: hook.ClientConfig.CABundle}
	if service := hook.ClientConfig.Service; service != nil {
		target.Service = &admissionregistrationv1.ServiceReference{Namespace: service.Namespace, Name: service.Name, Path: service.Path, Port: service.Port}
	}
	if !c.Reaches(target) {
		return nil, kind.NotModelled("the conversion webhook of %s, from %s to %s, unless Options.Webhooks or Options.Envtest lets it call that",
			from.GroupKind(), from.Version, to.Version)
	}
	review := apiextensionsv1.ConversionReview{Request: &apiextensionsv1.ConversionRequest{
		UID: uuid.NewUUID(), DesiredAPIVersion: to.String(), Objects: []runtime.RawExtension{{Object: obj}},
	}}
	review.APIVersion, review.Kind = apiextensionsv1.GroupName+"/"+reviewVersion(hook.ConversionReviewVersions), "ConversionReview"
	var answer apiextensionsv1.ConversionReview
	err := c.post(context.Background(), target, conversionTimeout, review, &answer)
	if err == nil {
		err = verifyConversion(review, answer)
	}
	if err != nil {
		// The webhook's own status code is not the client's business, so the error is not wrapped.
		return nil, fmt.Errorf("conversion webhook for %v failed: %s", from, err.Error())
	}
	converted, err := readConverted(obj, to, answer.Response.ConvertedObjects)
	if err != nil {
		return nil, fmt.Errorf("conversion webhook for %v returned %w", from, err)
	}
	return converted, nil
}

func verifyConversion(review, answer apiextensionsv1.ConversionReview) error {
	response, strict := answer.Response, review.GroupVersionKind().Version == "v1"
	switch {
	case strict && answer.TypeMeta != review.TypeMeta:
		return fmt.Errorf("expected webhook response of %v, got %v", review.GroupVersionKind(), answer.GroupVersionKind())
	case response == nil:
		return errors.New("no response provided")
	case strict && response.UID != review.Request.UID:
		return fmt.Errorf("expected response.uid=%q, got %q", review.Request.UID, response.UID)
	case response.Result.Status != metav1.StatusSuccess:
		return errors.New(cmp.Or(response.Result.Message, fmt.Sprintf("response.result.status was '%s', not 'Success'", response.Result.Status)))
	}
	return nil
}

// readConverted checks the webhook's object. Of the metadata, a webhook may change only labels and annotations.
func readConverted(original *unstructured.Unstructured, to schema.GroupVersion, objects []runtime.RawExtension) (*unstructured.Unstructured, error) {
	if len(objects) != 1 {
		return nil, fmt.Errorf("%d objects, expected 1", len(objects))
	}
	converted := &unstructured.Unstructured{}
	if err := converted.UnmarshalJSON(objects[0].Raw); err != nil {
		return nil, fmt.Errorf("invalid object: %w", err)
	}
	if got := converted.GroupVersionKind().GroupVersion(); got != to {
		return nil, fmt.Errorf("invalid object at index 0: invalid groupVersion (expected %v, received %v)", to, got)
	}
	for _, same := range []struct{ what, before, after string }{
		{"kind", original.GetKind(), converted.GetKind()},
		{"name", original.GetName(), converted.GetName()},
		{"namespace", original.GetNamespace(), converted.GetNamespace()},
		{"UID", string(original.GetUID()), string(converted.GetUID())},
	} {
		if same.before != same.after {
			return nil, fmt.Errorf("invalid object: must have the same %s: %v != %v", same.what, same.before, same.after)
		}
	}
	labels, annotations := converted.GetLabels(), converted.GetAnnotations()
	delete(converted.Object, "metadata")
	if metadata, ok := original.Object["metadata"]; ok {
		converted.Object["metadata"] = runtime.DeepCopyJSONValue(metadata)
	}
	converted.SetLabels(labels)
	converted.SetAnnotations(annotations)
	return converted, nil
}

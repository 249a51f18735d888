package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Hook is one admission webhook. A validating one has the same fields as a mutating one, less ReinvocationPolicy.
type Hook struct {
	admissionregistrationv1.MutatingWebhook
	mutating bool
}

// Mutating returns the cluster's mutating webhooks, in the order in which they are called.
func (c Caller) Mutating(objects kind.Objects) (hooks []Hook) {
	for _, obj := range objects.All(admissionregistrationv1.Resource("mutatingwebhookconfigurations")) {
		for _, w := range obj.(*admissionregistrationv1.MutatingWebhookConfiguration).Webhooks {
			if c.Reaches(w.ClientConfig) {
				hooks = append(hooks, Hook{w, true})
			}
		}
	}
	return hooks
}

// Validating returns the cluster's validating webhooks.
func (c Caller) Validating(objects kind.Objects) (hooks []Hook) {
	for _, obj := range objects.All(admissionregistrationv1.Resource("validatingwebhookconfigurations")) {
		for _, w := range obj.(*admissionregistrationv1.ValidatingWebhookConfiguration).Webhooks {
			if c.Reaches(w.ClientConfig) {
				hooks = append(hooks, Hook{MutatingWebhook: admissionregistrationv1.MutatingWebhook{
					Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
					NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
					TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions,
				}})
			}
		}
	}
	return hooks
}

func (h Hook) ignoresFailure() bool { return *h.FailurePolicy == admissionregistrationv1.Ignore }

// Admit asks a webhook about a request. An error is the server's reply to that request: a denial,
// or a failure that the webhook's policy does not ignore. Warnings can come with it.
func (c Caller) Admit(ctx context.Context, hook Hook, request admissionv1.AdmissionRequest) (patch []byte, warnings []string, err error) {
	response, err := c.review(ctx, hook, request)
	switch {
	case err != nil && hook.ignoresFailure():
		return nil, nil, nil
	case err != nil:
		return nil, nil, apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", hook.Name, err))
	case !response.Allowed:
		return nil, response.Warnings, denial(hook.Name, response.Result)
	}
	return response.Patch, response.Warnings, nil
}

func (c Caller) review(ctx context.Context, hook Hook, request admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	request.UID = uuid.NewUUID()
	review := admissionv1.AdmissionReview{Request: &request}
	review.APIVersion, review.Kind = admissionv1.GroupName+"/"+reviewVersion(hook.AdmissionReviewVersions), "AdmissionReview"
	var answer admissionv1.AdmissionReview
	if err := c.post(ctx, hook.ClientConfig, time.Duration(*hook.TimeoutSeconds)*time.Second, review, &answer); err != nil {
		return nil, fmt.Errorf("failed to call webhook: %w", err)
	}
	if err := hook.verify(review, answer); err != nil {
		return nil, fmt.Errorf("received invalid webhook response: %w", err)
	}
	return answer.Response, nil
}

// reviewVersion picks the first version that the server knows. Both have the same fields.
func reviewVersion(accepted []string) string {
	if i := slices.IndexFunc(accepted, func(version string) bool { return version == "v1" || version == "v1beta1" }); i >= 0 {
		return accepted[i]
	}
	return "v1"
}

func (h Hook) verify(review, answer admissionv1.AdmissionReview) error {
	response := answer.Response
	switch {
	case response == nil:
		return errors.New("webhook response was absent")
	case review.GroupVersionKind().Version == "v1beta1":
		// The stricter rules below came with v1.
		return nil
	case response.UID != review.Request.UID:
		return fmt.Errorf("expected response.uid=%q, got %q", review.Request.UID, response.UID)
	case answer.TypeMeta != review.TypeMeta:
		return fmt.Errorf("expected webhook response of %v, got %v", review.GroupVersionKind(), answer.GroupVersionKind())
	case !h.mutating && len(response.Patch) > 0:
		return errors.New("validating webhook may not return response.patch")
	case len(response.Patch) > 0 && response.PatchType == nil:
		return errors.New("webhook returned response.patch but not response.patchType")
	case len(response.Patch) == 0 && response.PatchType != nil:
		return errors.New("webhook returned response.patchType but not response.patch")
	}
	return nil
}

func denial(name string, result *metav1.Status) error {
	var status metav1.Status
	if result != nil {
		status = *result
	}
	explanation := " without explanation"
	if given := cmp.Or(status.Message, string(status.Reason)); given != "" {
		explanation = ": " + given
	}
	status.Message = fmt.Sprintf("admission webhook %q denied the request%s", name, explanation)
	status.Code = max(status.Code, http.StatusBadRequest)
	return &apierrors.StatusError{ErrStatus: status}
}

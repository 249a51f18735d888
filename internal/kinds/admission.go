package kinds

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
)

var resourceQuota = schema.GroupKind{Kind: "ResourceQuota"}

// IsAdmission reports whether an object of the kind may refuse a write, and is named in that refusal.
func IsAdmission(kind schema.GroupKind) bool {
	return kind.Group == admissionv1.GroupName || kind == resourceQuota
}

func isWebhookConfiguration(kind schema.GroupKind) bool {
	return kind.Group == admissionv1.GroupName && strings.HasSuffix(kind.Kind, "WebhookConfiguration")
}

// HasRefused reports whether an error is the refusal of this webhook configuration, admission policy,
// binding or quota. The server says who refused only in its message.
// See dispatcher.Dispatch in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/policy/validating/dispatcher.go
// and CheckRequest in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/resourcequota/controller.go
func HasRefused(kind schema.GroupKind, obj map[string]any, err error) bool {
	var phrases []string
	switch name := jsonval.String(obj, "metadata", "name"); {
	case obj == nil || !IsAdmission(kind):
	case kind == resourceQuota:
		phrases = []string{" quota: " + name + ",", " quota: " + name + ":"}
	case isWebhookConfiguration(kind):
		for _, webhook := range webhooksOf(obj) {
			phrases = append(phrases, `webhook "`+jsonval.String(webhook, "name")+`"`)
		}
	case strings.HasSuffix(kind.Kind, "Binding"):
		phrases = []string{"with binding '" + name + "'"}
	default:
		phrases = []string{"Policy '" + name + "'", "policy '" + name + "'"}
	}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// IsUnreachableWebhook reports whether an error says that an admission webhook did not answer.
// See ErrCallingWebhook in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/util/webhook/error.go
func IsUnreachableWebhook(err error) bool {
	return strings.Contains(err.Error(), `failed calling webhook "`)
}

// IsConversionFailure reports whether an error says that a CRD's conversion webhook did not answer.
// See https://github.com/kubernetes/apiextensions-apiserver/blob/v0.34.3/pkg/apiserver/conversion/webhook_converter.go
func IsConversionFailure(err error) bool {
	return err != nil && strings.Contains(err.Error(), "conversion webhook for ")
}

// ServicesCalledBy lists the Services of a webhook configuration, or of a CRD's conversion webhook.
func ServicesCalledBy(obj map[string]any) (services []Reference) {
	for _, webhook := range append(webhooksOf(obj), jsonval.Map(obj, "spec", "conversion", "webhook")) {
		if ref := jsonval.Map(webhook, "clientConfig", "service"); ref != nil {
			services = append(services, Reference{Kind: service.Kind, Namespace: jsonval.String(ref, "namespace"), Name: jsonval.String(ref, "name")})
		}
	}
	return services
}

func webhooksOf(obj map[string]any) (webhooks []map[string]any) {
	items, _ := obj["webhooks"].([]any)
	for _, item := range items {
		webhook, _ := item.(map[string]any)
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

package builtin

import (
	"reflect"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var validatingWebhookRules = rules[*registrationv1.ValidatingWebhookConfiguration]{
	defaults: func(c *registrationv1.ValidatingWebhookConfiguration) {
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			fillPointer(&w.FailurePolicy, registrationv1.Fail)
			fillPointer(&w.MatchPolicy, registrationv1.Equivalent)
			fillPointer(&w.NamespaceSelector, metav1.LabelSelector{})
			fillPointer(&w.ObjectSelector, metav1.LabelSelector{})
			fillPointer(&w.TimeoutSeconds, 10)
			defaultWebhookTarget(w.ClientConfig, w.Rules)
		}
	},
	changed: func(c, old *registrationv1.ValidatingWebhookConfiguration) bool {
		return !reflect.DeepEqual(c.Webhooks, old.Webhooks)
	},
	validate: func(f *faults, c, _ *registrationv1.ValidatingWebhookConfiguration) {
		for i, w := range c.Webhooks {
			f.webhook(i, w.ClientConfig, w.SideEffects, w.AdmissionReviewVersions)
		}
	},
}

var mutatingWebhookRules = rules[*registrationv1.MutatingWebhookConfiguration]{
	defaults: func(c *registrationv1.MutatingWebhookConfiguration) {
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			fillPointer(&w.FailurePolicy, registrationv1.Fail)
			fillPointer(&w.MatchPolicy, registrationv1.Equivalent)
			fillPointer(&w.NamespaceSelector, metav1.LabelSelector{})
			fillPointer(&w.ObjectSelector, metav1.LabelSelector{})
			fillPointer(&w.TimeoutSeconds, 10)
			fillPointer(&w.ReinvocationPolicy, registrationv1.NeverReinvocationPolicy)
			defaultWebhookTarget(w.ClientConfig, w.Rules)
		}
	},
	changed: func(c, old *registrationv1.MutatingWebhookConfiguration) bool {
		return !reflect.DeepEqual(c.Webhooks, old.Webhooks)
	},
	validate: func(f *faults, c, _ *registrationv1.MutatingWebhookConfiguration) {
		for i, w := range c.Webhooks {
			f.webhook(i, w.ClientConfig, w.SideEffects, w.AdmissionReviewVersions)
		}
	},
}

func defaultWebhookTarget(client registrationv1.WebhookClientConfig, rules []registrationv1.RuleWithOperations) {
	if client.Service != nil {
		fillPointer(&client.Service.Port, 443)
	}
	for i := range rules {
		fillPointer(&rules[i].Scope, registrationv1.AllScopes)
	}
}

func (f *faults) webhook(i int, client registrationv1.WebhookClientConfig, effects *registrationv1.SideEffectClass, versions []string) {
	at := field.NewPath("webhooks").Index(i)
	f.require(effects != nil, at.Child("sideEffects"), "must specify one of None, NoneOnDryRun")
	f.require(len(versions) > 0, at.Child("admissionReviewVersions"), "must specify one of v1, v1beta1")
	f.require((client.URL == nil) != (client.Service == nil), at.Child("clientConfig"), "exactly one of url or service is required")
}

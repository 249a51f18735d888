package server

import (
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/webhook"
)

// exemptFromWebhooks keeps a broken webhook from blocking its own repair.
// See IsExemptAdmissionConfigurationResource in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/webhook/predicates/rules/rules.go
func (c *call) exemptFromWebhooks() bool {
	return c.internal || c.kind.GVK.Group == admissionregistrationv1.GroupName
}

// askMutators returns obj as the mutating webhooks leave it. obj is nil on a delete, and old on a create.
func (c *call) askMutators(operation admissionv1.Operation, obj, old kind.Object) (kind.Object, error) {
	if c.exemptFromWebhooks() {
		return obj, nil
	}
	hooks := c.webhooks.Mutating(c.store)
	// left holds the object as each webhook that was called left it.
	left := make([]kind.Object, len(hooks))
	for _, again := range []bool{false, true} {
		for i, hook := range hooks {
			// A webhook can ask for one more call, if the object changed after its first.
			reinvoke := *hook.ReinvocationPolicy == admissionregistrationv1.IfNeededReinvocationPolicy &&
				left[i] != nil && !equality.Semantic.DeepEqual(left[i], obj)
			if again && !reinvoke {
				continue
			}
			mutated, called, err := c.ask(hook, operation, obj, old)
			if err != nil {
				return nil, err
			}
			if called {
				obj, left[i] = mutated, mutated
			}
		}
	}
	return obj, nil
}

// askValidators calls every validating webhook, and returns the first refusal.
func (c *call) askValidators(operation admissionv1.Operation, obj, old kind.Object) (refusal error) {
	if c.exemptFromWebhooks() {
		return nil
	}
	for _, hook := range c.webhooks.Validating(c.store) {
		if _, _, err := c.ask(hook, operation, obj, old); refusal == nil {
			refusal = err
		}
	}
	return refusal
}

// askValidatorsOfWrite shows the validating webhooks a create or an update, in the form that the client sent.
func (c *call) askValidatorsOfWrite(obj, old kind.Object) error {
	if old == nil {
		return c.askValidators(admissionv1.Create, obj, nil)
	}
	if c.Subresource != "scale" {
		return c.askValidators(admissionv1.Update, obj, old)
	}
	after, err := c.scaleOf(obj)
	if err != nil {
		return err
	}
	before, err := c.scaleOf(old)
	if err != nil {
		return err
	}
	return c.askValidators(admissionv1.Update, after, before)
}

// ask calls one webhook if it matches the request, and returns obj with the webhook's patch.
func (c *call) ask(hook webhook.Hook, operation admissionv1.Operation, obj, old kind.Object) (_ kind.Object, called bool, err error) {
	matched := c.matchedKind(hook, operation)
	if matched == nil || !hook.Selects(c.namespaceOf(obj, old), obj, old) {
		return obj, false, nil
	}
	// The webhook gets the version that its rule names. A Scale or an Eviction has only one.
	sent := matched
	if c.view() != c.kind {
		sent = c.view()
	}
	request := c.admissionRequest(operation, matched, sent)
	if request.Object.Raw, err = encodeAs(sent, obj); err != nil {
		return nil, false, err
	}
	if request.OldObject.Raw, err = encodeAs(sent, old); err != nil {
		return nil, false, err
	}
	if obj != nil && obj.GetName() != "" {
		request.Name = obj.GetName()
	}
	if meets, err := hook.MeetsConditions(request); !meets {
		return obj, false, err
	}
	patch, warnings, err := c.webhooks.Admit(c.http.Context(), hook, request)
	c.warn(warnings...)
	if err != nil || len(patch) == 0 {
		return obj, true, err
	}
	if obj == nil {
		err = fmt.Errorf("admission webhook %q attempted to modify the object, which is not supported for this operation", hook.Name)
	} else if obj, err = c.patchedByWebhook(sent, request.Object.Raw, patch); err == nil {
		return obj, true, nil
	}
	return nil, true, apierrors.NewInternalError(err)
}

// matchedKind returns the call's kind in the version that the webhook's rules name, or nil.
func (c *call) matchedKind(hook webhook.Hook, operation admissionv1.Operation) *kind.Kind {
	if hook.Covers(operation, c.kind, c.Subresource) {
		return c.kind
	}
	if *hook.MatchPolicy != admissionregistrationv1.Equivalent {
		return nil
	}
	return c.kinds.first(func(k *kind.Kind) bool {
		return k.Storage() == c.kind.Storage() && hook.Covers(operation, k, c.Subresource)
	})
}

// namespaceOf returns the Namespace that a webhook's namespaceSelector looks at, or nil.
func (c *call) namespaceOf(objects ...kind.Object) kind.Object {
	if c.kind.Resource() == kind.Namespaces {
		return objects[slices.IndexFunc(objects, func(obj kind.Object) bool { return obj != nil })]
	}
	return c.store.Get(namespaceKey(c.Namespace))
}

func (c *call) admissionRequest(operation admissionv1.Operation, matched, sent *kind.Kind) admissionv1.AdmissionRequest {
	requestKind, requestResource := metav1.GroupVersionKind(c.view().GVK), metav1.GroupVersionResource(c.Resource)
	request := admissionv1.AdmissionRequest{
		Kind:        metav1.GroupVersionKind(sent.GVK),
		Resource:    metav1.GroupVersionResource(matched.GVK.GroupVersion().WithResource(matched.Plural)),
		SubResource: c.Subresource,
		RequestKind: &requestKind, RequestResource: &requestResource, RequestSubResource: c.Subresource,
		Name: c.Name, Namespace: c.Namespace, Operation: operation, UserInfo: c.user, DryRun: &c.DryRun,
		Options: runtime.RawExtension{Object: c.optionsFor(operation)},
	}
	if c.Verb == "deletecollection" {
		request.Name = ""
	}
	if c.kind.Resource() == kind.Namespaces {
		request.Namespace = c.Name
	}
	return request
}

// optionsFor gives the options of the request as those of the operation: a patch creates or updates.
func (c *call) optionsFor(operation admissionv1.Operation) runtime.Object {
	var options runtime.Object
	name, dryRun, manager, validation := "", c.query["dryRun"], c.query.Get("fieldManager"), c.query.Get("fieldValidation")
	switch operation {
	case admissionv1.Create:
		name, options = "CreateOptions", &metav1.CreateOptions{DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
	case admissionv1.Update:
		name, options = "UpdateOptions", &metav1.UpdateOptions{DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
	default:
		checked, _ := c.deleteOptions(c.Request) // The delete has read them before.
		name, options = "DeleteOptions", &checked
	}
	options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(name))
	return options
}

func encodeAs(k *kind.Kind, obj kind.Object) ([]byte, error) {
	if obj == nil {
		return nil, nil
	}
	converted, err := k.Format.Convert(obj, k.GVK.GroupVersion())
	if err != nil {
		return nil, err
	}
	return json.Marshal(converted)
}

// patchedByWebhook applies a JSON patch to the object that was sent, and gives the result its defaults.
func (c *call) patchedByWebhook(sent *kind.Kind, data, patch []byte) (kind.Object, error) {
	decoded, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	if data, err = decoded.Apply(data); err != nil {
		return nil, err
	}
	obj, _, err := sent.Format.Decode(data)
	if err != nil {
		return nil, err
	}
	converted, err := c.view().Format.Convert(obj, c.view().GVK.GroupVersion())
	if err != nil {
		return nil, err
	}
	return converted.(kind.Object), nil
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	service   = Address{Kind: schema.GroupVersionKind{Version: "v1", Kind: "Service"}, Resource: "services", Namespace: "shop", Name: "web"}
	services  = schema.GroupResource{Resource: "services"}
	someField = field.NewPath("spec", "type")
)

func invalid(faults ...*field.Error) *apierrors.StatusError {
	return apierrors.NewInvalid(service.Kind.GroupKind(), service.Name, faults)
}

func withStatus(code int32, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
}

// fromWebhook puts before a message what the server puts before a webhook's.
func fromWebhook(err *apierrors.StatusError) error {
	err.ErrStatus.Message = `admission webhook "guard.example" denied the request: ` + err.ErrStatus.Message
	return err
}

func TestEveryReason(t *testing.T) {
	namesNothing := apierrors.NewNotFound(schema.GroupResource{}, "")
	namesNothing.ErrStatus.Kind = "Status"
	byPolicy := invalid()
	byPolicy.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: "ValidatingAdmissionPolicy 'a' denied request"}}

	examples := map[Reason][]error{
		Other: {
			context.DeadlineExceeded, apierrors.NewServiceUnavailable("down"), apierrors.NewTooManyRequests("slow down", 1),
			apierrors.NewInternalError(errors.New(`failed calling webhook "guard.example"`)), apierrors.NewUnauthorized("who?"),
		},
		Changed:           {apierrors.NewConflict(services, "web", errors.New("modified"))},
		AlreadyExists:     {apierrors.NewAlreadyExists(services, "web")},
		ObjectNotFound:    {apierrors.NewNotFound(services, "web"), apierrors.NewNotFound(schema.GroupResource{}, "")},
		NamespaceNotFound: {apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "shop")},
		NotServed: {
			namesNothing, withStatus(http.StatusNotFound, ""), &meta.NoKindMatchError{},
			apierrors.NewGenericServerResponse(http.StatusNotFound, "get", services, "web", "404 page not found", 0, true),
		},
		UnsupportedMediaType: {withStatus(http.StatusUnsupportedMediaType, "")},
		Malformed: {
			withStatus(http.StatusInternalServerError, "failed to create typed patch object (shop/web; /v1, Kind=Service): .a: field not declared in schema"),
			apierrors.NewBadRequest(`Service in version "v1" cannot be handled as a Service: strict decoding error: unknown field "a"`),
			invalid(field.Invalid(field.NewPath("patch"), "{}", `strict decoding error: unknown field "a"`)),
		},
		Invalid: {invalid(field.Invalid(someField, "a", "field is immutable")), invalid(field.Required(someField, ""))},
		NotAllocated: {
			invalid(field.Invalid(someField, 30000, "provided port is already allocated")),
			invalid(field.Invalid(someField, 1, "provided port is not in the valid range. The range of valid ports is 30000-32767")),
			invalid(field.Invalid(someField, "", "failed to allocate IP 192.0.2.1: the provided network does not match the current range")),
			invalid(field.Invalid(someField, "IPv6", "not configured on this cluster")),
		},
		OverQuota: {apierrors.NewForbidden(services, "web", errors.New("exceeded quota: a, requested: services=1"))},
		Denied: {
			apierrors.NewForbidden(services, "web", errors.New(`User "a" cannot patch resource`)), byPolicy,
			fromWebhook(invalid(field.Invalid(someField, "a", "field is immutable"))),
			fromWebhook(apierrors.NewConflict(services, "web", assert.AnError)),
			fromWebhook(apierrors.NewAlreadyExists(services, "web")),
			fromWebhook(apierrors.NewNotFound(services, "web")),
			fromWebhook(withStatus(http.StatusUnsupportedMediaType, "")),
		},
	}
	for want := Other; want <= Denied; want++ {
		require.NotEmpty(t, examples[want], "reason %d", want)
		for _, err := range examples[want] {
			assert.Equal(t, want, classify("update", service, err).Reason, "%v", err)
			assert.Equal(t, want, classify("update", service, fmt.Errorf("a wrapper: %w", err)).Reason, "wrapped: %v", err)
		}
	}
	assert.Nil(t, classify("update", service, nil))
}

func TestAQuotedValueDecidesNothing(t *testing.T) {
	for _, text := range []string{
		`admission webhook "a" denied the request`, "failed to create typed patch object", "provided port is already allocated",
		`services "web" is forbidden: exceeded quota: a`, "range is full", "The range of valid IPs is 10.0.0.0/16", "\nadmission webhook \"a\"",
	} {
		assert.Equal(t, Invalid, classify("update", service, invalid(field.Invalid(someField, text, "field is immutable"))).Reason, text)
		assert.Equal(t, Denied, classify("update", service, apierrors.NewForbidden(services, "web", errors.New("policy: "+text))).Reason, text)
		assert.Equal(t, Other, classify("update", service, apierrors.NewInternalError(errors.New("storing "+text))).Reason, text)
	}
}

func TestTheKindHasAPartInTheReason(t *testing.T) {
	custom := Address{Kind: schema.GroupVersionKind{Group: "a.example", Version: "v1", Kind: "Service"}}
	ownRule := invalid(field.Invalid(someField, "a", "the name is already allocated"))
	assert.Equal(t, Invalid, classify("update", custom, ownRule).Reason, "a CRD's author words its messages")

	namespace := Address{Kind: schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, Name: "shop"}
	assert.Equal(t, ObjectNotFound, classify("read", namespace, apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "shop")).Reason)
}

func TestWhatARefusalTells(t *testing.T) {
	a, b := field.NewPath("a"), field.NewPath("b")
	refusal := classify("update", service, invalid(field.Required(b, ""), field.Required(a, ""), field.Forbidden(b, "hunter2")))
	assert.Equal(t, []string{"a", "b"}, refusal.Fields())
	assert.True(t, refusal.FromServer())
	assert.False(t, refusal.MayBeNewerThanSchema())
	assert.True(t, classify("update", service, invalid(field.NotSupported(a, "new", []string{"old"}))).MayBeNewerThanSchema())
	assert.False(t, classify("update", service, context.Canceled).FromServer())

	withheld := refusal.WithMessage("withheld")
	require.EqualError(t, withheld, "cannot update it: status 422; withheld")
	assert.True(t, apierrors.IsInvalid(withheld))
	assert.Nil(t, statusOf(withheld).Details)
}

func TestObjectsToResourceVersion(t *testing.T) {
	for err, want := range map[error]bool{
		apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created")): true,
		apierrors.NewBadRequest("the resource version must be empty"):                                        true,
		invalid(field.Forbidden(field.NewPath("Metadata", "ResourceVersion"), "")):                           true,
		apierrors.NewBadRequest("something else"):                                                            false,
		apierrors.NewConflict(services, "web", errors.New("the resourceVersion is stale")):                   false,
		fromWebhook(apierrors.NewBadRequest("resourceVersion")):                                              false,
	} {
		assert.Equal(t, want, classify("create", service, err).ObjectsToResourceVersion(), "%v", err)
	}
}

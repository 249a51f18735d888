package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reason is why a request failed, in the terms that decide what to do next.
type Reason int

const (
	// Other is a failure that calls for nothing but a later retry, such as a time-out or a 503.
	Other Reason = iota
	// Changed means that the object is no longer the revision that the request was made for.
	Changed
	// AlreadyExists answers a create that would otherwise have passed validation and admission.
	AlreadyExists
	// ObjectNotFound means that the kind is served and has no such object.
	ObjectNotFound
	// NamespaceNotFound answers a create in a namespace that does not exist.
	NamespaceNotFound
	// NotServed is a 404 that names no object: the kind, its version, its scope or the subresource
	// may be gone.
	NotServed
	// UnsupportedMediaType is how a server without server-side apply answers one.
	UnsupportedMediaType
	// Malformed is a body that the server cannot read as an object of its kind.
	Malformed
	// Invalid is an object that the kind's own validation refuses.
	Invalid
	// NotAllocated is a Service whose port or address is taken, or outside the cluster's ranges and
	// IP families.
	NotAllocated
	// OverQuota is a write that a ResourceQuota has no room for.
	OverQuota
	// Denied is a refusal by RBAC, by an admission webhook or by a policy.
	Denied
)

// Refusal is a request that failed.
type Refusal struct {
	// Verb is what was tried: read, create, update or delete.
	Verb   string
	Reason Reason
	// Causes are the fields that a 422 names, sorted.
	Causes []Cause
	// Err is the client's error.
	Err error
}

// Cause is a field that was refused, in the server's notation, and the kind of its fault.
type Cause struct {
	Field string
	Type  metav1.CauseType
}

// lineBreaks stand in some of the server's messages, as between the rules that a role may not grant.
var lineBreaks = regexp.MustCompile(`\s*\n\s*`)

// Error is one line, because a line break would later be escaped like any other control character.
func (r *Refusal) Error() string {
	return fmt.Sprintf("cannot %s it: %s", r.Verb, lineBreaks.ReplaceAllString(strings.TrimSpace(fmt.Sprint(r.Err)), " "))
}

func (r *Refusal) Unwrap() error { return r.Err }

// Fields lists the refused fields, each once.
func (r *Refusal) Fields() []string {
	fields := make([]string, len(r.Causes))
	for i, cause := range r.Causes {
		fields[i] = cause.Field
	}
	return slices.Compact(fields)
}

// FromServer reports whether the server answered at all.
func (r *Refusal) FromServer() bool { return statusOf(r.Err).Code != 0 }

// IsNotFound reports whether the answer was any kind of 404.
func (r *Refusal) IsNotFound() bool {
	return r.Reason == ObjectNotFound || r.Reason == NamespaceNotFound || r.Reason == NotServed
}

// MayBeNewerThanSchema reports whether the object may have a field, or a value of an enum, that a
// later version of its kind's schema will allow.
func (r *Refusal) MayBeNewerThanSchema() bool {
	isUnsupported := func(c Cause) bool { return c.Type == metav1.CauseTypeFieldValueNotSupported }
	return r.Reason == Malformed || slices.ContainsFunc(r.Causes, isUnsupported)
}

// WithMessage returns the refusal with its status code and reason, but none of the server's words.
func (r *Refusal) WithMessage(message string) *Refusal {
	status := statusOf(r.Err)
	replaced := *r
	replaced.Err = &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: status.Code, Reason: status.Reason, Message: fmt.Sprintf("status %d; %s", status.Code, message),
	}}
	return &replaced
}

// ObjectsToResourceVersion reports whether the refusal of a create may be about the resourceVersion
// that it carried. Aggregated servers say so in words of their own, with 400, 422 or 500. A false
// match costs one more attempt at the create, and nothing else.
func (r *Refusal) ObjectsToResourceVersion() bool {
	mayBeAboutIt := apierrors.IsBadRequest(r.Err) || apierrors.IsInvalid(r.Err) || statusOf(r.Err).Code == http.StatusInternalServerError
	words := strings.ReplaceAll(strings.ToLower(statusOf(r.Err).Message), " ", "")
	return mayBeAboutIt && !deniedByWebhook.MatchString(statusOf(r.Err).Message) && strings.Contains(words, "resourceversion")
}

// classify returns nil for no error.
func classify(verb string, at Address, err error) *Refusal {
	if err == nil {
		return nil
	}
	refusal := &Refusal{Verb: verb, Err: err, Reason: reasonOf(at, err)}
	for _, cause := range causesOf(err) {
		refusal.Causes = append(refusal.Causes, Cause{Field: cause.Field, Type: cause.Type})
	}
	slices.SortFunc(refusal.Causes, func(a, b Cause) int { return strings.Compare(a.Field, b.Field) })
	return refusal
}

// A message often quotes the object, and so holds whatever its author wrote. Where the status code
// is not enough, these match only the words that the server itself starts or ends a message with.
var (
	deniedByWebhook = regexp.MustCompile(`^admission webhook "`)
	unreadableBody  = regexp.MustCompile(`^(Internal error occurred: )?(failed to create typed patch object|error decoding |error strict decoding |` +
		`\S+ in version "[^"]*" cannot be handled as a )`)
	exceededQuota = regexp.MustCompile(`^\S+ ("[^"]*" )?is forbidden: exceeded quota: `)
	notAllocated  = regexp.MustCompile(`(is already allocated|does not match the current range|range is full|The range of valid (ports|IPs) is \S+|` +
		`not configured on this cluster|not configured for dual-stack services)$`)
)

func reasonOf(at Address, err error) Reason {
	status := statusOf(err)
	switch {
	case deniedByWebhook.MatchString(status.Message):
		// A webhook may answer with any status code, and name any field.
		// See ToStatusErr in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/webhook/errors/statuserror.go
		return Denied
	case apierrors.IsConflict(err):
		return Changed
	case apierrors.IsAlreadyExists(err):
		return AlreadyExists
	case apierrors.IsNotFound(err):
		return whatIsMissing(at, err)
	case meta.IsNoMatchError(err):
		return NotServed
	case apierrors.IsUnsupportedMediaType(err):
		return UnsupportedMediaType
	case unreadableBody.MatchString(status.Message):
		return Malformed
	case apierrors.IsInvalid(err):
		return whatIsInvalid(at, causesOf(err))
	case apierrors.IsForbidden(err) && exceededQuota.MatchString(status.Message):
		return OverQuota
	case apierrors.IsForbidden(err):
		return Denied
	default:
		return Other
	}
}

func whatIsMissing(at Address, notFound error) Reason {
	status := statusOf(notFound)
	details := status.Details
	// A test's reactor may make up an error without a name, and mean the object.
	serverNamesNothing := details != nil && details.Name == "" && status.Kind == "Status"
	switch {
	case details == nil, serverNamesNothing, apierrors.IsUnexpectedServerError(notFound):
		return NotServed
	case details.Kind == "namespaces" && at.Namespace != "":
		return NamespaceNotFound
	default:
		return ObjectNotFound
	}
}

func whatIsInvalid(at Address, causes []metav1.StatusCause) Reason {
	isService := at.Kind.Group == "" && at.Kind.Kind == "Service"
	switch {
	case len(causes) == 0:
		// A ValidatingAdmissionPolicy answers with 422 too, but names no field.
		// See dispatcher.Dispatch in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/policy/validating/dispatcher.go
		return Denied
	case slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return c.Field == "patch" }):
		return Malformed
	case isService && slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return notAllocated.MatchString(c.Message) }):
		return NotAllocated
	default:
		return Invalid
	}
}

// causesOf returns the causes of a 422 that name a field.
func causesOf(err error) []metav1.StatusCause {
	details := statusOf(err).Details
	if details == nil || !apierrors.IsInvalid(err) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(details.Causes), func(c metav1.StatusCause) bool { return c.Field == "" })
}

func statusOf(err error) metav1.Status {
	if err == nil {
		return metav1.Status{}
	}
	var refusal apierrors.APIStatus
	if errors.As(err, &refusal) {
		return refusal.Status()
	}
	return metav1.Status{}
}

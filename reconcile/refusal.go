package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func statusOf(err error) metav1.Status {
	var refusal apierrors.APIStatus
	if errors.As(err, &refusal) {
		return refusal.Status()
	}
	return metav1.Status{}
}

// refusedFields lists, sorted, the fields that a 422 names. An admission policy's names none.
func refusedFields(err error) []string {
	var names []string
	if details := statusOf(err).Details; details != nil {
		for _, cause := range details.Causes {
			if cause.Field != "" {
				names = append(names, cause.Field)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// byAdmission reports whether a policy or a webhook refused. Either may use any status code.
func byAdmission(err error) bool {
	message := statusOf(err).Message
	return strings.Contains(message, "admission webhook ") || strings.Contains(message, "AdmissionPolicy '")
}

// byValidation reports whether the kind's own validation refused.
func byValidation(err error) bool {
	return apierrors.IsInvalid(err) && !byAdmission(err) && len(refusedFields(err)) > 0
}

// isMalformed reports whether the server could not read the object as its kind. Each method says
// so in its own way, and an apply with a 500.
func isMalformed(err error) bool {
	message := statusOf(err).Message
	return !byAdmission(err) && (strings.Contains(message, "failed to create typed patch object") ||
		apierrors.IsBadRequest(err) && (strings.Contains(message, "cannot be handled as") || strings.Contains(message, "decoding")) ||
		apierrors.IsInvalid(err) && slices.Contains(refusedFields(err), "patch"))
}

// isTaken reports whether a Service asks for a port or an address that another holds.
func isTaken(err error) bool { return strings.Contains(statusOf(err).Message, "already allocated") }

// createRefused adds the way out to the error of a create.
func (a *attempt) createRefused(err error) error {
	status := statusOf(err)
	switch {
	case a.live.cached && mayBeStale(err):
		return err
	case isMalformed(err), byValidation(err) && !isTaken(err):
		return a.fault(fmt.Errorf("%w; correct the manifest", err))
	case apierrors.IsNotFound(err) && status.Details != nil && status.Details.Kind == "namespaces":
		return fmt.Errorf("%w; create the namespace first", err)
	case apierrors.IsNotFound(err):
		a.resources.Forget(a.gvk)
		return fmt.Errorf("%w; check that the kind is still installed", err)
	default:
		return err
	}
}

// refused explains the error of an update, or recreates the object if that is asked for and safe.
func (u *update) refused(ctx context.Context, err error) error {
	switch {
	case isMalformed(err):
		return u.fault(fmt.Errorf("%w; correct the manifest", err))
	case u.live.cached || !byValidation(err) || !u.canDryRun():
		return err
	}
	fields, err := u.proveImmutable(ctx, err)
	if fields == nil {
		return err
	}
	return u.recreate(ctx, &ImmutableError{Fields: fields, refusal: errors.Unwrap(err)})
}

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

// refusalCause sorts the refusals that the status code does not tell apart.
type refusalCause int

const (
	otherCause refusalCause = iota
	// malformed is an object that the server cannot read as its kind.
	malformed
	// invalid is an object that the kind's own validation refuses.
	invalid
	// taken is an object that asks for a port or an address which another holds.
	taken
)

func classify(err error) refusalCause {
	says := func(words string) bool { return strings.Contains(statusOf(err).Message, words) }
	switch {
	case says("admission webhook "), says("AdmissionPolicy '"):
		// Either may use any status code.
		return otherCause
	case says("failed to create typed patch object"),
		apierrors.IsBadRequest(err) && (says("cannot be handled as") || says("decoding")),
		apierrors.IsInvalid(err) && slices.Contains(refusedFields(err), "patch"):
		return malformed
	case !apierrors.IsInvalid(err) || len(refusedFields(err)) == 0:
		return otherCause
	case says("already allocated"):
		return taken
	default:
		return invalid
	}
}

func causeOf(err error) refusalCause {
	var failed *requestError
	if errors.As(err, &failed) {
		return failed.why
	}
	return otherCause
}

// createRefused adds the way out to the error of a create.
func (a *attempt) createRefused(err error) error {
	status := statusOf(err)
	switch {
	case a.live.cached && mayBeStale(err):
		return err
	case causeOf(err) == malformed, causeOf(err) == invalid:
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
	case causeOf(err) == malformed:
		return u.fault(fmt.Errorf("%w; correct the manifest", err))
	case u.live.cached || causeOf(err) != invalid || !u.canDryRun():
		return err
	}
	fields, err := u.proveImmutable(ctx, err)
	if fields == nil {
		return err
	}
	immutable := &ImmutableError{Fields: fields, refusal: errors.Unwrap(err)}
	if u.in.Admitted != nil {
		return u.recreate(ctx, immutable)
	}
	switch in, err := u.withAdmitted(ctx); {
	case err != nil:
		return err
	case in.Admitted != nil:
		return u.updateLive(ctx, in)
	default:
		return u.recreate(ctx, immutable)
	}
}

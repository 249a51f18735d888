package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// proveImmutable tells an immutable field from the other causes of a 422, which are worded alike,
// by two dry runs. With fields it returns refusal as it is; without, the error that explains it.
func (u *update) proveImmutable(ctx context.Context, refusal error) (fields []string, err error) {
	full := u.in
	full.Strategy, full.Ignore, full.Yields, full.Adopt = engine.Replace, nil, nil, nil
	_, fullErr := u.dryRun(ctx, full)
	switch {
	case fullErr == nil:
		return nil, u.explainClash(ctx, refusal)
	case causeOf(fullErr) != invalid:
		return nil, inconclusive(refusal, "a full update", fullErr)
	}
	if err := u.checkSuccessor(ctx, refusal); err != nil {
		return nil, err
	}
	// The full update may be refused for a field that the update itself left alone.
	fields = slices.DeleteFunc(refusedFields(refusal), func(field string) bool { return !slices.Contains(refusedFields(fullErr), field) })
	// Nothing that a manifest sets in metadata is immutable. What fails there, such as a second
	// controller or too many annotations, would pass in a new object only for what that loses.
	inMetadata := slices.ContainsFunc(fields, func(field string) bool { return strings.HasPrefix(field, "metadata.") })
	if len(fields) == 0 || inMetadata {
		return nil, fmt.Errorf("%w; the manifest clashes with a live value that it does not set: make them agree", refusal)
	}
	return fields, refusal
}

// checkSuccessor is nil if a new object is valid, as far as a dry run beside the old one can tell.
func (u *update) checkSuccessor(ctx context.Context, refusal error) error {
	successor := u.successor()
	_, err := u.dryRun(ctx, successor)
	switch {
	case apierrors.IsAlreadyExists(err), causeOf(err) == taken && u.asksForOwnPort():
		return nil
	case err == nil:
		return &requestError{verb: "update", cause: refusal, race: true}
	case causeOf(err) != invalid:
		return inconclusive(refusal, "a create", err)
	case !jsonval.Equal(successor.Desired, u.desired):
		return fmt.Errorf("%w; the manifest is invalid, at least with the live replicas: correct it, or scale first", refusal)
	default:
		return u.fault(fmt.Errorf("%w; a new object would be invalid too (%s), so correct the manifest", refusal, brief(refusedFields(err))))
	}
}

// withAdmitted leaves alone the values that a new object would get again. Admission may change a
// field on create alone, and recreating the object for that would never end.
func (u *update) withAdmitted(ctx context.Context) (engine.Input, error) {
	twin, in := u.successor(), u.in
	meta := jsonval.Without(jsonval.Map(twin.Desired, "metadata"), "name")
	meta["generateName"] = u.result.Ref.Name
	twin.Desired = jsonval.With(twin.Desired, meta, "metadata")
	admitted, err := u.dryRun(ctx, twin)
	if err == nil {
		in.Admitted = u.outcome.AlreadyAs(admitted)
	}
	// Some kinds allow no other name, and some policies.
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		err = nil
	}
	return in, err
}

// explainClash says which kind of live value is in the way of a manifest that alone would pass.
func (u *update) explainClash(ctx context.Context, refusal error) error {
	replace := u.in
	replace.Strategy = engine.Replace
	if len(u.ignored) > 0 || u.yields != nil {
		if _, err := u.dryRun(ctx, replace); err != nil {
			return fmt.Errorf("%w; the manifest alone would pass, so it clashes with a live value that is ignored or yielded: "+
				"make them agree, or stop leaving that field alone", refusal)
		}
	}
	return fmt.Errorf("%w; a full update would pass, so a live field that the manifest lacks is in the way: "+
		"set %s to a condition that finds it", refusal, u.directiveKey(annotations.KeyReplaceWhen))
}

// inconclusive keeps the first refusal as the error, unless the dry run may go through next time.
func inconclusive(refusal error, what string, dryRunErr error) error {
	if isRace(dryRunErr) || statusOf(dryRunErr).Code == 0 {
		return dryRunErr
	}
	return fmt.Errorf("%w; whether the field is immutable is not known, as the dry run of %s failed: %s", refusal, what, dryRunErr.Error())
}

func (u *update) dryRun(ctx context.Context, in engine.Input) (map[string]any, error) {
	in.GoneVersions = u.gone
	outcome, err := engine.Compute(in)
	if err != nil {
		return nil, err
	}
	w := outcome.Request
	if in.Live == nil {
		// Only a POST validates the new object while the old one exists.
		w = engine.Request{Method: engine.Create, Body: w.Body}
		delete(jsonval.Map(w.Body, "metadata"), "resourceVersion")
	}
	return u.send(ctx, w, true)
}

// successor is the input that creates the object anew. It takes over the replicas that are left to others.
func (u *update) successor() engine.Input {
	in := u.in
	in.Desired, in.Live = u.outcome.Successor(), nil
	return in
}

func (c *call) directiveKey(name string) string {
	return strings.TrimSuffix(cmp.Or(c.opts.AnnotationPrefix, annotations.DefaultPrefix), "/") + "/" + name
}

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
	"github.com/kconverge/kconverge/internal/kinds"
)

// proveImmutable tells an immutable field from the other causes of a 422, which are worded alike,
// by two dry runs. With fields it returns refusal as it is; without, the error that explains it.
func (u *update) proveImmutable(ctx context.Context, refusal error) (fields []string, err error) {
	// Nothing that a manifest sets in metadata is immutable. What fails there, such as a second
	// controller or too many annotations, would pass in a new object only for what that loses.
	if slices.ContainsFunc(refusedFields(refusal), func(field string) bool { return strings.HasPrefix(field, "metadata.") }) {
		return nil, fmt.Errorf("%w; correct the manifest's metadata, or the live metadata that it clashes with", refusal)
	}
	full := u.in
	full.Strategy, full.Ignore, full.Yields, full.Adopt = engine.Replace, nil, nil, nil
	fullErr := u.dryRun(ctx, full)
	switch {
	case fullErr == nil:
		return nil, u.explainClash(ctx, refusal)
	case !byValidation(fullErr):
		return nil, inconclusive(refusal, "a full update", fullErr)
	}

	createErr := u.dryRun(ctx, u.successor())
	switch {
	case createErr == nil:
		return nil, &requestError{verb: "update", cause: refusal, race: true}
	case isTaken(createErr) && u.directives.Recreate && u.holdsOwnPort():
		return nil, fmt.Errorf("%w; it cannot be recreated, because the old Service holds its own nodePort and so the new one cannot be checked: "+
			"leave nodePort out or choose another, or delete the Service yourself", refusal)
	case isTaken(createErr) && !u.holdsOwnPort():
		return nil, refusal
	case byValidation(createErr) && !isTaken(createErr):
		return nil, u.fault(fmt.Errorf("%w; a new object would be invalid too (%s), so correct the manifest",
			refusal, brief(refusedFields(createErr))))
	case !apierrors.IsAlreadyExists(createErr) && !isTaken(createErr):
		return nil, inconclusive(refusal, "a create", createErr)
	}

	// The full update may be refused for a field that the update itself left alone.
	fields = slices.DeleteFunc(refusedFields(refusal), func(field string) bool { return !slices.Contains(refusedFields(fullErr), field) })
	if len(fields) == 0 {
		return nil, fmt.Errorf("%w; the manifest clashes with a live value that it does not set: make them agree", refusal)
	}
	return fields, refusal
}

// explainClash says which kind of live value is in the way of a manifest that alone would pass.
func (u *update) explainClash(ctx context.Context, refusal error) error {
	replace := u.in
	replace.Strategy = engine.Replace
	if (len(u.ignored) > 0 || u.yields != nil) && u.dryRun(ctx, replace) != nil {
		return fmt.Errorf("%w; the manifest alone would pass, so it clashes with a live value that is ignored or yielded: "+
			"make them agree, or stop leaving that field alone", refusal)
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

func (u *update) dryRun(ctx context.Context, in engine.Input) error {
	outcome, err := engine.Compute(in)
	if err != nil {
		return err
	}
	w, err := outcome.Write(u.gone)
	if err != nil {
		return err
	}
	if in.Live == nil {
		// Only a POST validates the new object while the old one exists.
		w = engine.Write{Method: engine.Create, Body: w.Body}
		delete(jsonval.Map(w.Body, "metadata"), "resourceVersion")
	}
	_, err = u.send(ctx, w, true)
	return err
}

// successor is the input that creates the object anew. It takes over the replicas that the
// manifest leaves to others.
func (u *update) successor() engine.Input {
	in := u.in
	in.Desired, in.Live = u.outcome.Successor(), nil
	return in
}

// holdsOwnPort reports whether the manifest asks for a node port that the live Service has.
func (u *update) holdsOwnPort() bool {
	held := kinds.NodePorts(u.live.object)
	return slices.ContainsFunc(kinds.NodePorts(u.desired), func(port any) bool { return slices.Contains(held, port) })
}

func (c *call) directiveKey(name string) string {
	return strings.TrimSuffix(cmp.Or(c.opts.AnnotationPrefix, annotations.DefaultPrefix), "/") + "/" + name
}

package converge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/printable"
)

// refusedUpdate is an update that the kind's validation refused. The server words an immutable field
// like any bad value, so dry runs have to tell the causes apart:
//
//	a full update   a create        the cause
//	passes          -               a live field that the manifest lacks
//	is invalid      is invalid      the manifest
//	is invalid      AlreadyExists   an immutable field
type refusedUpdate struct {
	call *Call
	*update
	refusal *cluster.Refusal
}

// resolve finds the cause, and prepares a recreate if that is the way to mend it.
func (u refusedUpdate) resolve(ctx context.Context) step {
	full := u.input
	full.Strategy, full.Ignore, full.SetIfAbsent, full.Yields, full.Adopt = engine.Replace, nil, nil, nil, nil
	_, fullRefusal, err := u.dryRun(ctx, full)
	switch {
	case err != nil:
		return failure{err}
	case fullRefusal == nil:
		return u.explainClash(ctx)
	case fullRefusal.Reason != cluster.Invalid:
		return u.inconclusive("a full update", fullRefusal)
	}

	// The full update may be refused for a field that the update itself left alone.
	fields := slices.DeleteFunc(u.refusal.Fields(), func(field string) bool { return !slices.Contains(fullRefusal.Fields(), field) })
	return u.resolveByCreate(ctx, fields)
}

// refusalOfDropped is what a server would say, if it did not silently keep the fields that no update can remove.
func (s *situation) refusalOfDropped(plan *engine.Plan) *cluster.Refusal {
	var faults field.ErrorList
	for _, path := range plan.Immutable {
		faults = append(faults, field.Forbidden(field.NewPath(path), "an update cannot remove it"))
	}
	return &cluster.Refusal{Verb: "update", Reason: cluster.Invalid, Err: apierrors.NewInvalid(s.kind.GroupKind(), s.intent.Name, faults)}
}

// resolveByCreate is for fields that no update can change. They are immutable if a new object is valid.
func (u refusedUpdate) resolveByCreate(ctx context.Context, fields []string) step {
	_, createRefusal, err := u.dryRun(ctx, u.successor())
	if err != nil {
		return failure{err}
	}
	if next := u.judgeCreate(ctx, createRefusal); next != nil {
		return next
	}
	if len(fields) == 0 || slices.ContainsFunc(fields, isMutableMetadata) {
		return failf("%w; the manifest clashes with a live value that it does not set: make them agree", u.refusal)
	}
	return u.prepareRecreate(ctx, fields, createRefusal)
}

// isMutableMetadata reports whether a refused field is one that fails for the sake of others, such as
// a second controller or too many annotations. A new object would pass only by losing those. Of all
// metadata, only a few single annotations are immutable, such as a Pod's AppArmor profile.
func isMutableMetadata(field string) bool {
	isOneAnnotation := strings.HasPrefix(field, "metadata.annotations[") || strings.HasPrefix(field, "metadata.annotations.")
	return strings.HasPrefix(field, "metadata.") && !isOneAnnotation
}

// judgeCreate is nil if a new object is valid, as far as a dry run beside the old one can tell.
func (u refusedUpdate) judgeCreate(ctx context.Context, refusal *cluster.Refusal) step {
	switch {
	case refusal == nil:
		// The old object has just gone.
		return lostRace{u.refusal}
	case refusal.Reason == cluster.AlreadyExists, refusal.Reason == cluster.OverQuota:
		// A quota is checked after validation, and counts the old object.
		return nil
	case refusal.Reason == cluster.NotAllocated && kinds.PoolsOf(u.input.Kind).Ports.Shared(u.plan.Successor(), u.input.Live):
		return nil
	case refusal.Reason != cluster.Invalid:
		return u.inconclusive("a create", refusal)
	case !u.isInvalidByItself(ctx):
		return failf("%w; the manifest is invalid, at least with the live %s: correct it, or change those first", u.refusal, u.carriedOver())
	default:
		err := fmt.Errorf("%w; a new object would be invalid too (%s), so correct the manifest", u.refusal, printable.List(refusal.Fields()))
		return u.call.blameManifest(refusal, err)
	}
}

// isInvalidByItself is for an invalid successor, which may hold live values beside the manifest's.
func (u refusedUpdate) isInvalidByItself(ctx context.Context) bool {
	manifestAlone := u.successor()
	if jsonval.Equal(manifestAlone.Desired, u.input.Desired) {
		return true
	}
	manifestAlone.Desired = u.input.Desired
	_, refusal, err := u.dryRun(ctx, manifestAlone)
	return err == nil && refusal != nil && refusal.Reason == cluster.Invalid
}

// explainClash says which kind of live value is in the way of a manifest that alone would pass.
func (u refusedUpdate) explainClash(ctx context.Context) step {
	if leavesFieldsAlone := len(u.input.Ignore)+len(u.input.SetIfAbsent) > 0 || u.input.Yields != nil; leavesFieldsAlone {
		replace := u.input
		replace.Strategy = engine.Replace
		if _, refusal, err := u.dryRun(ctx, replace); refusal != nil || err != nil {
			return failf("%w; the manifest alone would pass, so it clashes with a live value that is ignored or yielded: "+
				"make them agree, or stop leaving that field alone", u.refusal)
		}
	}
	return failf("%w; a full update would pass, so a live field that the manifest lacks is in the way: "+
		"set %s to a condition that finds it", u.refusal, u.call.intent.DirectiveKey(annotations.KeyReplaceWhen))
}

// inconclusive keeps the first refusal as the error, unless the dry run may go through next time.
func (u refusedUpdate) inconclusive(what string, dryRun *cluster.Refusal) step {
	switch {
	case dryRun.Reason == cluster.Changed, dryRun.IsNotFound():
		return lostRace{dryRun}
	case !dryRun.FromServer():
		return failure{dryRun}
	default:
		return failf("%w; whether the field is immutable is not known, as the dry run of %s failed: %s", u.refusal, what, dryRun.Error())
	}
}

// dryRun tries another write than the one that was refused.
func (u refusedUpdate) dryRun(ctx context.Context, input engine.Input) (map[string]any, *cluster.Refusal, error) {
	plan, err := u.call.plan(input)
	if err != nil {
		return nil, nil, err
	}
	request := plan.Request
	if input.Live == nil {
		// Only a POST validates the new object while the old one exists.
		// See Store.create in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
		request = request.AsPost()
	}
	reply, refusal := u.call.server.send(ctx, u.call.live, write{request: request}, true)
	return reply, refusal, nil
}

// successor is the input that creates the object anew. It takes over the replicas that are left to
// others, and the values that are set if absent.
func (u refusedUpdate) successor() engine.Input {
	input := u.input
	input.Desired, input.Live, input.LiveIn, input.Admitted = u.plan.Successor(), nil, nil, nil
	return input
}

// carriedOver names what the new object may take from the old one.
func (u refusedUpdate) carriedOver() string {
	if len(u.input.SetIfAbsent) > 0 {
		return "replicas and set-if-absent values"
	}
	return "replicas"
}

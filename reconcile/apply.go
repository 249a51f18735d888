package reconcile

import (
	"context"
	"slices"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Apply makes the live object match desired, and writes nothing if it already does.
//
// desired is a manifest: a struct that your program built, or an unstructured object. If an earlier
// call applied a field and desired lacks it, the field is removed, unless another manager owns it too.
//
// An object that is being deleted is [Skipped]. It only loses the finalizers that you applied before and
// have now dropped.
//
// A create by server-side apply carries a resourceVersion, so that it cannot overwrite an object that has
// just appeared. If an aggregated server refuses that, the object is created by POST, with a record.
//
// After an error, the next call picks up from whatever state the object is in. [IsTerminal] says
// whether that can help.
func (a *Applier) Apply(ctx context.Context, desired Object, opts ...Option) (Result, error) {
	return a.run(ctx, desired, intent.Apply, opts)
}

// Plan is Apply with [WithDryRun]: it returns what Apply would, and stores nothing.
func (a *Applier) Plan(ctx context.Context, desired Object, opts ...Option) (Result, error) {
	return a.Apply(ctx, desired, append(slices.Clip(opts), WithDryRun())...)
}

// ApplyStatus makes the live object's status match obj's, and touches nothing else. It writes to
// /status where the kind has that subresource.
//
// Pass the struct that your reconciler read and edited. Its spec and its directives are ignored.
//
//   - A status field that you set before and now omit is removed.
//   - A value that another manager owns, and that you did not change, stays that manager's.
//   - A condition whose status has not changed keeps its lastTransitionTime.
//   - If a write is needed, and the object has changed since you read it, the action is [Skipped], with
//     a RequeueAfter. This Applier's own writes do not count, unless they were of the status: between
//     two calls, refresh obj with [Result.Into]. An obj without a resourceVersion is always written.
//   - If the object is gone, or has another uid, apierrors.IsNotFound is true for the error.
//
// If your reconciler first writes the object through its own client, pass the struct that this write returned.
//
// Without a status subresource, each write of the status raises the generation. An observedGeneration is
// then written only if the spec or the rest of the status has changed, so that every writer comes to rest.
// It stays behind, and a warning asks for the subresource.
//
// [WithAdopt] takes over the status that an earlier manager wrote. That takes one patch of the object itself,
// since /status cannot change managedFields. If that is forbidden, the adoption holds for that call only,
// with a warning. A status has no record, because /status drops annotations. So on a server that keeps no
// managedFields, the status that you pass replaces the live one.
func (a *Applier) ApplyStatus(ctx context.Context, obj Object, opts ...Option) (Result, error) {
	return a.run(ctx, obj, intent.ApplyStatus, opts)
}

// ApplyFields sets a few fields of an object that belongs to someone else, such as a label, a sidecar
// or a finalizer. It never creates, replaces or recreates the object. If that is absent, or has
// another uid than partial, apierrors.IsNotFound is true for the error.
//
// In a Go struct, a zero value that is not behind a pointer counts as unset. A
// metav1.PartialObjectMetadata is accepted too.
//
// Overwriting an atomic list or map of another manager is a [*ConflictError], unless
// ConflictPolicy.ByManager forces it. ReleaseFields then removes it whole. Nothing of others is removed to
// make room: if your field cannot stand beside theirs, the server's refusal is the error.
//
// It writes as the field manager with the suffix "-fields", so it never removes what Apply wrote. Each
// call states all of that manager's fields, and removes those that it omits. Give independent
// concerns a manager each, with [WithFieldManager].
//
// If you state your finalizer beside some that others have set, those stay theirs.
//
// A struct that was read from the cluster is refused. An unstructured copy is [Skipped] if the object has changed
// since, and so is a terminating object. The directives replace, replace-when and recreate are terminal errors here,
// and a parent does not lend them. If the object's owner writes it with a replace, that removes what you set.
func (a *Applier) ApplyFields(ctx context.Context, partial Object, opts ...Option) (Result, error) {
	return a.run(ctx, partial, intent.ApplyFields, opts)
}

// ReleaseFields removes all that [Applier.ApplyFields] set under the same field manager, also from an
// object that is terminating. An absent one is [Unchanged]. Of obj, only its identity and the
// directive disable-reconciliation count, and under [WithAdopt] its finalizers.
//
// A field that another manager owns too stays. If ApplyFields set just one finalizer, that goes even so,
// unless another ApplyFields manager or a set holds it. Of several finalizers, some may be copies of other
// controllers', so one that is shared stays, with a warning.
//
// A field without which the object would be invalid stays, with no owner and with a warning. So does a list
// item with fields that nobody owns and that are no defaults, such as a container that a webhook injected.
//
// It believes a cache that shows nothing to release only after the server has confirmed that once.
func (a *Applier) ReleaseFields(ctx context.Context, obj Object, opts ...Option) (Result, error) {
	return a.run(ctx, obj, intent.ReleaseFields, opts)
}

// Delete deletes the live object that obj names, and lets its dependents follow in the background.
// If obj has a uid, no other object is deleted. An absent object is [Unchanged], and so is one whose
// kind is not installed. One that is already being deleted is [Skipped].
//
// The directive deletion-strategy asks for foreground deletion, or for orphan, which removes our
// owner reference and leaves the object. Directives are never stored, so an object that you read from
// the cluster has none: pass the manifest, or use [WithDirectives] or [WithParent].
//
// It always reads from the server. A kind counts as not installed only if a fresh discovery shows it in no
// version. If it is served in another version, or your mapper lacks it, that is an error, since the object
// may still exist. So is a parent with a misspelt deletion-strategy or disable-reconciliation.
func (a *Applier) Delete(ctx context.Context, obj Object, opts ...Option) (Result, error) {
	return a.run(ctx, obj, intent.Delete, opts)
}

func (a *Applier) run(ctx context.Context, obj Object, purpose intent.Purpose, opts []Option) (Result, error) {
	call := gather(opts)
	draft, err := a.converger.Config.Parse(obj, purpose, call.intent)
	outcome := converge.Outcome{Identity: draft.Identity()}
	if err == nil && call.takeOver != nil {
		err = terminal.Errorf("WithTakeOver is for the members of a set; use ApplySet, or leave the option out")
	}
	if err == nil {
		outcome, err = a.converger.Run(ctx, draft, converge.Options{DryRun: call.dryRun, NeedsObject: !a.opts.OmitObject})
	}
	if IsTerminal(err) {
		outcome.RequeueAfter = 0
	}
	result := a.resultOf(outcome)
	err = errorAbout(result.Ref, err)
	if !call.dryRun {
		a.report(ctx, result, err)
	}
	return result, err
}

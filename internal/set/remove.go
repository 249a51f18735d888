package set

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/printable"
)

// remover removes former members. It does not change while a stage runs.
type remover struct {
	pass *pass
	// occupied counts what each namespace holds that is not known to be gone.
	occupied map[string]int
	// namesakes are the current members, by name.
	namesakes map[string][]*member
	// dependents returns the current members that would go with a former one, by the uid of that.
	dependents func() (map[types.UID]*member, error)
}

// removal is one former member.
type removal struct {
	entry  inventory.Entry
	result MemberResult
}

// remove deletes or releases one former member, as far as that can be done now.
func (r *remover) remove(ctx context.Context, one *removal) {
	result, e := &one.result, one.entry
	var outcome converge.Outcome
	id, err := r.pass.inServedVersion(ctx, e, func(id intent.Identity) (err error) {
		outcome, err = r.revise(ctx, one, id)
		return err
	})
	// A paused member that cannot be read fails only if it might have a reference to lose.
	mayNeedWrite := r.pass.orphans(e) || kinds.MayHoldData(e.GroupKind())
	if e.Paused && err != nil && !mayNeedWrite {
		result.State, result.Message, err = Released, notTouchedWhilePaused, nil
	}
	if e.Paused && err == nil && outcome.Action != converge.Updated {
		outcome.Action = converge.Skipped
	}
	if result.Outcome = outcome; outcome.Action == converge.Deleted && !r.pass.spec.DryRun {
		result.State, result.Message, err = r.stateAfterDelete(ctx, id)
	}
	switch {
	case apierrors.IsForbidden(err):
		result.fail(fmt.Errorf("%w; grant that, since it stays in the inventory until it is seen to be gone or released", err))
	case err != nil:
		result.fail(err)
	case result.State == Released:
		result.Outcome.Reason = result.Message
	case result.State == Gone:
		result.Outcome.RequeueAfter = 0
	}
}

// inServedVersion makes a request in an entry's API version, or in another if that is no longer served.
func (p *pass) inServedVersion(ctx context.Context, e inventory.Entry, request func(intent.Identity) error) (intent.Identity, error) {
	id := e.In(e.Version)
	err := request(id)
	if meta.IsNoMatchError(err) {
		// The object lives on in the versions that are still served.
		if versions, versionsErr := p.converger.Cluster.Resources.Versions(ctx, e.GroupKind()); versionsErr == nil {
			id = e.In(versions[0])
			err = request(id)
		}
	}
	return id, err
}

// stateAfterDelete reads the object again. Finalizers may hold it, even ones that the delete added.
func (r *remover) stateAfterDelete(ctx context.Context, id intent.Identity) (_ State, message string, err error) {
	live, err := r.pass.converger.Look(ctx, r.pass.draftOf(id), converge.Options{SkipCache: true})
	switch {
	case err != nil:
		return Failed, "", err
	case !live.Exists():
		return Gone, "", nil
	case live.Terminating():
		return Deleting, terminatingMessage(live), nil
	default:
		// A later generation of the parent may have created it, so it is left to the next pass.
		return Deleting, "it was deleted, and exists again", nil
	}
}

func (r *remover) revise(ctx context.Context, one *removal, id intent.Identity) (converge.Outcome, error) {
	p := r.pass
	// This stands if the kind is not installed.
	one.result.State, one.result.Message = Gone, ""
	wasRead := false
	outcome, err := p.converger.Revise(ctx, p.draftOf(id), p.options(), func(ctx context.Context, live *observe.Snapshot) (revision converge.Revision, err error) {
		wasRead = true
		revision, one.result.State, one.result.Message, err = r.judge(ctx, one.entry, live)
		return revision, err
	})
	// Some kinds, such as TokenReview, store no objects. Their entries would otherwise stay for ever.
	if !wasRead && apierrors.IsMethodNotSupported(err) {
		one.result.State, one.result.Message = Released, "it is dropped from the set, because the server reads no objects of its kind"
		return converge.Outcome{Identity: id, Action: converge.Unchanged}, nil
	}
	return outcome, err
}

// judge says what to do with a former member as the server has it, and the state that it is then in.
func (r *remover) judge(ctx context.Context, e inventory.Entry, live *observe.Snapshot) (_ converge.Revision, _ State, message string, err error) {
	var leave converge.Revision
	if !live.Exists() {
		return leave, Gone, "", nil
	}
	if e.Paused {
		revision, message := r.judgePaused(e, live)
		return revision, Released, message, nil
	}
	if why, err := r.whyNotOurs(ctx, e, live); why != "" || err != nil {
		return leave, Released, "it is dropped from the set and not touched, because " + why, err
	}
	if why, err := r.whyKeep(ctx, e, live); why != "" || err != nil {
		return r.releasing(e.Key), Released, "it is released instead of deleted, because " + why, err
	}
	switch {
	case live.Terminating():
		return leave, Deleting, terminatingMessage(live), nil
	case e.Strategy == annotations.Foreground:
		return converge.Revision{Delete: metav1.DeletePropagationForeground}, Deleting, "it is being deleted", nil
	case r.pass.spec.DryRun && !live.HasFinalizers():
		return converge.Revision{Delete: metav1.DeletePropagationBackground}, Gone, "", nil
	default:
		return converge.Revision{Delete: metav1.DeletePropagationBackground}, Deleting, "it is being deleted", nil
	}
}

const notTouchedWhilePaused = "it is not touched, because disable-reconciliation is true"

// judgePaused leaves a paused former member alone, unless the garbage collector would then delete one
// that must outlive the owner.
func (r *remover) judgePaused(e inventory.Entry, live *observe.Snapshot) (_ converge.Revision, message string) {
	switch p := r.pass; {
	case !p.isOwnedMember(e.Key, live):
		return converge.Revision{}, notTouchedWhilePaused
	case p.orphans(e), lostOnDelete(e, live) != "":
		return p.disowning(e.Key), "it loses only its reference to the owner, because disable-reconciliation is true"
	default:
		return converge.Revision{}, notTouchedWhilePaused + "; the garbage collector will still delete it with the owner, unless you remove its owner reference"
	}
}

// releasing takes the marker off an object, and the references by which the garbage collector would delete it.
func (r *remover) releasing(key inventory.Key) converge.Revision {
	return converge.Revision{EditMetadata: func(metadata map[string]any) {
		delete(jsonval.Map(metadata, "annotations"), fields.MarkerKey)
		intent.DropReferences(metadata, r.pass.isToOurOwner(key))
	}}
}

// isToOurOwner returns a test for the references on a listed object. It goes by name, because a restore
// from backup gives the owner another uid. The inventory knows the owner even if this call was not given it.
func (p *pass) isToOurOwner(on inventory.Key) func(metav1.OwnerReference) bool {
	listed := &intent.Owner{Identity: p.stored.header.Owner.In("")}
	return func(ref metav1.OwnerReference) bool {
		return p.owner.HasNameOf(ref, on.Namespace) || p.parent.HasNameOf(ref, on.Namespace) || listed.HasNameOf(ref, on.Namespace)
	}
}

// terminatingMessage names the finalizers that hold an object. Removing them is their owners' job.
func terminatingMessage(live *observe.Snapshot) string {
	if !live.HasFinalizers() {
		return "it is terminating"
	}
	return fmt.Sprintf("it is terminating, and waits for the finalizer %s", printable.List(live.Metadata().GetFinalizers()))
}

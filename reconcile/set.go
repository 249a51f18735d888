package reconcile

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/set"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// Set is a group of objects that are applied, pruned and deleted together. Build it anew in every
// reconcile, with all the members that you want now.
//
// Its members are listed in a ConfigMap, the inventory, and each carries a marker annotation. Only an
// object that is both listed and marked is ever deleted.
type Set struct {
	// Parent is the object that the set belongs to, as you read it from the cluster. It may be nil. It lends
	// its directives to the members, as [WithParent] does. With [WithDirectives], it lends only
	// disable-reconciliation, deletion-strategy and reconcile-interval.
	Parent Object
	// Name tells one parent's sets apart. A set without a Parent needs one.
	Name string
	// Namespace holds the inventory, and the members that name no namespace. The default is the parent's.
	Namespace string
	// Labels go on the inventory, so that a cache which is filtered by label holds it.
	Labels map[string]string
	// Finalizer, such as "example.com/cleanup", keeps the Parent and the inventory until all members
	// are gone. It is stored with Name as a suffix. Without it, members are not deleted in order when
	// the parent goes.
	Finalizer string
	// Prune says when former members are removed.
	Prune PrunePolicy
	// AllowEmpty lets a set without members prune all former ones. Otherwise that is an error, since
	// it is more often a failed render.
	AllowEmpty bool
	// AllowDelete names kinds that hold data, such as PersistentVolumeClaim, and may be deleted all
	// the same. Otherwise such a former member is released: it loses its marker and stays.
	//
	// A Namespace is deleted with all that it holds. The set spares one for its own members, its parent,
	// its inventory and any PersistentVolumeClaim. It knows nothing of other sets' members.
	AllowDelete []schema.GroupKind

	// last starts a list that runs backwards, so that two copies of a Set can grow apart.
	last *addition
}

type addition struct {
	object Object
	opts   []Option
	// position counts from 0.
	position int
	previous *addition
}

// objects yields this member and all earlier ones.
func (a *addition) objects(yield func(intent.Object) bool) {
	for a != nil && yield(a.object) {
		a = a.previous
	}
}

// Add adds a member. Its options add to those of the call. [WithOwner], [WithFieldManager] and
// [WithDryRun] hold for a whole set, so ApplySet refuses a member that has one of them.
func (s *Set) Add(obj Object, opts ...Option) {
	added := &addition{object: obj, opts: append([]Option(nil), opts...), previous: s.last}
	if s.last != nil {
		added.position = s.last.position + 1
	}
	s.last = added
}

// PrunePolicy says when a set removes its former members.
type PrunePolicy int

const (
	// PruneWhenReady prunes once every member is ready, so that an old ConfigMap outlives the rollout
	// that replaces it. A former member also stays for as long as a live member uses it.
	PruneWhenReady PrunePolicy = iota
	// PruneWhenApplied prunes once every member is applied, ready or not.
	PruneWhenApplied
	// PruneFirst sends its deletes before it applies, and does not wait for them. It is for a
	// successor that needs its predecessor's port or address.
	PruneFirst
	// PruneNever leaves former members in place and in the inventory. DeleteSet still deletes them.
	PruneNever
)

// ApplySet applies a set's members in order, and prunes its former ones. opts hold for every member.
// If the parent is terminating, it does what [Applier.DeleteSet] does.
//
// It never waits. It does all that can be done now, and the result says whether to call again.
// Waiting is no error, and neither is a workload that has failed: [SetResult.Condition] reports both.
//
// A member's error does not stop the others of its readiness group, but holds back later groups and
// pruning. The error that is returned joins those of all members.
func (a *Applier) ApplySet(ctx context.Context, set Set, opts ...Option) (SetResult, error) {
	call := gather(opts)
	spec := a.specOf(set, call)
	spec.Members = set.members(&call)
	return a.setResultOf(ctx, spec, a.sets.Apply(ctx, spec))
}

// DeleteSet deletes the members that the set's inventory lists, in reverse order. Last it deletes the
// inventory, and removes the parent's finalizer. The members that were added to set count only if the
// inventory is lost, and the parent is gone, is terminating or has the finalizer.
//
// Like ApplySet it never waits, so call it until the result is Done. It accepts the options that you pass
// to ApplySet, and deletes nothing if one of them is invalid.
func (a *Applier) DeleteSet(ctx context.Context, set Set, opts ...Option) (SetResult, error) {
	call := gather(opts)
	spec := a.specOf(set, call)
	spec.Members = set.members(&call)
	return a.setResultOf(ctx, spec, a.sets.Delete(ctx, spec))
}

func (s *Set) name() set.Name {
	return set.Name{Parent: s.Parent, Name: s.Name, Namespace: s.Namespace}
}

func (a *Applier) specOf(s Set, call callOptions) set.Spec {
	return set.Spec{
		Name: s.name(), Labels: s.Labels, Finalizer: s.Finalizer, Prune: plan.PrunePolicy(s.Prune),
		AllowEmpty: s.AllowEmpty, AllowDelete: s.AllowDelete,
		Options: call.intent, TakeOver: call.takeOver, DryRun: call.dryRun, NeedsObjects: !a.opts.OmitObject,
	}
}

func (s *Set) members(call *callOptions) []set.Member {
	if s.last == nil {
		return nil
	}
	if paths := &call.intent; len(paths.Ignore)+len(paths.SetIfAbsent) > 0 {
		paths.Shared = &intent.Shared{Ignore: paths.Ignore, SetIfAbsent: paths.SetIfAbsent, Members: s.last.objects}
	}
	members := make([]set.Member, s.last.position+1)
	for added := s.last; added != nil; added = added.previous {
		member := set.Member{Object: added.object, Options: &call.intent, TakeOver: call.takeOver}
		if len(added.opts) > 0 {
			all := call.with(added.opts)
			member.Options, member.TakeOver, member.Fault = &all.intent, all.takeOver, checkMemberOptions(gather(added.opts))
		}
		members[added.position] = member
	}
	return members
}

func checkMemberOptions(own callOptions) error {
	const wayOut = " holds for the whole set; pass it to ApplySet instead of Add"
	switch {
	case own.intent.Owner != nil:
		return errors.New("WithOwner" + wayOut)
	case own.intent.Manager != nil:
		return errors.New("WithFieldManager" + wayOut)
	case own.dryRun:
		return errors.New("WithDryRun" + wayOut)
	default:
		return nil
	}
}

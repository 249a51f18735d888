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
//
// It is identified by its parent's group, kind, namespace and name, the field manager, and Name. Without a
// parent, Namespace takes the parent's place. No uid is part of this, so a set survives a restore from backup,
// and passes to a parent that is created again under the same name. In another namespace that parent has a new
// set, so leave inventories out of such a restore.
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
	//
	// Any name that the server accepts will do, and one that the parent already has is taken over. If you change
	// or remove it, the set removes the earlier one. It is required if a member that should be deleted can have no
	// owner reference, as a ClusterRole under a namespaced owner, and it stays until such a former member is pruned.
	//
	// Without a finalizer, the members that have no owner reference outlive the parent and keep their markers.
	//
	// Two field managers with sets on one parent need different names, or the first teardown lets the parent go.
	// While the parent exists, the inventory's finalizer keeps its Namespace terminating.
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
	// its inventory and any PersistentVolumeClaim. It knows nothing of other sets' members. A CRD is spared
	// while it has objects. Neither is deleted if the list that shows this is forbidden, or limited to one
	// namespace by your client.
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
	//
	//   - A member uses the ConfigMap, Secret, ServiceAccount, claim, PriorityClass or RuntimeClass that it names,
	//     unless the reference is optional. With disable-updates, it uses whatever its live spec names.
	//   - One that keeps pods of an old template, as under a partition or OnDelete, uses every ConfigMap, Secret,
	//     ServiceAccount and claim in its namespace.
	//   - A CronJob uses what its active Jobs name, or all of those if a Job cannot be read.
	//   - One that may run pods and has disable-reconciliation holds back all pruning.
	//
	// The first two may last for ever, so they do not hold back Done. A former member that stays for this uses others
	// in turn, and a ServiceAccount uses its bindings. A released one uses nothing, so give deletion-strategy: orphan
	// to what it needs too. Waiting costs no request, and the members are read from the server before anything is pruned.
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
//
// A fault that shows without the server, in the set or in any member, stops the call before its first write. A
// schema error or an unknown kind fails that member at its turn, so a set can upgrade a CRD and use its new field.
// A kind that cannot be read back, such as TokenReview, cannot be a member.
//
// # Order
//
// Within a readiness group, members are applied in these stages, with no wait for readiness in between. Up to 16
// members of one stage are written at the same time. The default group is -100 for the first five, and 0 for the rest.
//
//  1. Namespaces and CRDs.
//  2. Classes, ResourceQuotas and LimitRanges.
//  3. ServiceAccounts and roles.
//  4. Bindings.
//  5. ConfigMaps, Secrets, Services, storage, NetworkPolicies and PodDisruptionBudgets.
//  6. Workloads, and all other kinds.
//  7. APIServices and webhook configurations.
//  8. Objects whose CRD or APIService is a member.
//
// A member also waits for its Namespace and its CRD or APIService, if those are members. Groups that contradict
// this are a terminal error.
//
// The set's own admission cannot lock it out. If its webhook, policy or quota refuses a write, that one goes out of
// turn: a former one is pruned, and a wanted one is applied, along with its backend if that does not answer.
// A member that only waits for the set's own webhook to answer is waiting, and has not failed.
// Admission that denies a deletion stays, since it is there to protect the object.
//
// A Job loses its ttlSecondsAfterFinished, or it would run again and again. If it had one, it is recreated when
// its template changes and it has finished. A member with disable-updates still gets its marker and owner reference.
// Overrides and ignored paths cannot touch the marker. A member that gains deletion-strategy: orphan, or whose
// parent does, loses its owner reference at once, even while it is blocked or paused. A member's own directive counts
// from the first call that finds all members valid and can write the inventory.
//
// # Crashes and stale caches
//
// An entry is written to the inventory before its member is created, and removed only after the server shows the
// member to be gone, released or someone else's. So a crash leaks nothing but the inventory's own Namespace, which
// has to be created first. A member in a namespace that you may not read fails and is not listed, so a mistyped
// namespace cannot hold up a teardown. Finding that out costs one read for each kind that is new to the set in
// another namespace. A call ends early if the server keeps answering 429.
//
// Nothing is pruned or recreated if the parent on the server is paused, or is newer than the one that you passed.
// No inventory is created and no object is claimed for a parent or an owner that is gone or terminating. A missing
// inventory is rebuilt from the members, and nothing is pruned.
//
// Run one call on a set at a time. If two overlap, one may create a member that the other has just dropped from the
// inventory, and a teardown may delete what the other has just created for a new parent of the same name.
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
//
// It serves a parent that is gone, but not one whose name another object has taken. While the parent has
// disable-reconciliation, or a misspelling of that or of deletion-strategy, nothing is removed.
//
// Pruning and teardown have one order. Releases come first. Deletions go by ascending deletion-group, and within a
// group by the stages of ApplySet in reverse. Bindings and then roles go last, since your own rights may come from
// them, unless their deletion-group is below 100. Each stage must be gone before the next starts. A workload is gone
// when its pods are, so if something goes after it, it is deleted in the foreground and waited for until its pods'
// grace period has passed.
//
// After a deletion of the parent with orphan propagation, all members are released. The set tells by the references
// that the garbage collector takes off the inventory or the members. So a restore without owner references looks
// the same until the next ApplySet, and a teardown before that releases the members and says so. If the restore
// has kept managedFields, that ApplySet also releases the members that it no longer wants.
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

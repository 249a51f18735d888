package reconcile

import (
	"slices"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/set"
)

// Option configures one call.
type Option func(*callOptions)

type callOptions struct {
	intent   intent.Options
	dryRun   bool
	takeOver []set.Name
}

// with returns a copy that has more options. Theirs win over its own, and their lists add to its own.
func (o callOptions) with(opts []Option) callOptions {
	o.intent.Ignore, o.intent.SetIfAbsent = slices.Clip(o.intent.Ignore), slices.Clip(o.intent.SetIfAbsent)
	o.intent.Adopt, o.takeOver = slices.Clip(o.intent.Adopt), slices.Clip(o.takeOver)
	o.intent.RestartOn = slices.Clip(o.intent.RestartOn)
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	return o
}

func gather(opts []Option) callOptions {
	if len(opts) == 0 {
		return callOptions{}
	}
	return callOptions{}.with(opts)
}

// WithDryRun makes a call return what it would do, and store nothing. It sends each create and update
// as the server's dry run, which needs the same permissions as the real one. It sends no delete.
//
// A set does not wait for readiness or finalizers, so SetResult.Removed lists all that would go. A member that the
// server cannot check, because its Namespace or its CRD is not there yet, gets a warning that starts with
// "unverified". Admission that needs another member, such as a Pod's ServiceAccount, can fail only in the dry run.
func WithDryRun() Option {
	return func(o *callOptions) { o.dryRun = true }
}

// WithFieldManager writes as this manager instead of Options.FieldManager.
func WithFieldManager(name string) Option {
	return func(o *callOptions) { o.intent.Manager = &name }
}

// WithNamespace gives a namespace to a namespaced object that names none.
func WithNamespace(ns string) Option {
	return func(o *callOptions) { o.intent.Namespace = ns }
}

// WithOwner makes owner the object's controller, so that the garbage collector deletes the object
// with it. Pass the owner as you read it from the cluster.
//
// An object that already exists gets the reference only if it is yours, as [WithAdopt] defines that, and
// the server still has the owner. It is [Skipped] if the owner is being deleted. Under the directive
// deletion-strategy: orphan, an object gets no reference, and loses one that it has. It is then written like one
// without an owner, which makes it yours, but it is not recreated before that.
//
// Apply refuses an owner that is not in the cluster, and an object that another owner controls. Delete
// refuses one that this owner does not.
//
// The garbage collector deletes an object whose owner it cannot find. So the owner is read from the server: once for
// all of its new children, and each time that an existing object is about to gain the reference. If that read is
// forbidden, a new object is created with a warning, and an existing one is refused. The same holds for an existing
// object and a reference that your manifest states.
//
// The reference has blockOwnerDeletion. One that Kubernetes forbids, as to another namespace, is a terminal error
// outside a set.
func WithOwner(owner Object) Option {
	obj := intent.Object(owner)
	return func(o *callOptions) { o.intent.Owner = &obj }
}

// WithParent lends the parent's directives to an object that lacks them: replace and replace-when (as
// a pair), disable-updates, disable-reconciliation, deletion-strategy and reconcile-interval.
// Expressions see it as parent.
//
// The parent's other keys are ignored, with a warning if one looks like a misspelling of these.
func WithParent(parent Object) Option {
	obj := intent.Object(parent)
	return func(o *callOptions) { o.intent.Parent = &obj }
}

// WithDirectives gives the directives by their keys, without the prefix. The object's own directives
// are then removed unread, even if d is nil. If it is given twice, the last one counts.
//
// Use it wherever you copy annotations from a user's object, or that user could steer your controller.
func WithDirectives(d map[string]string) Option {
	return func(o *callOptions) { o.intent.Directives = &d }
}

// WithIgnore leaves fields alone once the object exists. The manifest's values are used only to
// create it. The paths add to the ignore-fields directive, and merge.ParsePath describes them.
//
// A field keeps its live value even if that is 0 or absent. In a list item, it is set when the item is created,
// and goes when you drop the item. The items of an atomic list are told apart by their name, or else by being
// unchanged, or else by their order. In a Secret, stringData.password means the same as
// data.password, and all of stringData means the keys that the manifest states there.
//
// A path that matches nothing is an error if it nearly spells a field that the write would change. Names that
// differ only in digits, a field that the schema declares, and a path of a whole set that matches in another
// member do not count as misspelt. A path that the kind cannot have gives a warning.
func WithIgnore(paths ...string) Option {
	return func(o *callOptions) { o.intent.Ignore = append(o.intent.Ignore, paths...) }
}

// WithSetIfAbsent is like [WithIgnore], but writes the manifest's value whenever the live object
// lacks the field. Use it for a generated password: the live one stays, even if someone edits it. No copy
// is kept, so if the field or the object is deleted, the manifest's new value takes its place.
// A recreate carries the live value over, and stores it in the cluster meanwhile. A path that matches
// nothing gives a warning.
func WithSetIfAbsent(paths ...string) Option {
	return func(o *callOptions) { o.intent.SetIfAbsent = append(o.intent.SetIfAbsent, paths...) }
}

// WithRestartOn restarts a workload's pods when the data of these ConfigMaps or Secrets changes. Pass it
// to [Set.Add] or [Applier.Apply]. A source that names no namespace has the workload's.
//
//   - For a member of the same set, what counts is its live data after the pass has applied it. So a
//     generated password that is kept causes no restart. The workload waits until that member is ready,
//     so it must not be in a later readiness group.
//   - For any other source, what counts is the data that you pass, so read it with [Applier.Get] first.
//     Watch it yourself, and never pass a value that you generate in each call. A Secret must be in the
//     cluster. If you pass it without its uid, that is read.
//
// Adding or dropping the option, or a source, restarts nothing, unless the same pass changes the data.
// One write stores the sources' digests on the workload and changes a stamp on its pod template, so a
// crash loses no restart. The exception is a change in the very pass that adds the source. To create a source
// counts as a change only if the live workload already names it. A Secret that is deleted and made again
// counts as changed, even with the same data.
//
// It works for a Deployment, StatefulSet, DaemonSet or CronJob, and for a custom kind whose CRD stores the
// annotations of a pod template in spec.template. No ignored path may cover the digests or the stamp.
// It is a terminal error for a kind with no pod template, for a ReplicaSet, which never restarts its pods,
// and for a Job without the directive recreate.
func WithRestartOn(sources ...Object) Option {
	objects := make([]intent.Object, len(sources))
	for i, source := range sources {
		objects[i] = source
	}
	return func(o *callOptions) { o.intent.RestartOn = append(o.intent.RestartOn, objects...) }
}

// WithAdopt takes over the fields of earlier managers for good, so that those which the manifest
// lacks are removed. Replicas, and the fields that the cluster itself sets, stay.
//
// [WithOwner] and a set can get an object deleted, so they take an existing one only if it is yours: it
// has a reference to your owner, or your field manager or one of these managers wrote it. WithAdopt with
// no managers, which includes an empty list, takes any object that no other owner controls, and prunes
// none of its fields.
//
// With ApplyFields and ReleaseFields, the name "old" takes over all that ApplyFields wrote under that
// name, as "old-fields". Of what "old" itself created, updated or patched by hand, ApplyFields takes only
// the fields that it states. ReleaseFields takes only finalizers: those that its object names, or else
// all. What Apply wrote as "old" stays.
//
// The server records no writer for an object that has nothing but a name, so that needs WithAdopt with no managers.
// For a set, an earlier manager's name also takes over that manager's set and deletes its inventory. Keep the option
// for as long as a rollback is possible.
func WithAdopt(managers ...string) Option {
	return func(o *callOptions) {
		o.intent.Adopt = append(o.intent.Adopt, managers...)
		o.intent.AdoptsAnyObject = o.intent.AdoptsAnyObject || len(managers) == 0
	}
}

// WithTakeOver lets a set take members from another, which is otherwise an error. Only from's Parent,
// Name and Namespace are read, so it may have another field manager. A reference to that set's parent
// or owner is replaced too.
//
// Pass it to [Applier.ApplySet], or for one member to [Set.Add].
//
// If from is the very set of the call, it lets the set move to another Namespace. Change Finalizer or the
// field manager only in a later call. The role must be able to get, update, patch and delete the old inventory.
// To change the set's owner, pass a set whose Parent is the former owner, unless that is its own parent.
//
// Take a member before the other set drops it, or it is deleted and created again. Two sets that trade members
// need no option: a set that waits for another's member lets any set take the former ones that it would delete.
func WithTakeOver(from Set) Option {
	return func(o *callOptions) { o.takeOver = append(o.takeOver, from.name()) }
}

// Package ctrlruntime fits kconverge into a controller-runtime operator. It is the only package of
// the library that imports controller-runtime.
//
// [Controller] is a whole controller, made from one function that says which objects a resource wants.
//
// For a reconciler that you write yourself, make the Applier with [Watch], or with [ForManager] to keep
// your own watches and cache. Where you have only a client, as in a unit test, make it with [ForClient].
// End your Reconcile method with [Result], which decides whether and when it runs again.
//
// # Watches and memory
//
// Under Controller and Watch, members and inventories get the label kconverge/manager, a hash of the
// field manager. It is never put in a pod template or a selector, so it restarts nothing. A member that
// loses the label gets it back, and a released one loses it.
//
// The first time that a set uses a kind, an informer starts that holds only the objects with that label.
// So any kind works, also one whose CRD is installed later. If the role may list and watch a kind only in
// some namespaces, each namespace that is in use gets an informer. If it may do so nowhere, members are
// read from the server every 30 seconds, and the log says so once.
//
// A change of a member or an inventory wakes its parent, unless the parent's own pass made it.
//
// # Events
//
// A pass records at most one Event of each reason on the parent. A failure or a warning that lasts gives
// one Event. An ordinary write gives none, because client-go drops Events after a burst.
//
//   - Deleted and Recreated name the members.
//   - Reverted names the fields that were taken back, and the manager that had set each.
//   - Warning has a result's warnings, such as a misspelt path or a write loop.
//   - Failed says why the set has failed, or why its status was not written.
//
// # Metrics
//
// These are in controller-runtime's registry. For others, use the option Observe of [reconcile.Options].
//
//   - kconverge_writes_total has the labels kind, action and strategy.
//   - kconverge_sets has the parent's kind, and a state: ready, progressing, failed, paused or deleting.
package ctrlruntime

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/reconcile"
)

var errNoManager = errors.New("kconverge: the manager is nil; pass the one that ctrl.NewManager returned")

// ForManager returns an Applier with the manager's config, scheme and cache.
//
// To make no request when nothing has changed, list the kinds that your controller watches:
//
//	applier, err := ctrlruntime.ForManager(mgr, reconcile.Options{
//		FieldManager: "site-operator",
//		Cache:        reconcile.Cache{Kinds: []reconcile.Object{&appsv1.Deployment{}, &corev1.ConfigMap{}}},
//	})
//
// The Applier reads those kinds from the manager's cache, even unstructured ones, and all other kinds
// from the server. If you learn the kinds only at run time, set Cache.Lookup instead. Leave Cache.Get nil.
// It starts no informer of its own, and adds no label.
//
//   - Name each kind in the form in which you watch it. Another form starts a second informer.
//   - For a set, also name its parent's kind, and ConfigMap for its inventory.
//   - The manager's cache holds every object of each kind. To hold only yours, filter it by a label, and
//     put that label on your objects and in Set.Labels.
//
// A manager whose client has DryRun set is an error. Use [reconcile.WithDryRun].
func ForManager(mgr manager.Manager, opts reconcile.Options) (*reconcile.Applier, error) {
	if intent.IsNil(mgr) {
		return nil, errNoManager
	}
	if makesDryRuns(mgr.GetClient()) {
		return nil, errDryRunClient
	}
	opts.Scheme = cmp.Or(opts.Scheme, mgr.GetScheme())
	opts.Cache = readingFrom(mgr.GetCache(), opts.Cache)
	return reconcile.NewForConfig(mgr.GetConfig(), opts)
}

// ForClient returns an Applier that sends every request through c, so that wrappers and interceptors
// see it. c may be a real client, a manager's client or controller-runtime's fake.
//
// The Applier first reads the kinds in opts.Cache.Kinds through c as typed objects, which a manager's
// client takes from its cache.
//
// A controller-runtime client has no discovery client, so this Applier has limits that one from
// [ForManager] does not have:
//
//   - It knows the schemas of custom resources only from opts.OpenAPI. Without them, a merge takes a list
//     as atomic unless managedFields show its keys, and warns.
//   - The server's warnings go to c's handler, and not into the Result.
//   - Deleting an object whose kind is not installed is an error.
//
// Do not pass a client that reads unstructured objects from a cache, because the Applier reads those
// when it needs the server's own answer. A client from client.NewDryRunClient is an error: use
// [reconcile.WithDryRun].
//
// # On controller-runtime's fake
//
// Actions, changes, pruning, owners, sets and dry runs work there. An interceptor gets unstructured
// objects, and sees an update as a Patch unless it is a replace. The fake holds one more ConfigMap for
// each set. It is no API server, so a test on it differs from a cluster:
//
//   - By default it has no managedFields. So every patch is a three-way merge, all other writers count as
//     the manager "unknown", and ApplyStatus replaces the whole status.
//   - It has no defaults and no validation. So no field is immutable, and nothing is recreated.
//   - It gives no uids. An object without one counts as yours, unless another owner controls it, and an
//     owner needs none. An owner that has a uid must be stored in the fake.
//   - A dry run is worked out locally, and sends no write.
//   - By default it has no RESTMapper. So every kind exists, and a custom kind is namespaced if the object
//     names a namespace.
//   - It has no controllers. A set does not apply later groups, or by default prune, until the test writes
//     the status of each workload. Children outlive their owner, unless the set has a finalizer.
func ForClient(c client.Client, opts reconcile.Options) (*reconcile.Applier, error) {
	if intent.IsNil(c) {
		return nil, errors.New("kconverge: the client is nil; pass a client.Client, such as mgr.GetClient()")
	}
	if makesDryRuns(c) {
		return nil, errDryRunClient
	}
	opts.Scheme = cmp.Or(opts.Scheme, c.Scheme())
	opts.Cache = readingFrom(c, opts.Cache)
	mapper := c.RESTMapper()
	// A wrapper may hide the fake, so only the client's answers can show what it is able to do.
	var noneAssured cluster.Capabilities
	behind := cluster.New(requester{c}, cluster.ResourcesFrom(directory{cluster.Mapper{RESTMapper: mapper}}), noneAssured)
	applier, err := bridge.NewApplier(behind, opts)
	return applier.(*reconcile.Applier), err
}

// readingFrom completes a Cache that names kinds and has no Get.
func readingFrom(reader client.Reader, cache reconcile.Cache) reconcile.Cache {
	if namesKinds := len(cache.Kinds) > 0 || cache.Lookup != nil; namesKinds && cache.Get == nil {
		// The Applier never changes what it reads.
		withoutCopy := []client.GetOption{client.UnsafeDisableDeepCopy}
		cache.Get = func(ctx context.Context, key types.NamespacedName, into reconcile.Object) error {
			return reader.Get(ctx, key, into, withoutCopy...)
		}
	}
	return cache
}

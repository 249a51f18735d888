// Package ctrlruntime fits kconverge into a controller-runtime operator. It is the only package of
// the library that imports controller-runtime.
//
// [Controller] is a whole controller, made from one function that says which objects a resource wants.
//
// For a reconciler that you write yourself, make the Applier with [Watch], or with [ForManager] to keep
// your own watches and cache. Where you have only a client, as in a unit test, make it with [ForClient].
// End your Reconcile method with [Result], which decides whether and when it runs again.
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
//   - It knows the schemas of custom resources only from opts.OpenAPI.
//   - The server's warnings go to c's handler, and not into the Result.
//   - Deleting an object whose kind is not installed is an error.
//
// Do not pass a client that reads unstructured objects from a cache, because the Applier reads those
// when it needs the server's own answer. A client from client.NewDryRunClient is an error: use
// [reconcile.WithDryRun].
//
// On controller-runtime's fake, every patch is a three-way merge, nothing is validated, and no workload
// becomes ready by itself.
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

// Package ctrlruntime fits kconverge into a controller-runtime operator. It is the only package of
// the library that imports controller-runtime.
//
// Make the Applier with [ForManager] in your operator, and with [ForClient] wherever a client is all
// that you have, as in unit tests on controller-runtime's fake. End Reconcile with [Result].
package ctrlruntime

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/reconcile"
)

// ForManager returns an Applier with the manager's config, scheme and cache.
//
// List the kinds that your controller watches in opts.Cache.Kinds, or give opts.Cache.Lookup, and
// leave opts.Cache.Get nil. The Applier then reads those kinds from the informer cache, unstructured
// ones too, and all others from the server.
func ForManager(mgr manager.Manager, opts reconcile.Options) (*reconcile.Applier, error) {
	if intent.IsNil(mgr) {
		return nil, errors.New("kconverge: the manager is nil; pass the one that ctrl.NewManager returned")
	}
	opts.Scheme = cmp.Or(opts.Scheme, mgr.GetScheme())
	opts.Cache = readingFrom(mgr.GetCache(), opts.Cache)
	return reconcile.NewForConfig(mgr.GetConfig(), opts)
}

// ForClient returns an Applier that sends every request through c, so that wrappers and interceptors
// see it. c may be a real client, a manager's client or controller-runtime's fake. Kinds in
// opts.Cache.Kinds are first read through c in their Go types, which a manager's client has cached.
//
// It has no discovery client, which sets these limits:
//
//   - It knows the schemas of custom resources only from opts.OpenAPI.
//   - The server's warnings go to c's handler, and not into the Result.
//   - Deleting an object whose kind is not installed is an error.
//
// A client that reads unstructured objects from a cache is not supported, and neither is
// client.NewDryRunClient: use [reconcile.WithDryRun]. On the fake, writes are three-way merges, nothing
// is validated, and no workload becomes ready by itself.
func ForClient(c client.Client, opts reconcile.Options) (*reconcile.Applier, error) {
	if intent.IsNil(c) {
		return nil, errors.New("kconverge: the client is nil; pass a client.Client, such as mgr.GetClient()")
	}
	opts.Scheme = cmp.Or(opts.Scheme, c.Scheme())
	opts.Cache = readingFrom(c, opts.Cache)
	mapper := c.RESTMapper()
	// Nothing is assured, because a wrapper may hide the fake.
	behind := cluster.New(requester{c}, catalog.FromDirectory(directory{catalog.Mapper{RESTMapper: mapper}}), 0)
	return reconcile.New(cluster.Carrier{Cluster: behind}, mapper, opts)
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

// Result turns the outcome of a reconcile into what Reconcile returns.
//
// An error for which [reconcile.IsTerminal] is true becomes a TerminalError, which is logged and not
// retried. Any other is retried with back-off. Without an error, the object is requeued after the
// shortest delay that is not zero.
func Result(err error, requeueAfter ...time.Duration) (ctrl.Result, error) {
	// controller-runtime ignores a delay beside an error, and logs a complaint about it.
	switch {
	case reconcile.IsTerminal(err):
		return ctrl.Result{}, ctrl.TerminalError(err)
	case err != nil:
		return ctrl.Result{}, err
	}
	var result ctrl.Result
	for _, delay := range requeueAfter {
		result.RequeueAfter = converge.Sooner(result.RequeueAfter, max(delay, 0))
	}
	return result, nil
}

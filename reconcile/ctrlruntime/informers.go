package ctrlruntime

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

const (
	// pollInterval is the RequeueAfter of a set that has a member which no informer watches.
	pollInterval = 30 * time.Second
	// refusalLifetime is how long it takes at least until a role that has gained a right is noticed.
	refusalLifetime = time.Minute
)

// errNotCached makes the Applier read from the server.
var errNotCached = errors.New("no informer holds it")

// informers has those of one Watch. Each holds the labelled objects of one kind.
type informers struct {
	client   rest.Interface
	selector string
	log      logr.Logger
	// changed is told of each event. before is nil for a new object, and after for a deleted one.
	changed func(before, after *unstructured.Unstructured)
	// wake asks for a pass of a parent that may have missed an event.
	wake func(parent types.NamespacedName)

	mu      sync.Mutex
	byScope map[scope]*informer
	// ctx is nil until the manager starts.
	ctx      context.Context //nolint:containedctx // Informers start in a pass, and outlive it.
	cancel   context.CancelFunc
	running  sync.WaitGroup
	reported sets.Set[schema.GroupResource]
}

// scope has no namespace for all namespaces.
type scope struct {
	resource  schema.GroupVersionResource
	namespace string
}

// informer is the store of a reflector. A shared informer would only log a refusal and try again for
// ever, and its callers would have to poll to learn that it has synced.
type informer struct {
	cache.Store
	all    *informers
	scope  scope
	stream *stream
	stop   context.CancelFunc
	// settled is closed once it has synced or ended.
	settled chan struct{}

	// These are guarded by all.mu.
	hasSynced bool
	refusedAt time.Time
	// users has the parents whose sets have asked for it. A value is true if that had to do without it.
	users map[types.NamespacedName]bool
}

func (all *informers) start() {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.ctx == nil {
		all.ctx, all.cancel = context.WithCancel(logr.NewContext(context.Background(), all.log))
	}
}

// stop returns once all have ended. None starts after it.
func (all *informers) stop() {
	all.mu.Lock()
	all.cancel()
	all.mu.Unlock()
	all.running.Wait()
}

// await returns the synced informer for the objects of a resource in a namespace, and starts one if
// need be. It is nil if the role allows none, or ctx ends first. user is zero for a set without a parent.
func (all *informers) await(ctx context.Context, in scope, user types.NamespacedName) *informer {
	for {
		i, hasSynced := all.use(in, user, ctx.Err() != nil)
		if hasSynced {
			return i
		}
		if i == nil || ctx.Err() != nil {
			return nil
		}
		select {
		case <-i.settled:
			if all.hasLostKind(i) {
				return nil
			}
		case <-ctx.Done():
		}
	}
}

func (all *informers) hasLostKind(i *informer) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byScope[i.scope] != i
}

// use returns the informer that answers for a scope now, or nil. That is the one for all namespaces,
// unless the role refuses it.
func (all *informers) use(in scope, user types.NamespacedName, cannotWait bool) (_ *informer, hasSynced bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.ctx == nil || all.ctx.Err() != nil {
		return nil, false
	}
	if everywhere := all.byScope[scope{resource: in.resource}]; everywhere == nil || everywhere.refusedAt.IsZero() {
		in.namespace = ""
	}
	i := all.byScope[in]
	if i == nil || (!i.refusedAt.IsZero() && time.Since(i.refusedAt) > refusalLifetime) {
		i = all.run(in)
	}
	i.users[user] = i.users[user] || (cannotWait && !i.hasSynced)
	if i.refusedAt.IsZero() {
		return i, i.hasSynced
	}
	if resource := in.resource.GroupResource(); !all.reported.Has(resource) {
		all.reported.Insert(resource)
		all.log.Info("Cannot watch members, so they are polled; allow list and watch",
			"resource", resource.String(), "namespace", in.namespace, "interval", pollInterval)
	}
	return nil, false
}

// find is like await, but starts nothing and does not wait.
func (all *informers) find(in scope) *informer {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, at := range []scope{{resource: in.resource}, in} {
		if i := all.byScope[at]; i != nil && i.hasSynced && i.refusedAt.IsZero() {
			return i
		}
	}
	return nil
}

// forget stops the informers of the namespaces that only this parent has used.
func (all *informers) forget(user types.NamespacedName) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for in, i := range all.byScope {
		if delete(i.users, user); in.namespace != "" && len(i.users) == 0 {
			i.stop()
			delete(all.byScope, in)
		}
	}
}

// run is called with mu held.
func (all *informers) run(in scope) *informer {
	ctx, stop := context.WithCancel(all.ctx)
	i := &informer{
		Store: cache.NewStore(cache.MetaNamespaceKeyFunc), all: all, scope: in, stop: stop,
		stream:  &stream{client: all.client, scope: in, selector: all.selector},
		settled: make(chan struct{}), users: map[types.NamespacedName]bool{},
	}
	all.byScope[in] = i
	all.running.Add(1)
	go func() {
		defer all.running.Done()
		defer stop()
		i.end(i.listAndWatch(ctx))
	}()
	return i
}

// listAndWatch returns once it is stopped, the role refuses it, or the kind is removed.
func (i *informer) listAndWatch(ctx context.Context) error {
	reflector := cache.NewReflectorWithOptions(&cache.ListWatch{ListWithContextFunc: i.stream.list, WatchFuncWithContext: i.stream.watch},
		&compactObject{}, i, cache.ReflectorOptions{TypeDescription: i.scope.resource.GroupResource().String()})

	backoff := wait.Backoff{Duration: time.Second, Cap: 30 * time.Second, Factor: 2, Jitter: 1, Steps: math.MaxInt}
	return backoff.DelayWithReset(clock.RealClock{}, 2*time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := reflector.ListAndWatchWithContext(ctx)
		if isRefusal(err) || apierrors.IsNotFound(err) {
			return true, err
		}
		if err != nil && ctx.Err() == nil {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
		return false, nil
	})
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// end keeps a refused informer as a reminder. One whose kind is removed starts anew on its next use.
func (i *informer) end(cause error) {
	all := i.all
	all.mu.Lock()
	defer all.mu.Unlock()
	if isRefusal(cause) {
		i.refusedAt = time.Now()
	} else if all.byScope[i.scope] == i {
		delete(all.byScope, i.scope)
	}
	if isStopping := all.ctx.Err() != nil; !isStopping && (i.hasSynced || isRefusal(cause)) {
		i.wakeUsers()
	}
	if !i.hasSynced {
		close(i.settled)
	}
	_ = i.Store.Replace(nil, "")
	i.stream.siblings.forgetAll()
}

// wakeUsers wakes those that may have missed an event. It is called with all.mu held.
func (i *informer) wakeUsers() {
	for user, didWithout := range i.users {
		if i.hasSynced || didWithout {
			i.all.wake(user)
		}
	}
}

// Replace takes a list. One after the first means that events were lost.
func (i *informer) Replace(objects []any, resourceVersion string) error {
	err := i.Store.Replace(objects, resourceVersion)
	i.stream.siblings.forgetAll()
	i.all.mu.Lock()
	defer i.all.mu.Unlock()
	wasSynced := i.hasSynced
	i.wakeUsers()
	i.hasSynced = true
	if !wasSynced {
		close(i.settled)
	}
	return err
}

func (i *informer) Add(obj any) error { return i.Update(obj) }

func (i *informer) Update(obj any) error {
	stored, _, _ := i.Get(obj)
	before, _ := stored.(*compactObject)
	err := i.Store.Update(obj)
	i.all.changed(before.expand(), obj.(*compactObject).expand())
	return err
}

func (i *informer) Delete(obj any) error {
	err := i.Store.Delete(obj)
	i.all.changed(obj.(*compactObject).expand(), nil)
	return err
}

// object returns one that shares its parts with the store, or nil.
func (i *informer) object(key types.NamespacedName) *unstructured.Unstructured {
	stored, _, _ := i.GetByKey(cache.ObjectName(key).String())
	obj, _ := stored.(*compactObject)
	return obj.expand()
}

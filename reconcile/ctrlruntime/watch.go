package ctrlruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/set"
	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/reconcile"
)

// Watch returns an Applier whose sets watch their own members, for a reconciler that you write yourself.
// parent is an empty object of the kind that you pass to the builder's For. Pass the source to its
// WatchesRawSource, and use no Owns. [Controller] does all of this for you.
//
// Members and inventories get the label kconverge/manager. The first time that a set uses a kind, an
// informer starts that holds only the objects with that label. If the role may not list the kind in all
// namespaces, the namespaces that are in use are watched. If it may not do that either, members are
// read from the server, and the set asks for a RequeueAfter.
//
// A set's deletions, recreates, reverted edits, warnings and failures become Events on its parent. Writes
// and the states of sets are counted in controller-runtime's metrics.
//
// Options.OmitObject is on, so use [reconcile.Result.Into]. Objects that are not members are read from
// the server, unless Options.Cache names their kind, as for [ForManager]. They need your own watch.
func Watch(mgr manager.Manager, parent client.Object, opts reconcile.Options) (*reconcile.Applier, source.Source, error) {
	w, err := newWatcher(mgr, parent, opts)
	if err != nil {
		return nil, nil, err
	}
	return w.applier, w.source(), nil
}

var inventoryKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")

// watcher is the Applier's cache, and is told of each pass of its sets.
type watcher struct {
	manager manager.Manager
	applier *reconcile.Applier
	scheme  *runtime.Scheme
	sets    *set.Sets
	events  record.EventRecorder
	// parent is an empty one.
	parent     client.Object
	parentKind schema.GroupVersionKind
	// own is the user's Options.Cache.
	own      reconcile.Cache
	ownKinds sets.Set[schema.GroupVersionKind]

	informers informers
	parents   parents
}

func newWatcher(mgr manager.Manager, parent client.Object, opts reconcile.Options) (*watcher, error) {
	switch {
	case intent.IsNil(mgr):
		return nil, errNoManager
	case intent.IsNil(parent):
		return nil, errors.New("kconverge: the parent is nil; pass an empty object of the kind that your controller is for")
	}
	w := &watcher{
		manager: mgr, scheme: cmp.Or(opts.Scheme, mgr.GetScheme()), events: mgr.GetEventRecorderFor(opts.FieldManager),
		parent: parent.DeepCopyObject().(client.Object), own: readingFrom(mgr.GetCache(), opts.Cache), ownKinds: sets.New[schema.GroupVersionKind](),
	}
	var err error
	if w.parentKind, err = intent.KindOf(parent, w.scheme); err != nil {
		return nil, fmt.Errorf("kconverge: the parent: %w", err)
	}
	opts.Cache = reconcile.Cache{Get: w.get, Lookup: w.formOf, Kinds: append(slices.Clip(opts.Cache.Kinds), w.parent)}
	opts.OmitObject = true
	opts.Observe = countingWrites(opts.Observe)
	if w.applier, err = ForManager(mgr, opts); err != nil {
		return nil, err
	}
	for _, obj := range w.own.Kinds {
		kind, _ := intent.KindOf(obj, w.scheme) // ForManager has checked them.
		w.ownKinds.Insert(kind)
	}
	objects, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(mgr.GetConfig()), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}

	w.sets = labelling(w.applier, opts)
	w.sets.Watcher = w
	w.parents = parents{
		kind: w.parentKind.GroupKind(), byName: map[types.NamespacedName]*parentState{}, byInventory: map[types.NamespacedName]types.NamespacedName{},
	}
	w.informers = informers{
		client: objects, selector: fields.LabelKey + "=" + w.sets.Label, changed: w.parents.objectChanged, wake: w.parents.wake,
		log:     mgr.GetLogger().WithName("kconverge").WithValues("fieldManager", opts.FieldManager),
		byScope: map[scope]*informer{}, reported: sets.New[schema.GroupResource](),
	}
	return w, mgr.Add(w)
}

// labelling has a new Applier label its members and inventories, and returns its sets.
func labelling(applier *reconcile.Applier, opts reconcile.Options) *set.Sets {
	applierSets := bridge.SetsOf(applier)
	applierSets.Label = inventory.LabelOf(opts.FieldManager)
	return applierSets
}

// Start lets informers run for as long as the manager does.
func (w *watcher) Start(ctx context.Context) error {
	w.informers.start()
	<-ctx.Done()
	w.informers.stop()
	w.parents.forgetAll()
	return nil
}

// NeedLeaderElection is false, since only a pass starts an informer, and its controller may need none.
func (*watcher) NeedLeaderElection() bool { return false }

// memberSource delivers the events of members. The source inside it is that of deleted parents.
type memberSource struct {
	source.SyncingSource
	watcher *watcher
}

func (w *watcher) source() source.Source {
	forget := func(ctx context.Context, e event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[ctrl.Request]) {
		w.forgetIfGone(ctx, client.ObjectKeyFromObject(e.Object))
	}
	return memberSource{source.Kind(w.manager.GetCache(), w.parent, handler.EventHandler(handler.Funcs{DeleteFunc: forget})), w}
}

func (s memberSource) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	s.watcher.parents.start(queue)
	s.watcher.informers.start()
	return s.SyncingSource.Start(ctx, queue)
}

func (s memberSource) String() string { return "members of " + s.watcher.parentKind.Kind }

// begin announces a pass of a parent, which must call end. The parent may be gone by then.
func (w *watcher) begin(ctx context.Context, name types.NamespacedName) (end func(written ...set.Revision)) {
	endPass := w.parents.begin(name)
	return func(written ...set.Revision) {
		endPass(written...)
		w.forgetIfGone(ctx, name)
	}
}

// forgetIfGone goes by the manager's cache, which may have a successor of the same name by now.
// A pass that has run out of time may be the last, so the end of ctx does not stop it.
func (w *watcher) forgetIfGone(ctx context.Context, name types.NamespacedName) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := w.manager.GetCache().Get(ctx, name, w.parent.DeepCopyObject().(client.Object), client.UnsafeDisableDeepCopy); err == nil || ctx.Err() != nil {
		return
	}
	if footprints, isForgotten := w.parents.forget(name); isForgotten {
		w.informers.forget(name)
		w.sets.Forget(intent.Identity{Kind: w.parentKind, Namespace: name.Namespace, Name: name.Name}, footprints)
	}
}

// pass is in the context of a set's own reads.
type pass struct {
	// parent is zero for a set whose events wake nobody.
	parent types.NamespacedName
	// isBlind is set by the first object that no informer watches.
	isBlind atomic.Bool
}

type passKey struct{}

// Watch runs one pass of a set.
func (w *watcher) Watch(ctx context.Context, of set.Pass, run func(context.Context) set.Result) (result set.Result) {
	p := &pass{}
	if of.ParentID.Kind.GroupKind() != w.parents.kind {
		return run(context.WithValue(ctx, passKey{}, p))
	}
	p.parent = types.NamespacedName{Namespace: of.ParentID.Namespace, Name: of.ParentID.Name}
	home := types.NamespacedName{Namespace: of.Inventory.Namespace, Name: of.Inventory.Name}
	end := w.begin(ctx, p.parent)
	defer func() { end(result.Written()...) }()
	w.parents.withReport(p.parent, home, func(*report) {})

	result = run(context.WithValue(ctx, passKey{}, p))
	if ctx.Err() == nil {
		w.watchUnread(ctx, p, &result)
	}
	if isTornDown := result.Done && result.Reason == set.ReasonDeleting; p.isBlind.Load() && !isTornDown {
		result.RequeueAfter = converge.Sooner(result.RequeueAfter, pollInterval)
	}
	w.parents.withReport(p.parent, home, func(r *report) { w.sets.Extend(&r.footprint, of, &result) })
	w.record(ctx, of.Parent, home, func(r *report) []notice { return r.update(&result, of.Managers) })
	return result
}

// watchUnread is for the current and former members that the pass has read only from the server.
func (w *watcher) watchUnread(ctx context.Context, p *pass, result *set.Result) {
	atOnce, cancel := context.WithCancel(ctx)
	cancel()
	var last intent.Identity
	for _, member := range slices.Concat(result.Members, result.Removed) {
		id := member.Outcome.Identity
		id.Name = ""
		if member.Outcome.Action == "" || member.State == plan.Gone || member.State == plan.Released || id == last {
			continue
		}
		last = id
		if in, err := w.scopeOf(ctx, id.Kind, id.Namespace); err != nil || w.informers.await(atOnce, in, p.parent) == nil {
			p.isBlind.Store(true)
		}
	}
}

// record sends the Events that update returns. An operator that is stopping has not failed.
func (w *watcher) record(ctx context.Context, parent client.Object, home types.NamespacedName, update func(*report) []notice) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	var notices []notice
	w.parents.withReport(client.ObjectKeyFromObject(parent), home, func(r *report) { notices = update(r) })
	for _, n := range notices {
		w.events.Event(parent, n.eventType, n.reason, printable.String(n.message))
	}
}

func (w *watcher) scopeOf(ctx context.Context, kind schema.GroupVersionKind, namespace string) (scope, error) {
	resource, err := w.sets.Converger.Cluster.Resources.Get(ctx, kind)
	return scope{resource: resource.GroupVersionResource, namespace: namespace}, err
}

// formOf is the Applier's Cache.Lookup. An unstructured object hides no field, so it never costs a read.
func (w *watcher) formOf(kind schema.GroupVersionKind) reconcile.Object {
	if obj := w.ownFormOf(kind); !intent.IsNil(obj) {
		return obj
	}
	return anyKind
}

var anyKind = &unstructured.Unstructured{}

func (w *watcher) ownFormOf(kind schema.GroupVersionKind) reconcile.Object {
	if w.own.Lookup == nil {
		return nil
	}
	return w.own.Lookup(kind)
}

// get is the Applier's Cache.Get. Only a set starts an informer, and only a set is told that an object is
// absent, since no other object has the label.
func (w *watcher) get(ctx context.Context, key types.NamespacedName, into reconcile.Object) error {
	kind, err := intent.KindOf(into, w.scheme)
	if err != nil {
		return err
	}
	p, isInSet := ctx.Value(passKey{}).(*pass)
	switch {
	case kind == w.parentKind && (!isInSet || key == p.parent):
		return w.manager.GetCache().Get(ctx, key, into, client.UnsafeDisableDeepCopy)
	case !isInSet && (w.ownKinds.Has(kind) || !intent.IsNil(w.ownFormOf(kind))):
		return w.own.Get(ctx, key, into)
	}
	in, err := w.scopeOf(ctx, kind, key.Namespace)
	if err != nil {
		return err
	}
	if !isInSet {
		return fill(into, w.informers.find(in), key, errNotCached)
	}
	i := w.informers.await(ctx, in, p.parent)
	if i == nil {
		p.isBlind.Store(true)
	}
	return fill(into, i, key, apierrors.NewNotFound(in.resource.GroupResource(), key.Name))
}

// fill copies an object from an informer, which may be nil. The Applier never changes it.
func fill(into reconcile.Object, from *informer, key types.NamespacedName, ifAbsent error) error {
	if from == nil {
		return errNotCached
	}
	stored := from.object(key)
	if stored == nil {
		return ifAbsent
	}
	if u, isUnstructured := into.(runtime.Unstructured); isUnstructured {
		u.SetUnstructuredContent(stored.Object)
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, into)
}

package ctrlruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/set"
	"github.com/kconverge/kconverge/internal/terminal"
	"github.com/kconverge/kconverge/reconcile"
)

// Controller is a whole controller for the resource P, the parent, which is a pointer to its Go type.
// Each pass gets the parent, calls Desired, applies the members as a set that the parent owns, and writes
// the status. It has the watches, Events and metrics of [Watch].
//
// The parent's annotations are its user's. So it lends only the directives disable-reconciliation,
// deletion-strategy and reconcile-interval, unless a member has [reconcile.WithParent].
//
// Two Controllers for one kind each need their own Condition, and their own Set.Name or FieldManager. Otherwise
// the second is refused.
//
// Each object of the kind in the manager's cache is a parent and gets an inventory, even if it wants no members.
// So for a built-in kind, limit the cache to those that you serve. One that leaves the cache gets no more passes,
// and so keeps its members and any finalizer until it is back.
type Controller[P client.Object] struct {
	// Options needs only a FieldManager.
	Options reconcile.Options
	// Set is optional, and has no Parent and no members. A cluster-scoped parent needs Set.Namespace.
	// With no Set.Finalizer, the parent has a finalizer only if there is a Finalize, or while the garbage
	// collector could not delete some member. Without a finalizer, the members go only once the parent is
	// gone, so they outlast any other finalizer that it has.
	Set reconcile.Set
	// ApplyOptions hold for every member. The managers that [reconcile.WithAdopt] names here also hand over
	// their fields of the parent's status, unless its kind is built in. No other option reaches the status.
	ApplyOptions []reconcile.Option
	// Condition is the type of the condition that goes into status.conditions. status.observedGeneration
	// is set with it. A field that P lacks is left out, and "-" sets neither. The default is "Ready", and
	// "-" for a built-in kind, whose status is someone else's.
	Condition string

	// Desired adds the members that the parent wants now. After an error or a panic, no member is written
	// or pruned, and the pass is retried unless the error is terminal. The error's text goes into the
	// condition and an Event, so keep secrets out of it. An error is terminal by [reconcile.IsTerminal], or
	// as controller-runtime's TerminalError. Use that for an invalid spec: the condition then has only your text.
	//
	// Desired is not called while the parent is paused or terminating, so a missing input cannot block a
	// deletion. A teardown then goes by the inventory alone: if someone has removed that by force, the
	// members that have no owner reference stay behind.
	Desired func(ctx context.Context, parent P, members *Members) error
	// Status is optional. It edits the parent's stored status, after the condition has been set, so a field
	// that it leaves alone keeps its value. It is called in every pass, also in one that has no members.
	// After an error, its edits are dropped.
	Status func(ctx context.Context, parent P, result reconcile.SetResult) error
	// Finalize is optional. It cleans up outside the cluster, and is repeated until it is done, before any
	// member is removed. The parent has the finalizer before Desired is first called. Once Finalize is done,
	// an annotation on the parent says so, and it is not called again.
	//
	// It waits while the parent is paused. It is not called if the members are orphaned, by the deletion's
	// propagation or the parent's deletion-strategy, since they may still use what it would remove.
	// If the parent is deleted in the foreground or with its namespace, Kubernetes may delete members first.
	Finalize func(ctx context.Context, parent P) (done bool, err error)
}

// Members collects what [Controller.Desired] wants. It is not safe for concurrent use.
type Members struct {
	// Applier is the controller's own, for Get, ApplyFields and the like.
	Applier *reconcile.Applier

	set          reconcile.Set
	requeueAfter time.Duration
}

// Add adds a member, as [reconcile.Set.Add] does.
func (m *Members) Add(obj reconcile.Object, opts ...reconcile.Option) { m.set.Add(obj, opts...) }

// RequeueAfter asks for another pass after d at the latest, as for an input that nothing watches.
func (m *Members) RequeueAfter(d time.Duration) {
	m.requeueAfter = converge.Sooner(m.requeueAfter, max(d, 0))
}

// SetupWithManager adds the controller to a manager. Its name is the parent's kind in lower case, followed
// by any Set.Name.
func (c Controller[P]) SetupWithManager(mgr manager.Manager) error {
	if intent.IsNil(mgr) {
		return errNoManager
	}
	b := builder.ControllerManagedBy(mgr)
	if r, err := c.reconciler(mgr.GetClient()); err == nil && c.Set.Name != "" {
		b = b.Named(strings.ToLower(r.kind) + "-" + c.Set.Name)
	}
	return c.Complete(mgr, b)
}

// Complete is SetupWithManager with your own builder, for more watches, workers or a name. It calls For itself.
func (c Controller[P]) Complete(mgr manager.Manager, b *builder.Builder) error {
	switch {
	case intent.IsNil(mgr):
		return errNoManager
	case b == nil:
		return errors.New("kconverge: the builder is nil; pass ctrl.NewControllerManagedBy(mgr), or use SetupWithManager")
	}
	r, err := c.reconciler(mgr.GetClient())
	if err != nil {
		return err
	}
	if r.watcher, err = newWatcher(mgr, r.newParent(), c.Options); err != nil {
		return err
	}
	if err := r.claim(mgr); err != nil {
		return err
	}
	r.applier = r.watcher.applier
	// Our own write of the status or a finalizer is no reason for another pass, and must not cut a back-off short.
	isForQueue := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		updated := set.Revision{UID: e.ObjectNew.GetUID(), ResourceVersion: e.ObjectNew.GetResourceVersion()}
		if isResync := e.ObjectOld.GetResourceVersion() == updated.ResourceVersion; isResync {
			return true
		}
		return !r.watcher.parents.absorbs(client.ObjectKeyFromObject(e.ObjectNew), change{Revision: updated})
	}}
	return b.For(r.newParent(), builder.WithPredicates(isForQueue)).WatchesRawSource(r.watcher.source()).Complete(r)
}

// Reconciler returns the controller's pass for a unit test. It has no manager, and so no informers, Events
// or metrics. It reads and writes through cl, as an Applier from [ForClient] does.
func (c Controller[P]) Reconciler(cl client.Client) (ctrl.Reconciler, error) {
	c.Options.OmitObject = true
	applier, err := ForClient(cl, c.Options)
	if err != nil {
		return nil, err
	}
	labelling(applier, c.Options)
	r, err := c.reconciler(cl)
	if err != nil {
		return nil, err
	}
	r.applier = applier
	return r, nil
}

const noCondition = "-"

// reconciler is a Controller that has been checked.
type reconciler[P client.Object] struct {
	Controller[P]
	client  client.Client
	applier *reconcile.Applier
	// watcher is nil without a manager.
	watcher *watcher
	kind    string
	shape   statusShape
	// statusOptions are for the write of the status.
	statusOptions []reconcile.Option
}

func (c Controller[P]) reconciler(cl client.Client) (*reconciler[P], error) {
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("kconverge: %w", err)
	}
	r := &reconciler[P]{Controller: c, client: cl}
	kind, err := intent.KindOf(r.newParent(), cmp.Or(c.Options.Scheme, cl.Scheme()))
	if err != nil {
		return nil, fmt.Errorf("kconverge: the Controller's parent: %w", err)
	}
	r.kind = kind.Kind
	if statusIsOurs := !ready.IsBuiltIn(kind.GroupKind()); statusIsOurs {
		r.statusOptions = adoptionIn(c.ApplyOptions)
	} else if c.Condition == "" {
		r.Condition = noCondition
	}
	if r.Condition = cmp.Or(r.Condition, "Ready"); r.Condition != noCondition {
		r.shape = statusShapeOf(r.newParent())
	}
	return r, nil
}

// adoptionIn reduces options to a WithAdopt of the managers that they name. A blank name is left out:
// it fails every member, and the status must be able to say so.
func adoptionIn(opts []reconcile.Option) []reconcile.Option {
	managers := slices.DeleteFunc(bridge.AdoptedBy(opts), func(name string) bool { return strings.TrimSpace(name) == "" })
	if len(managers) == 0 {
		return nil
	}
	return []reconcile.Option{reconcile.WithAdopt(managers...)}
}

func (c Controller[P]) check() error {
	goType := reflect.TypeFor[P]()
	_, isUnstructured := any(*new(P)).(runtime.Unstructured)
	_, isMetadataOnly := any(*new(P)).(*metav1.PartialObjectMetadata)
	s := c.Set
	settings := reconcile.Set{
		Name: s.Name, Namespace: s.Namespace, Labels: s.Labels, Finalizer: s.Finalizer, Prune: s.Prune, AllowEmpty: s.AllowEmpty, AllowDelete: s.AllowDelete,
	}
	switch {
	case goType.Kind() != reflect.Pointer, isUnstructured, isMetadataOnly:
		return fmt.Errorf("a Controller cannot tell its parent's kind from the type %s; use the kind's Go type, or Watch with a reconciler of your own", goType)
	case c.Desired == nil:
		return errors.New("Controller.Desired is nil; give it a function that adds the members")
	case !reflect.DeepEqual(s, settings):
		return errors.New("Controller.Set has a Parent or members; leave them out, and add the members in Desired")
	case c.Condition != "" && c.Condition != noCondition && len(validation.IsQualifiedName(c.Condition)) > 0:
		return fmt.Errorf("Controller.Condition %q is not a valid type of a condition; write one such as Ready, or \"-\" for none", c.Condition)
	default:
		return nil
	}
}

func (*reconciler[P]) newParent() P { return reflect.New(reflect.TypeFor[P]().Elem()).Interface().(P) }

// Reconcile makes one pass.
func (r *reconciler[P]) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	parent := r.newParent()
	// If an inventory were a parent, it would get an inventory, and so on without end.
	if _, isConfigMap := any(parent).(*corev1.ConfigMap); isConfigMap && inventory.IsConfigMapName(request.Name) {
		return ctrl.Result{}, nil
	}
	if err := r.client.Get(ctx, request.NamespacedName, parent); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The manager's cache may hand out its own copy.
	parent = parent.DeepCopyObject().(P)
	var status reconcile.Result
	if r.watcher != nil {
		end := r.watcher.begin(ctx, request.NamespacedName)
		defer func() { end(revisionsWrittenBy(status)...) }()
	}

	result, err := r.applySet(ctx, parent)
	status, statusErr := r.applyStatus(ctx, parent, result)
	if r.watcher != nil {
		r.watcher.record(ctx, parent, types.NamespacedName{}, func(said *report) []notice { return said.setFailure(messageOf(statusErr)) })
	}
	return Result(errors.Join(err, statusErr), result.RequeueAfter, status.RequeueAfter)
}

func (r *reconciler[P]) applySet(ctx context.Context, parent P) (reconcile.SetResult, error) {
	members := &Members{Applier: r.applier, set: r.Set}
	members.set.Parent = parent
	desired := func() error { return guarded(ctx, "Desired", func() error { return r.Desired(ctx, parent, members) }) }
	var finalize func() (bool, error)
	if r.Finalize != nil {
		finalize = func() (done bool, err error) {
			err = guarded(ctx, "Finalize", func() (err error) {
				done, err = r.Finalize(ctx, parent)
				return err
			})
			return done, err
		}
	}
	opts := append(slices.Clip(r.ApplyOptions), reconcile.WithOwner(parent))
	untyped, err := bridge.Control(ctx, r.applier, &members.set, opts, desired, finalize)
	result := untyped.(reconcile.SetResult)
	if !reconcile.IsTerminal(err) {
		result.RequeueAfter = converge.Sooner(result.RequeueAfter, members.requeueAfter)
	}
	return result, err
}

func (r *reconciler[P]) applyStatus(ctx context.Context, parent P, result reconcile.SetResult) (reconcile.Result, error) {
	if r.shape == (statusShape{}) && r.Status == nil {
		return reconcile.Result{}, nil
	}
	if err := r.shape.set(parent, result.Condition(r.Condition)); err != nil {
		return reconcile.Result{}, err
	}
	var editErr error
	if r.Status != nil {
		edited := parent.DeepCopyObject().(P)
		if editErr = guarded(ctx, "Status", func() error { return r.Status(ctx, edited, result) }); editErr == nil {
			parent = edited
		}
	}
	status, err := r.applier.ApplyStatus(ctx, parent, r.statusOptions...)
	return status, errors.Join(editErr, client.IgnoreNotFound(err))
}

// guarded calls one of the user's functions. It turns a panic into an error, and controller-runtime's
// TerminalError into one of ours.
func guarded(ctx context.Context, name string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: panic: %v", name, cause)
			logr.FromContextOrDiscard(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	if err = call(); err == nil {
		return nil
	}
	isTerminal, hasTerminalError := isWhollyTerminal(err), errors.Is(err, anyTerminalError)
	if hasTerminalError {
		err = unlabelledError{err}
	}
	// A TerminalError speaks to the parent's user, to whom the name of a function means nothing.
	if isForTheUser := isTerminal && hasTerminalError; !isForTheUser {
		err = fmt.Errorf("%s: %w", name, err)
	}
	if isTerminal {
		return terminal.Mark(err)
	}
	return err
}

// terminalLabel is what a TerminalError puts in front of its cause.
var terminalLabel = ctrl.TerminalError(errors.New("")).Error()

// unlabelledError leaves terminalLabel out of an error's text. [Result] adds it once, for the log.
type unlabelledError struct{ error }

func (e unlabelledError) Error() string {
	return strings.ReplaceAll(e.error.Error(), terminalLabel, "")
}
func (e unlabelledError) Unwrap() error { return e.error }

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return set.Bounded([]string{err.Error()})
}

func revisionsWrittenBy(result reconcile.Result) []set.Revision {
	var written metav1.PartialObjectMetadata
	if result.Action != reconcile.Updated || result.Into(&written) != nil {
		return nil
	}
	return []set.Revision{{UID: written.UID, ResourceVersion: written.ResourceVersion}}
}

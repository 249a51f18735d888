package ctrlruntime_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	crreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// heldWatch delivers nothing while its gate is locked.
type heldWatch struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (w heldWatch) Read(into []byte) (int, error) {
	n, err := w.ReadCloser.Read(into)
	w.gate.RLock()
	defer w.gate.RUnlock()
	return n, err
}

func withHeldWatches(cfg *rest.Config, gate *sync.RWMutex) *rest.Config {
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			reply, err := next.RoundTrip(r)
			if err == nil && r.URL.Query().Has("watch") {
				reply.Body = heldWatch{reply.Body, gate}
			}
			return reply, err
		})
	})
	return cfg
}

func TestEveryStoredIDOutlastsALaggingCache(t *testing.T) {
	const resources = 100
	for _, disableSSA := range []bool{false, true} {
		t.Run(fmt.Sprint("DisableSSA=", disableSSA), func(t *testing.T) {
			var gate sync.RWMutex
			s := startManager(t, withHeldWatches(testenv.Real(t), &gate))
			for i := range resources {
				so := &ScaledObject{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: fmt.Sprint("so-", i)}}
				so.Spec.Target, so.Spec.MaxReplicas = "web", 1
				require.NoError(t, s.direct.Create(t.Context(), so))
			}
			s.awaitCache()
			applier, err := ctrlruntime.ForManager(s.manager, kreconcile.Options{
				FieldManager: "ids", DisableSSA: disableSSA, Cache: kreconcile.Cache{Kinds: watchedKinds()},
			})
			require.NoError(t, err)

			var lastID atomic.Int64
			var firstStored, sawStale, sawStored sync.Map
			reconcileOne := func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
				so := &ScaledObject{}
				if err := s.manager.GetClient().Get(ctx, request.NamespacedName, so); err != nil {
					return ctrl.Result{}, err
				}
				_, isStored := firstStored.Load(so.Name)
				isStale := isStored && so.Status.HPAName == ""
				if so.Status.HPAName == "" {
					so.Status.HPAName = fmt.Sprint("id-", lastID.Add(1))
				} else {
					defer sawStored.Store(so.Name, true)
				}
				held := &ScaledObject{ObjectMeta: metav1.ObjectMeta{Namespace: so.Namespace, Name: so.Name, Finalizers: []string{finalizer}}}
				if _, err := applier.ApplyFields(ctx, held); err != nil {
					return ctrl.Result{}, err
				}
				status, err := applier.ApplyStatus(ctx, so)
				if isStale {
					sawStale.Store(so.Name, true)
				}
				if status.Action == kreconcile.Updated && !isStored {
					firstStored.Store(so.Name, so.Status.HPAName)
					// This stands for a child's event, which comes before the cache has the write.
					return ctrl.Result{RequeueAfter: time.Millisecond}, nil
				}
				return ctrlruntime.Result(err, status.RequeueAfter)
			}
			hasAll := func(names *sync.Map) func() bool {
				return func() bool {
					count := 0
					names.Range(func(_, _ any) bool { count++; return true })
					return count == resources
				}
			}

			gate.Lock()
			catchUp := sync.OnceFunc(gate.Unlock)
			defer catchUp()
			require.NoError(t, ctrl.NewControllerManagedBy(s.manager).For(&ScaledObject{}).
				WithOptions(controller.Options{MaxConcurrentReconciles: 4, SkipNameValidation: ptr.To(true)}).Complete(crreconcile.Func(reconcileOne)))
			require.Eventually(t, hasAll(&sawStale), 5*patience, tick)
			catchUp()
			require.Eventually(t, hasAll(&sawStored), 5*patience, tick)

			var all ScaledObjectList
			require.NoError(t, s.direct.List(t.Context(), &all, client.InNamespace(s.namespace)))
			kept := 0
			for _, so := range all.Items {
				if first, _ := firstStored.Load(so.Name); first == so.Status.HPAName {
					kept++
				}
			}
			assert.Equal(t, resources, kept)
		})
	}
}

// laggingParent answers for the parent as a cache that is behind would.
type laggingParent struct {
	client.Client
	stale *corev1.Namespace
}

func (c laggingParent) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if namespace, isTyped := obj.(*corev1.Namespace); isTyped {
		c.stale.DeepCopyInto(namespace)
		return nil
	}
	return c.Client.Get(ctx, key, obj, opts...)
}

func TestAStaleNamespacePrunesNothing(t *testing.T) {
	w := newWorld(t)
	parent, password := &corev1.Namespace{ObjectMeta: named("", w.namespace)}, &corev1.Secret{ObjectMeta: named(w.namespace, "password")}
	c := ctrlruntime.Controller[*corev1.Namespace]{
		Options: kreconcile.Options{FieldManager: "tenants"}, Set: kreconcile.Set{Namespace: testenv.Namespace(t, w.admin)},
		Desired: func(_ context.Context, namespace *corev1.Namespace, m *ctrlruntime.Members) error {
			m.Add(settings(namespace.Name, "a", nil))
			if namespace.Labels["database"] == "yes" {
				m.Add(password)
			}
			return nil
		},
	}
	request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(parent)}
	stale, _ := read(w, parent)
	w.patch(parent, `{"metadata":{"labels":{"database":"yes"}}}`)
	must(must(c.Reconciler(w.plainClient())).Reconcile(t.Context(), request))
	require.True(t, w.exists(password))

	// The next leader's cache has not seen the label yet.
	must(must(c.Reconciler(laggingParent{w.plainClient(), stale})).Reconcile(t.Context(), request))
	assert.True(t, w.exists(password))
}

func TestOurFinalizerDoesNotHideAnEditThatSharesItsEvent(t *testing.T) {
	w := newWorld(t)
	o := w.newOperator(w.admin)
	edit := sync.OnceFunc(func() { w.patch(&Shop{ObjectMeta: named(w.namespace, "a")}, `{"spec":{"edited":"yes"}}`) })
	c := shopController{
		Options: kreconcile.Options{FieldManager: w.namespace}, Set: kreconcile.Set{Finalizer: "shops.example/cleanup"}, Condition: "-",
		Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
			edit()
			m.Add(settings("", "edited-"+cmp.Or(shop.Spec["edited"], "no"), nil))
			return nil
		},
	}
	// An informer that lists again reports only the last revision.
	onlyLast := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return len(e.ObjectNew.GetFinalizers()) > 0 }}
	require.NoError(t, c.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).WithEventFilter(onlyLast)))
	o.start()
	w.createShop("a", nil)
	w.await(func() bool { return w.exists(settings(w.namespace, "edited-yes", nil)) })
}

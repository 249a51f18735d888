package ctrlruntime_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

// Shop is the parent in the tests of Controller. Each test gives its spec a meaning.
type Shop struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   map[string]string `json:"spec,omitempty"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Note               string             `json:"note,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

type ShopList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Shop `json:"items"`
}

func (s *Shop) DeepCopyObject() runtime.Object     { return copyOf(s) }
func (l *ShopList) DeepCopyObject() runtime.Object { return copyOf(l) }

func shopScheme() *runtime.Scheme {
	scheme, version := siteScheme(), schema.GroupVersion{Group: "shops.example", Version: "v1"}
	scheme.AddKnownTypes(version, &Shop{}, &ShopList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}

type (
	shopController = ctrlruntime.Controller[*Shop]
	desiredFunc    = func(context.Context, *Shop, *ctrlruntime.Members) error
)

// wanting is a Desired that adds the same members each time.
func wanting(objects ...client.Object) desiredFunc {
	return func(_ context.Context, _ *Shop, members *ctrlruntime.Members) error {
		for _, obj := range objects {
			members.Add(obj)
		}
		return nil
	}
}

// world is a namespace on a real server that has the CRD of Shops.
type world struct {
	t         *testing.T
	admin     *rest.Config
	namespace string
	// user has no cache, and its requests are not counted.
	user client.Client
}

func newWorld(t *testing.T) *world { return newWorldOn(t, testenv.Real(t)) }

func newWorldOn(t *testing.T, admin *rest.Config) *world {
	direct, err := client.New(admin, client.Options{Scheme: shopScheme()})
	require.NoError(t, err)
	w := &world{t: t, admin: admin, namespace: testenv.Namespace(t, admin), user: client.WithFieldOwner(direct, "user")}
	crds, err := manifest.ReadFS(os.DirFS("testdata"), "shops.yaml")
	require.NoError(t, err)
	require.NoError(t, client.IgnoreAlreadyExists(w.user.Create(t.Context(), crds[0])))
	w.await(func() bool { return w.user.List(t.Context(), &ShopList{}, client.InNamespace(w.namespace)) == nil })
	return w
}

func (w *world) await(condition func() bool) {
	w.t.Helper()
	require.Eventually(w.t, condition, patience, tick)
}

func (w *world) createShop(name string, spec map[string]string) *Shop {
	shop := &Shop{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: name}, Spec: spec}
	require.NoError(w.t, w.user.Create(w.t.Context(), shop))
	return shop
}

// read returns the live object that named names.
func read[T client.Object](w *world, named T) (live T, exists bool) {
	live = reflect.New(reflect.TypeOf(named).Elem()).Interface().(T)
	live.GetObjectKind().SetGroupVersionKind(named.GetObjectKind().GroupVersionKind())
	err := w.user.Get(context.Background(), client.ObjectKeyFromObject(named), live)
	assert.True(w.t, err == nil || apierrors.IsNotFound(err), "%v", err)
	return live, err == nil
}

func (w *world) live(named client.Object) client.Object {
	w.t.Helper()
	live, exists := read(w, named)
	require.True(w.t, exists, named.GetName())
	return live
}

func (w *world) exists(named client.Object) bool {
	_, exists := read(w, named)
	return exists
}

func (w *world) awaitGone(named client.Object) {
	w.t.Helper()
	w.await(func() bool { return !w.exists(named) })
}

func (w *world) patch(named client.Object, mergePatch string) {
	w.t.Helper()
	require.NoError(w.t, w.user.Patch(w.t.Context(), named.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(mergePatch))))
}

func (w *world) delete(named client.Object, opts ...client.DeleteOption) {
	w.t.Helper()
	require.NoError(w.t, w.user.Delete(w.t.Context(), named.DeepCopyObject().(client.Object), opts...))
}

// awaitReason returns the Ready condition once it has a reason, for the present generation.
func (w *world) awaitReason(shop *Shop, reason string) (found metav1.Condition) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(c *assert.CollectT) {
		live, _ := read(w, shop)
		condition := meta.FindStatusCondition(live.Status.Conditions, "Ready")
		require.NotNil(c, condition)
		require.Equal(c, reason, condition.Reason, condition.Message)
		require.Equal(c, live.Generation, condition.ObservedGeneration)
		require.Equal(c, live.Generation, live.Status.ObservedGeneration)
		found = *condition
	}, patience, tick)
	return found
}

func (w *world) inventory() *corev1.ConfigMap {
	var all corev1.ConfigMapList
	require.NoError(w.t, w.user.List(w.t.Context(), &all, client.InNamespace(w.namespace)))
	i := slices.IndexFunc(all.Items, func(item corev1.ConfigMap) bool { return strings.HasPrefix(item.Name, "kconverge-") })
	if i < 0 {
		return nil
	}
	return &all.Items[i]
}

// awaitEvents returns the namespace's Events as "Reason: message", each as often as it was recorded,
// once one of them contains a text.
func (w *world) awaitEvents(text string) (events []string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(c *assert.CollectT) {
		var all corev1.EventList
		require.NoError(c, w.user.List(w.t.Context(), &all, client.InNamespace(w.namespace)))
		events = nil
		for _, event := range all.Items {
			events = append(events, slices.Repeat([]string{event.Reason + ": " + event.Message}, int(event.Count))...)
		}
		require.Contains(c, strings.Join(events, "\n"), text)
	}, patience, tick)
	return events
}

// operator is a manager that is limited to the world's namespace.
type operator struct {
	*world
	manager ctrl.Manager
	stop    func()
	// applier is that of the last pass, and received counts the bytes of all replies.
	applier  atomic.Pointer[kreconcile.Applier]
	received atomic.Int64

	mu       sync.Mutex
	passes   map[string]int
	requests []string
	log      []string
}

func (w *world) newOperator(cfg *rest.Config, edits ...func(*ctrl.Options)) *operator {
	o := &operator{world: w, passes: map[string]int{}}
	cfg = rest.CopyConfig(cfg)
	cfg.DisableCompression = true
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			o.noteRequest(r)
			reply, err := next.RoundTrip(r)
			if err == nil && !strings.HasPrefix(r.URL.Path, "/openapi") {
				reply.Body = countedBody{reply.Body, &o.received}
			}
			return reply, err
		})
	})
	opts := ctrl.Options{
		Scheme: w.user.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}}},
		Logger: funcr.New(func(_, line string) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.log = append(o.log, line)
		}, funcr.Options{}),
	}
	opts.Controller.SkipNameValidation = ptr.To(true)
	for _, edit := range edits {
		edit(&opts)
	}
	var err error
	o.manager, err = ctrl.NewManager(cfg, opts)
	require.NoError(w.t, err)
	return o
}

type countedBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b countedBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.total.Add(int64(n))
	return n, err
}

// noteRequest keeps those about one object of the namespace, as in "PATCH shops/a/status".
func (o *operator) noteRequest(r *http.Request) {
	_, path, isInNamespace := strings.Cut(r.URL.Path, "/namespaces/"+o.namespace+"/")
	isList := r.Method == http.MethodGet && !strings.Contains(path, "/")
	if !isInNamespace || isList || strings.HasPrefix(path, "events") || strings.HasPrefix(path, "leases") {
		return
	}
	if strings.HasPrefix(path, "configmaps/kconverge-") {
		path = "inventory"
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.requests = append(o.requests, r.Method+" "+path)
}

// add gives the controller a field manager of this world's own, unless it has one.
func (o *operator) add(c shopController) *operator {
	c.Options.FieldManager = cmp.Or(c.Options.FieldManager, o.namespace)
	desired := c.Desired
	c.Desired = func(ctx context.Context, shop *Shop, members *ctrlruntime.Members) error {
		o.applier.Store(members.Applier)
		o.mu.Lock()
		o.passes[shop.Name]++
		o.mu.Unlock()
		return desired(ctx, shop, members)
	}
	require.NoError(o.t, c.SetupWithManager(o.manager))
	return o
}

func (o *operator) start() *operator {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- o.manager.Start(ctx) }()
	o.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(o.t, <-stopped)
	})
	o.t.Cleanup(func() {
		if o.stop(); o.t.Failed() {
			errs := o.logged(`"error"=`)
			o.t.Log(strings.Join(errs[max(0, len(errs)-3):], "\n"))
		}
	})
	return o
}

func (w *world) run(c shopController) *operator { return w.newOperator(w.admin).add(c).start() }

func (o *operator) passesOf(shop *Shop) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.passes[shop.Name]
}

// takeRequests returns those since the last call.
func (o *operator) takeRequests() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := o.requests
	o.requests = nil
	return taken
}

func (o *operator) logged(text string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.log), func(line string) bool { return !strings.Contains(line, text) })
}

func (o *operator) holdings() ctrlruntime.Holdings {
	if applier := o.applier.Load(); applier != nil {
		return ctrlruntime.HoldingsOf(applier)
	}
	return ctrlruntime.Holdings{}
}

// poke causes two passes that have nothing new to do, so that the first has ended.
func (o *operator) poke(shop *Shop) {
	o.t.Helper()
	for range 2 {
		before := o.passesOf(shop)
		o.patch(shop, fmt.Sprintf(`{"metadata":{"annotations":{"poke":%q}}}`, rand.Text()))
		o.await(func() bool { return o.passesOf(shop) > before })
	}
}

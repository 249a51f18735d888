package ctrlruntime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// clientThatLoses fails the requests that isLost picks.
func (w *world) clientThatLoses(isLost func(*http.Request) bool) client.Client {
	cfg := rest.CopyConfig(w.admin)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if isLost(r) {
				return nil, errors.New("the connection is lost")
			}
			return next.RoundTrip(r)
		})
	})
	return must(client.New(cfg, client.Options{Scheme: shopScheme()}))
}

func (w *world) plainClient() client.Client {
	return must(client.New(w.admin, client.Options{Scheme: shopScheme()}))
}

const orphanPatch = `{"metadata":{"annotations":{"eno.azure.io/deletion-strategy":"orphan"}}}`

func TestMembersStayWhileAnotherFinalizerHoldsTheParent(t *testing.T) {
	w := newWorld(t)
	cl, secret := w.plainClient(), &corev1.Secret{ObjectMeta: named(w.namespace, "password")}
	c := shopController{Desired: wanting(secret)}
	shop := w.createShop("a", nil)
	w.patch(shop, `{"metadata":{"finalizers":["backup.example/final-snapshot"]}}`)
	must(pass(t, c, cl, shop))
	w.delete(shop)
	must(pass(t, c, cl, shop))
	assert.True(t, w.exists(secret), "the collector would keep it for as long as the parent exists")
}

func TestAnInvalidIntervalHoldsUpNoDeletion(t *testing.T) {
	w := newWorld(t)
	cl, c := w.plainClient(), w.newOutside()
	shop := w.createShop("a", nil)
	must(pass(t, c.shopController, cl, shop))
	w.patch(shop, `{"metadata":{"annotations":{"eno.azure.io/reconcile-interval":"1d"}}}`)
	w.delete(shop)
	for range 2 {
		_, _ = pass(t, c.shopController, cl, shop)
	}
	assert.False(t, w.exists(shop))
}

func TestTheStatusOfOtherWritersStays(t *testing.T) {
	w := newWorld(t)
	cl, shop := w.plainClient(), w.createShop("a", nil)
	write := func(note string) {
		patch := `{"status":{"note":"` + note + `","conditions":[{"type":"Backup","status":"True","reason":"` + note + `","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`
		require.NoError(t, w.user.Status().Patch(t.Context(), copyOf(shop), client.RawPatch(types.MergePatchType, []byte(patch))))
	}
	write("Old")
	_, _ = pass(t, shopController{Desired: func(_ context.Context, _ *Shop, m *ctrlruntime.Members) error {
		write("New")
		m.Add(settings("", "a", nil))
		return nil
	}}, cl, shop)
	assert.Equal(t, "New", shop.Status.Note)
	assert.Equal(t, "New", shop.Status.Conditions[0].Reason)
}

func TestTheInventoryMayBeInAMemberNamespace(t *testing.T) {
	w := newWorld(t)
	cl, home := w.plainClient(), w.namespace+"-home"
	for name, finalize := range map[string]func(context.Context, *Shop) (bool, error){"a": nil, "b": func(context.Context, *Shop) (bool, error) { return true, nil }} {
		c := shopController{Set: kreconcile.Set{Namespace: home + name, Finalizer: "shops.example/x"}, Finalize: finalize,
			Desired: wanting(&corev1.Namespace{ObjectMeta: named("", home+name)}, settings("", "a", nil))}
		_, err := pass(t, c, cl, w.createShop(name, nil))
		assert.NoError(t, err, name)
	}
}

func TestAMalformedSecretShowsNoValueInTheCondition(t *testing.T) {
	w := newWorld(t)
	cl := w.plainClient()
	for name, content := range map[string]map[string]any{
		"number":  {"stringData": map[string]any{"pin": int64(918273645)}},
		"nested":  {"stringData": map[string]any{"pin": map[string]any{"a": "918273645"}}},
		"list":    {"data": []any{"918273645"}},
		"text":    {"stringData": "918273645"},
		"base64":  {"data": map[string]any{"pin": "918273645!"}},
		"docker":  {"type": "kubernetes.io/dockerconfigjson", "stringData": map[string]any{".dockerconfigjson": "918273645"}},
		"unknown": {"stringdata": map[string]any{"pin": "918273645"}},
	} {
		secret := &unstructured.Unstructured{Object: content}
		secret.SetAPIVersion("v1")
		secret.SetKind("Secret")
		secret.SetName(name)
		shop := w.createShop(name, nil)
		_, _ = pass(t, shopController{Desired: wanting(secret)}, cl, shop)
		assert.NotContains(t, shop.Status.Conditions[0].Message, "918273645")
	}
}

func inGroup(obj client.Object, group string) client.Object {
	obj.SetAnnotations(map[string]string{"eno.azure.io/readiness-group": group})
	return obj
}

// cronJobReading is ready at once, and its pods would need a Secret.
func cronJobReading(w *world, secret string) *batchv1.CronJob {
	pod := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "a", Image: "a"}},
		Volumes: []corev1.Volume{{Name: "s", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}}}}
	job := &batchv1.CronJob{ObjectMeta: named(w.namespace, "user")}
	job.Spec.Schedule, job.Spec.JobTemplate.Spec.Template.Spec = "0 0 1 1 *", pod
	return job
}

func TestAnotherParentCannotTakeASecretThatIsInUse(t *testing.T) {
	for _, strategy := range []string{"", "orphan"} {
		t.Run("strategy="+strategy, func(t *testing.T) {
			w := newWorld(t)
			cl := w.plainClient()
			c := shopController{Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
				secret := &corev1.Secret{ObjectMeta: named("", shop.Spec["secret"]), StringData: map[string]string{"password": shop.Name}}
				if strategy != "" {
					secret.Annotations = map[string]string{"eno.azure.io/deletion-strategy": strategy}
				}
				user := cronJobReading(w, secret.Name)
				user.Name = shop.Name
				m.Add(secret)
				m.Add(user)
				return nil
			}}
			a, b := w.createShop("a", map[string]string{"secret": "one"}), w.createShop("b", map[string]string{"secret": "two"})
			must(pass(t, c, cl, a))
			must(pass(t, c, cl, b))
			w.patch(a, `{"spec":{"secret":"two"}}`)
			_, err := pass(t, c, cl, a)
			require.Error(t, err)
			_, err = pass(t, c, cl, w.createShop("c", map[string]string{"secret": "one"}))
			assert.Error(t, err)
			assert.Equal(t, "a", string(w.live(&corev1.Secret{ObjectMeta: named(w.namespace, "one")}).(*corev1.Secret).Data["password"]))
		})
	}
}

func TestAControllerTakesOverFromAHandWrittenApplySet(t *testing.T) {
	for _, variant := range []string{"plain", "noSSA", "finalize"} {
		t.Run(variant, func(t *testing.T) {
			w := newWorld(t)
			shop := w.createShop("a", nil)
			opts := kreconcile.Options{FieldManager: w.namespace, DisableSSA: variant == "noSSA"}
			password := func(name, value string) *corev1.Secret {
				return &corev1.Secret{ObjectMeta: named(w.namespace, name), Data: map[string][]byte{"password": []byte(value)}}
			}
			frozen := func(secret string) client.Object {
				user := cronJobReading(w, secret)
				user.Annotations = map[string]string{"eno.azure.io/disable-updates": "true"}
				return user
			}
			s := kreconcile.Set{Parent: shop}
			s.Add(password("kept", "old"), kreconcile.WithSetIfAbsent("data.password"))
			s.Add(password("used", "old"))
			s.Add(password("unused", "old"))
			s.Add(frozen("used"))
			must(must(ctrlruntime.ForClient(w.plainClient(), opts)).ApplySet(t.Context(), s, kreconcile.WithOwner(shop)))
			require.NoError(t, w.user.Create(t.Context(), password("theirs", "old")))
			c := shopController{Options: opts, Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
				m.Add(password("kept", "new"), kreconcile.WithSetIfAbsent("data.password"))
				m.Add(frozen("kept"))
				if shop.Spec["theirs"] != "" {
					m.Add(password("theirs", "new"))
				}
				return nil
			}}
			if variant == "finalize" {
				c.Finalize = func(context.Context, *Shop) (bool, error) { return true, nil }
			}
			w.run(c)
			w.awaitReason(shop, "Ready")
			assert.False(t, w.exists(password("unused", "")))
			w.patch(shop, `{"spec":{"theirs":"yes"}}`)
			w.awaitReason(shop, "Failed")
			for _, name := range []string{"kept", "used", "theirs"} {
				assert.Equal(t, "old", string(w.live(password(name, "")).(*corev1.Secret).Data["password"]), name)
			}
		})
	}
}

type mapperWithoutNetworking struct{ meta.RESTMapper }

func (m mapperWithoutNetworking) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if kind.Group == "networking.k8s.io" {
		return nil, errors.New("discovery is down")
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

func (m mapperWithoutNetworking) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	if kind.Group == "networking.k8s.io" {
		return nil, errors.New("discovery is down")
	}
	return m.RESTMapper.RESTMappings(kind, versions...)
}

func TestTheFinalizerOutlastsAFailedDiscovery(t *testing.T) {
	w := newWorld(t)
	cl := w.plainClient()
	c := shopController{Desired: wanting(&networkingv1.IngressClass{ObjectMeta: named("", w.namespace), Spec: networkingv1.IngressClassSpec{Controller: "a.example/b"}})}
	shop := w.createShop("a", nil)
	must(pass(t, c, cl, shop))
	require.Len(t, shop.Finalizers, 1)
	_, err := pass(t, c, must(client.New(w.admin, client.Options{Scheme: shopScheme(), Mapper: mapperWithoutNetworking{cl.RESTMapper()}})), shop)
	require.ErrorContains(t, err, "discovery is down")
	assert.Len(t, w.live(shop).GetFinalizers(), 1)
}

func TestASecondControllerOfOneSetIsRefused(t *testing.T) {
	w := newWorld(t)
	o := w.newOperator(w.admin)
	c := shopController{Options: kreconcile.Options{FieldManager: "shop-operator"}, Desired: wanting()}
	require.NoError(t, c.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).Named("database")))
	require.ErrorContains(t, c.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).Named("web")), "give this one another Set.Name")
	c.Set.Name = "web"
	require.ErrorContains(t, c.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).Named("web")), "give this one another Condition")
	c.Condition = "WebReady"
	require.NoError(t, c.Complete(o.manager, ctrl.NewControllerManagedBy(o.manager).Named("web")))
}

func TestAnInventoryIsNoParent(t *testing.T) {
	w := newWorld(t)
	c := ctrlruntime.Controller[*corev1.ConfigMap]{
		Options: kreconcile.Options{FieldManager: w.namespace},
		Desired: func(context.Context, *corev1.ConfigMap, *ctrlruntime.Members) error { return nil },
	}
	r := must(c.Reconciler(w.plainClient()))
	require.NoError(t, w.user.Create(t.Context(), settings(w.namespace, "z", nil)))
	var all corev1.ConfigMapList
	for range 3 {
		require.NoError(t, w.user.List(t.Context(), &all, client.InNamespace(w.namespace)))
		for _, parent := range all.Items {
			must(r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&parent)}))
		}
	}
	require.Len(t, all.Items, 2, "the user's, and its inventory")

	_, err := forClient(t, w.plainClient()).ApplySet(t.Context(), kreconcile.Set{Parent: w.inventory()})
	require.ErrorContains(t, err, "is the inventory of a set")
	require.True(t, kreconcile.IsTerminal(err))
}

func serverWithCollector(t *testing.T) *testenv.Server {
	return testenv.WithCollector(t, func(cfg *rest.Config) { newWorldOn(t, cfg) })
}

// awaitCollector returns once the garbage collector has seen every Secret and ConfigMap so far. It
// orphans only the dependents that it has seen, and it sees the objects of one kind in order.
func (w *world) awaitCollector() {
	for _, canary := range []client.Object{&corev1.Secret{ObjectMeta: named(w.namespace, "canary")}, settings(w.namespace, "canary", nil)} {
		canary.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "nobody", UID: "nobody"}})
		require.NoError(w.t, w.user.Create(w.t.Context(), canary))
		w.awaitGone(canary)
	}
}

func TestWhatMustStayBesideTheCollector(t *testing.T) {
	server := serverWithCollector(t)
	orphanParent := func(w *world, shop *Shop) {
		w.delete(shop, client.PropagationPolicy(metav1.DeletePropagationOrphan))
		w.await(func() bool { return len(w.live(shop).GetFinalizers()) == 1 })
	}

	for failing := 1; failing <= 2; failing++ {
		t.Run(fmt.Sprintf("the teardown starts after the orphaning, and write %d of the parent fails", failing), func(t *testing.T) {
			w := newWorldOn(t, server.Config())
			c, cl, shop := w.newOutside(), w.plainClient(), w.createShop("a", nil)
			must(pass(t, c.shopController, cl, shop))
			w.awaitCollector()
			orphanParent(w, shop)
			writes := 0
			_, err := pass(t, c.shopController, w.clientThatLoses(func(r *http.Request) bool {
				if r.Method == http.MethodGet || !strings.HasSuffix(r.URL.Path, "/shops/a") {
					return false
				}
				writes++
				return writes >= failing
			}), shop)
			require.Error(t, err)
			must(pass(t, c.shopController, cl, shop))
			w.awaitGone(shop)
			assert.True(t, w.exists(c.secret))
			assert.Zero(t, c.calls.Load(), "calls of Finalize")
		})
	}

	t.Run("a ported parent whose Desired has only failed", func(t *testing.T) {
		w := newWorldOn(t, server.Config())
		c, cl, shop := w.newOutside(), w.plainClient(), w.createShop("a", nil)
		w.patch(shop, `{"metadata":{"finalizers":["shops.example/cleanup"]}}`)
		child := c.secret.DeepCopy()
		child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "shops.example/v1", Kind: "Shop", Name: "a", UID: shop.UID, Controller: ptr.To(true)}}
		require.NoError(t, w.user.Create(t.Context(), child))
		c.Set.Finalizer = "shops.example/cleanup"
		c.Desired = func(context.Context, *Shop, *ctrlruntime.Members) error { return errors.New("an input is missing") }
		_, _ = pass(t, c.shopController, cl, shop)
		w.awaitCollector()
		orphanParent(w, shop)
		must(pass(t, c.shopController, cl, shop))
		assert.True(t, w.exists(child))
		assert.Zero(t, c.calls.Load(), "calls of Finalize")
	})

	for _, where := range []string{"beside the parent", "elsewhere"} {
		t.Run("a pass creates a member after the orphaning, with the inventory "+where, func(t *testing.T) {
			w := newWorldOn(t, server.Config())
			c, cl := w.newOutside(), w.plainClient()
			if where == "elsewhere" {
				c.Set.Namespace = testenv.Namespace(t, w.admin)
			}
			c.Desired = func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
				m.Add(inGroup(c.secret.DeepCopy(), "1"))
				if shop.Spec["more"] != "" {
					m.Add(settings(w.namespace, "more", nil))
					orphanParent(w, shop)
				}
				return nil
			}
			shop := w.createShop("a", nil)
			must(pass(t, c.shopController, cl, shop))
			w.awaitCollector()
			w.patch(shop, `{"spec":{"more":"yes"}}`)
			for range 4 {
				_, _ = pass(t, c.shopController, cl, shop)
			}
			w.awaitGone(shop)
			assert.True(t, w.exists(c.secret))
			assert.Zero(t, c.calls.Load(), "calls of Finalize")
		})
	}
}

func TestTheOnlyOwnerOfAHeldMemberIsReleased(t *testing.T) {
	w := newWorld(t)
	applier := forClient(t, w.plainClient())
	source, secret := settings(w.namespace, "source", nil), &corev1.Secret{ObjectMeta: named(w.namespace, "password")}
	apply := func(objects ...client.Object) {
		s := kreconcile.Set{Name: "a", Namespace: w.namespace}
		for _, obj := range objects {
			s.Add(obj)
		}
		must(applier.ApplySet(t.Context(), s))
	}
	user := cronJobReading(w, "password")
	apply(source)
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "source", UID: w.live(source).GetUID()}}
	apply(source, secret, user)
	apply(user)
	assert.True(t, w.exists(source))
	assert.True(t, w.exists(secret))
}

package ctrlruntime_test

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfake "github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// This file has the recipes of docs/controllers.md and docs/testing.md that go beyond the first test.

func loginWithURL(ctx context.Context, d *Dashboard, members *ctrlruntime.Members) error {
	live := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name}} // Get needs the namespace
	if err := members.Applier.Get(ctx, live); client.IgnoreNotFound(err) != nil {
		return err
	}
	password, isKept := live.Data["password"]
	if !isKept {
		password = []byte(rand.Text())
	}
	login := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Data:       map[string][]byte{"password": password, "url": []byte("postgres://app:" + string(password) + "@db")},
	}
	members.Add(login, kreconcile.WithSetIfAbsent("data.password"))
	return nil
}

// passesOver returns a client of a cluster that has d, and a function that makes one pass and reads d again.
func passesOver(ctx context.Context, t *testing.T, d *Dashboard, controller ctrlruntime.Controller[*Dashboard]) (client.Client, func()) {
	scheme, key := dashboardScheme(), client.ObjectKeyFromObject(d)
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{d}, AutoReady: true})
	c := must(client.New(cluster.Config(), client.Options{Scheme: scheme}))
	r := must(controller.Reconciler(c))
	return c, func() {
		_, err := r.Reconcile(ctx, ctrl.Request{NamespacedName: key})
		require.NoError(t, err)
		require.NoError(t, c.Get(ctx, key, d))
	}
}

func TestADerivedURLFollowsTheKeptPassword(t *testing.T) {
	ctx, d, controller := t.Context(), salesDashboard(), dashboards
	controller.Desired = loginWithURL
	c, pass := passesOver(ctx, t, d, controller)
	var login corev1.Secret
	passwordAfterAPass := func() string {
		pass()
		require.NoError(t, c.Get(ctx, client.ObjectKeyFromObject(d), &login))
		password := string(login.Data["password"])
		require.NotEmpty(t, password)
		require.Equal(t, "postgres://app:"+password+"@db", string(login.Data["url"]))
		return password
	}

	first := passwordAfterAPass()
	require.Equal(t, first, passwordAfterAPass())

	login.Data["password"] = []byte("by-hand")
	require.NoError(t, c.Update(ctx, &login))
	require.Equal(t, "by-hand", passwordAfterAPass())

	delete(login.Data, "password")
	require.NoError(t, c.Update(ctx, &login))
	second := passwordAfterAPass()
	require.NotContains(t, []string{first, "by-hand"}, second)

	require.NoError(t, c.Delete(ctx, &login))
	require.NotEqual(t, second, passwordAfterAPass())
}

func TestDashboardCountsNoReplicasOnceItsDeploymentIsGone(t *testing.T) {
	d, controller, wanted := salesDashboard(), dashboards, dashboardMembers
	controller.Desired = func(ctx context.Context, d *Dashboard, members *ctrlruntime.Members) error {
		return wanted(ctx, d, members)
	}
	_, pass := passesOver(t.Context(), t, d, controller)
	pass()
	pass()
	require.EqualValues(t, 1, d.Status.ReadyReplicas)

	wanted = loginWithURL
	pass()
	require.True(t, meta.IsStatusConditionTrue(d.Status.Conditions, "Ready"))
	require.Zero(t, d.Status.ReadyReplicas)
}

func TestAForgottenSetIfAbsentShowsInTheLog(t *testing.T) {
	controller := dashboards
	controller.Desired = func(_ context.Context, d *Dashboard, members *ctrlruntime.Members) error {
		members.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, StringData: map[string]string{"password": rand.Text()}})
		return nil
	}
	var lines []string
	ctx := ctrl.LoggerInto(t.Context(), funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{}))
	_, pass := passesOver(ctx, t, salesDashboard(), controller)
	for range 7 {
		pass()
	}
	require.True(t, slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "write loop") }), lines)
}

type DashboardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Dashboard `json:"items"`
}

func (l *DashboardList) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = make([]Dashboard, len(l.Items))
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Dashboard)
	}
	return &out
}

func TestDashboardUnderAManager(t *testing.T) {
	scheme, d := dashboardScheme(), salesDashboard()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "demo.example", Version: "v1"}, &DashboardList{})
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{d}, AutoReady: true})
	options := ctrl.Options{Scheme: scheme}
	options.Metrics.BindAddress = "0"                    // opens no port
	options.Controller.SkipNameValidation = ptr.To(true) // lets one process start a second manager
	manager, err := ctrl.NewManager(cluster.Config(), options)
	require.NoError(t, err)
	require.NoError(t, dashboards.SetupWithManager(manager))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })

	require.Eventually(t, func() bool {
		err := manager.GetAPIReader().Get(t.Context(), client.ObjectKeyFromObject(d), d)
		return err == nil && meta.IsStatusConditionTrue(d.Status.Conditions, "Ready")
	}, time.Minute, 10*time.Millisecond)
}

func TestExploreDashboard(t *testing.T) {
	scheme, d := dashboardScheme(), &Dashboard{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "sales"}}
	d.Spec.Image = "dashboard:1"
	controller := dashboards
	controller.Options.Cache.Kinds = []kreconcile.Object{
		&Dashboard{}, &corev1.ConfigMap{}, &corev1.Secret{}, &appsv1.Deployment{}, &rbacv1.ClusterRole{},
	}
	explore.Test(t, explore.Scenario{
		Cluster: kfake.Options{Scheme: scheme, Objects: []runtime.Object{d}, AutoReady: true},
		Start: func(live, cached *rest.Config) (func(context.Context) error, error) {
			cache, err := client.New(cached, client.Options{Scheme: scheme})
			if err != nil {
				return nil, err
			}
			c, err := client.New(live, client.Options{Scheme: scheme, Cache: &client.CacheOptions{Reader: cache}})
			if err != nil {
				return nil, err
			}
			r, err := controller.Reconciler(c) // or any other reconciler on c
			return func(ctx context.Context) error {
				_, err := r.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(d)})
				return err
			}, err
		},
		Steps: []explore.Step{{Name: "delete", Do: func(ctx context.Context, user *rest.Config) error {
			c, err := client.New(user, client.Options{Scheme: scheme})
			if err != nil {
				return err
			}
			return c.Delete(ctx, d)
		}}},
	})
}

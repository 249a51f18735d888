package ctrlruntime_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr/testr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	kfake "github.com/kconverge/kconverge/fake"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// This file tests the operator of docs/controllers.md, as docs/testing.md and docs/adopting.md show it.

func TestDashboard(t *testing.T) {
	ctx := ctrl.LoggerInto(t.Context(), testr.New(t)) // shows what each pass did to the members
	scheme := dashboardScheme()
	d := &Dashboard{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "sales"}}
	d.Spec.Image = "dashboard:1"
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{d}, AutoReady: true})
	c, err := client.New(cluster.Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	r, err := dashboards.Reconciler(c)
	require.NoError(t, err)
	key, roleKey := client.ObjectKeyFromObject(d), client.ObjectKey{Name: "dashboard:shop:sales"}
	pass := func() {
		_, err := r.Reconcile(ctx, ctrl.Request{NamespacedName: key})
		require.NoError(t, err)
	}

	var first, second corev1.Secret
	pass() // creates the members
	require.NoError(t, c.Get(ctx, key, &first))
	require.NoError(t, c.Get(ctx, roleKey, &rbacv1.ClusterRole{}))
	pass() // sees the rollout, and writes the status
	require.NoError(t, c.Get(ctx, key, &second))
	require.Equal(t, first.Data, second.Data)
	require.NoError(t, c.Get(ctx, key, d))
	require.True(t, meta.IsStatusConditionTrue(d.Status.Conditions, "Ready"))

	before := len(cluster.Requests())
	pass() // has nothing left to write
	require.False(t, slices.ContainsFunc(cluster.Requests()[before:], kfake.Request.IsWrite))

	require.NoError(t, c.Delete(ctx, d))
	pass() // deletes the members, and removes the finalizer
	require.True(t, apierrors.IsNotFound(c.Get(ctx, roleKey, &rbacv1.ClusterRole{})))
	require.True(t, apierrors.IsNotFound(c.Get(ctx, key, d)))
}

func salesDashboard() *Dashboard {
	d := &Dashboard{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "sales"}}
	d.Spec.Image = "dashboard:1"
	return d
}

func TestDashboardOnControllerRuntimesFake(t *testing.T) {
	ctx, scheme, d := t.Context(), dashboardScheme(), salesDashboard()
	key := client.ObjectKeyFromObject(d)
	c := crfake.NewClientBuilder().WithScheme(scheme).WithObjects(d).WithStatusSubresource(d).Build()
	r, err := dashboards.Reconciler(c)
	require.NoError(t, err)
	_, err = r.Reconcile(ctx, ctrl.Request{NamespacedName: key})
	require.NoError(t, err)
	require.NoError(t, c.Get(ctx, key, &corev1.Secret{}))
	require.NoError(t, c.Get(ctx, client.ObjectKey{Name: "dashboard:shop:sales"}, &rbacv1.ClusterRole{}))
}

func TestDashboardRunsUnderTheRoleOfItsMarkers(t *testing.T) {
	source, err := os.ReadFile("example_guide_test.go")
	require.NoError(t, err)
	// run brings a Dashboard up and deletes it, under the markers' role without the rule for one resource.
	run := func(without string) error {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "operator"}}
		for _, marker := range regexp.MustCompile(`rbac:groups=(.*),resources=(.*),verbs=(.*)`).FindAllStringSubmatch(string(source), -1) {
			if group, resource := strings.Trim(marker[1], `"`), marker[2]; resource != without {
				role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: strings.Split(marker[3], ";")})
			}
		}
		binding := &rbacv1.ClusterRoleBinding{
			ObjectMeta: role.ObjectMeta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "system", Name: "operator"}},
		}
		ctx, scheme, d := t.Context(), dashboardScheme(), salesDashboard()
		cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{d, role, binding}, AutoReady: true})
		user := must(client.New(cluster.Config(), client.Options{Scheme: scheme}))
		r := must(dashboards.Reconciler(must(client.New(cluster.ConfigForServiceAccount("system", "operator"), client.Options{Scheme: scheme}))))
		request := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(d)}

		if _, err := r.Reconcile(ctx, request); err != nil {
			return err
		}
		require.NoError(t, user.Delete(ctx, d))
		must(r.Reconcile(ctx, request))
		return user.Get(ctx, request.NamespacedName, d)
	}
	require.True(t, apierrors.IsNotFound(run("")))
	err = run("nodes")
	require.True(t, apierrors.IsForbidden(err))
	require.ErrorContains(t, err, `not currently held: {APIGroups:[""], Resources:["nodes"]`)
}

func TestDashboardTakesOverFromAnEarlierOperator(t *testing.T) {
	ctx, scheme, d := t.Context(), dashboardScheme(), salesDashboard()
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: []runtime.Object{d}})
	c := must(client.New(cluster.Config(), client.Options{Scheme: scheme}))
	key := client.ObjectKeyFromObject(d)

	earlier := client.WithFieldOwner(c, "manager")
	require.NoError(t, c.Get(ctx, key, d))
	controllerutil.AddFinalizer(d, "demo.example/cleanup")
	require.NoError(t, earlier.Update(ctx, d))
	d.Status.ReadyReplicas = 3
	require.NoError(t, earlier.Status().Update(ctx, d))
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "sales"}, Data: map[string][]byte{"password": []byte("first")}}
	require.NoError(t, earlier.Create(ctx, login))
	web := dashboardDeployment(d)
	web.Namespace, web.Labels = "shop", map[string]string{"leftover": "yes"}
	require.NoError(t, earlier.Create(ctx, web))
	template := web.Spec.Template.DeepCopy()

	ported := dashboards
	ported.ApplyOptions = []kreconcile.Option{kreconcile.WithAdopt("manager")}
	ported.Set = kreconcile.Set{Finalizer: "demo.example/cleanup"}
	r := must(ported.Reconciler(c))
	for range 2 {
		must(r.Reconcile(ctx, ctrl.Request{NamespacedName: key}))
	}
	before := len(cluster.Requests())
	must(r.Reconcile(ctx, ctrl.Request{NamespacedName: key}))
	require.False(t, slices.ContainsFunc(cluster.Requests()[before:], kfake.Request.IsWrite), "it comes to rest")

	require.NoError(t, c.Get(ctx, key, login))
	require.Equal(t, "first", string(login.Data["password"]))
	require.NoError(t, c.Get(ctx, key, web))
	require.NotContains(t, web.Labels, "leftover")
	require.Equal(t, *template, web.Spec.Template, "no pod restarts")
	require.NoError(t, c.Get(ctx, key, d))
	require.Equal(t, []string{"demo.example/cleanup"}, d.Finalizers)
	require.Zero(t, d.Status.ReadyReplicas, "no pod is ready")

	require.NoError(t, c.Delete(ctx, d))
	must(r.Reconcile(ctx, ctrl.Request{NamespacedName: key}))
	require.True(t, apierrors.IsNotFound(c.Get(ctx, key, d)))
}

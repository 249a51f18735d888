package main

import (
	"context"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kfake "github.com/kconverge/kconverge/fake"
)

// fixture is a reconciler on a fake cluster, with only the RBAC that it ships. There is no manager: a
// test calls each pass itself, and the client reads the fake directly, so nothing has to be waited for.
type fixture struct {
	t          *testing.T
	app        *App
	cluster    *kfake.Cluster
	reconciler reconcile.Reconciler
	// person edits and inspects the cluster, unseen by Requests and Intercept.
	person client.Client
}

func newFixture(t *testing.T, app *App, intercept func(kfake.Request) error) *fixture {
	cluster := kfake.New(t, kfake.Options{Scheme: scheme, Objects: append(installation(), app), Intercept: intercept})
	c, err := client.New(cluster.ConfigForServiceAccount(operatorName, operatorName), client.Options{Scheme: scheme})
	require.NoError(t, err)
	r, err := newController(options{}).Reconciler(c)
	require.NoError(t, err)
	person, err := client.New(cluster.ConfigAs("kubectl-edit"), client.Options{Scheme: scheme})
	require.NoError(t, err)
	return &fixture{t: t, app: app, cluster: cluster, reconciler: r, person: person}
}

func (f *fixture) reconcile() (ctrl.Result, error) {
	return f.reconciler.Reconcile(f.t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(f.app)})
}

// inventoryName matches the set's ConfigMap, whose name has a hash in it.
var inventoryName = regexp.MustCompile(`configmaps .*`)

// pass reconciles once, requires that to succeed, and returns the writes that it made.
func (f *fixture) pass() (writes []string) {
	f.t.Helper()
	before := len(f.cluster.Requests())
	_, err := f.reconcile()
	require.NoError(f.t, err)
	for _, request := range f.cluster.Requests()[before:] {
		if request.IsWrite() {
			writes = append(writes, inventoryName.ReplaceAllString(request.String(), "inventory"))
		}
	}
	return writes
}

func (f *fixture) edit(obj client.Object, mergePatch string) {
	f.t.Helper()
	require.NoError(f.t, f.person.Patch(f.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(mergePatch))))
}

// becomeReady plays the cluster's controllers, which run the Job and roll out the Deployment.
func (f *fixture) becomeReady() {
	f.t.Helper()
	require.NoError(f.t, f.cluster.SetReady(migration(f.app)))
	require.NoError(f.t, f.cluster.SetReady(deployment(f.app)))
}

func (f *fixture) condition() metav1.Condition {
	f.t.Helper()
	return conditionOf(f.t, live(f.t, f.person, f.app))
}

func conditionOf(t require.TestingT, app *App) metav1.Condition {
	condition := meta.FindStatusCondition(app.Status.Conditions, conditionConverged)
	require.NotNil(t, condition)
	return *condition
}

// live reads the object that named names, into a new one so that nothing of named shows through.
func live[T any, P interface {
	*T
	client.Object
}](t require.TestingT, c client.Reader, named P) P {
	obj := P(new(T))
	require.NoError(t, c.Get(context.Background(), client.ObjectKeyFromObject(named), obj))
	return obj
}

func isGone(c client.Reader, named client.Object) bool {
	return apierrors.IsNotFound(c.Get(context.Background(), client.ObjectKeyFromObject(named), named.DeepCopyObject().(client.Object)))
}

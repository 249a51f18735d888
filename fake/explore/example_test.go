package explore_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/fake/explore"
)

// DatabaseReconciler gives a ConfigMap, which stands for a custom resource, a Secret with a password.
type DatabaseReconciler struct{ Client client.Client }

func (r *DatabaseReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	db := &corev1.ConfigMap{}
	if err := r.Client.Get(ctx, request.NamespacedName, db); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, login, func() error {
		if login.Data == nil {
			login.Data = map[string][]byte{"password": []byte(rand.Text())}
		}
		return controllerutil.SetControllerReference(db, login, r.Client.Scheme())
	})
	return ctrl.Result{}, err
}

func TestDatabase(t *testing.T) {
	db := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}}
	explore.Test(t, explore.Scenario{
		Cluster: fake.Options{Objects: []runtime.Object{db}},
		Start: func(live, cached *rest.Config) (func(context.Context) error, error) {
			cache, err := client.New(cached, client.Options{})
			if err != nil {
				return nil, err
			}
			c, err := client.New(live, client.Options{Cache: &client.CacheOptions{Reader: cache}})
			reconciler := &DatabaseReconciler{Client: c}
			return func(ctx context.Context) error {
				_, err := reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(db)})
				return err
			}, err
		},
		Steps: []explore.Step{{Name: "delete", Do: func(ctx context.Context, user *rest.Config) error {
			c, err := client.New(user, client.Options{})
			if err != nil {
				return err
			}
			return c.Delete(ctx, db.DeepCopy())
		}}},
	})
}

// This reconciler overwrites its Secret with a new password when the cache does not have it yet.
func ExampleRun() {
	report, err := explore.Run(context.Background(), passwordMadeAgain(true))
	if err != nil {
		fmt.Println(err)
	}
	for _, finding := range report.Findings {
		fmt.Println(finding)
	}
	// Output:
	// step:    start
	// request: create secrets default/db
	// fault:   stale cache
	// problem: after "start", Secret default/db: data.password is generated again; undisturbed, it stays fixed
}

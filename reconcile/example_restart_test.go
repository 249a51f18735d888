package reconcile_test

import (
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/reconcile"
)

// Each pass generates a password, and the first one is kept. Only the new level restarts the pods.
func ExampleWithRestartOn() {
	cluster, applier, app := clusterWithParent()
	defer cluster.Close()

	for _, level := range []string{"info", "info", "debug"} {
		config, keys, web := settings(map[string]string{"level": level}), secretNamed("keys"), deploymentReading("keys")
		keys.StringData = map[string]string{"password": rand.Text()}

		set := reconcile.Set{Parent: app}
		set.Add(config)
		set.Add(keys, reconcile.WithSetIfAbsent("stringData.password"))
		set.Add(web, reconcile.WithRestartOn(config, keys))
		result, err := applier.ApplySet(ctx, set)
		if err != nil {
			panic(err)
		}
		member, _ := result.Member(web)
		fmt.Println(member.Result)
	}
	// Output:
	// Deployment default/web created (ssa)
	// Deployment default/web unchanged (ssa)
	// Deployment default/web updated (ssa)
}

// The URL has the password that the cluster keeps, and not the one that this call has generated.
func ExampleApplier_Get() {
	cluster, applier, _ := clusterWithParent()
	defer cluster.Close()

	for range 2 {
		live := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}}
		if err := applier.Get(ctx, live); err != nil && !apierrors.IsNotFound(err) {
			panic(err)
		}
		password := rand.Text()
		if kept, isKept := live.Data["password"]; isKept {
			password = string(kept)
		}

		db := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}}
		db.StringData = map[string]string{"password": password, "url": "postgres://shop:" + password + "@db/shop"}
		fmt.Println(must(applier.Apply(ctx, db, reconcile.WithSetIfAbsent("stringData.password"))))
	}
	// Output:
	// Secret default/db created (ssa)
	// Secret default/db unchanged (ssa)
}

func ExampleSetResult_Member() {
	cluster, applier, app := clusterWithParent()
	defer cluster.Close()

	set, web := reconcile.Set{Parent: app}, deploymentReading("keys")
	set.Add(secretNamed("keys"))
	set.Add(web)
	if member, isMember := must(applier.ApplySet(ctx, set)).Member(web); isMember {
		fmt.Println(member.Ref, member.State)
	}
	// Output: Deployment default/web waiting
}

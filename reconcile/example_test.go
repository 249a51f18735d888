package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile"
)

var ctx = context.Background()

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func settings(data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"}, Data: data}
}

// twoManagers returns a cluster, an Applier with the options, and one for someone on call.
func twoManagers(opts reconcile.Options) (cluster *fake.Cluster, shop, onCall *reconcile.Applier) {
	cluster, opts.FieldManager = must(fake.Start(fake.Options{})), "shop"
	return cluster, must(reconcile.NewForConfig(cluster.Config(), opts)),
		must(reconcile.NewForConfig(cluster.Config(), reconcile.Options{FieldManager: "on-call"}))
}

func ExampleNewForConfig() {
	cluster := must(fake.Start(fake.Options{}))
	defer cluster.Close()

	applier := must(reconcile.NewForConfig(cluster.Config(), reconcile.Options{FieldManager: "shop"}))
	fmt.Println(applier.Apply(ctx, settings(map[string]string{"colour": "red"})))
	// Output: ConfigMap default/settings created (ssa) <nil>
}

// client-go's dynamic fake cannot apply, so it needs DisableSSA.
func ExampleNew() {
	client := dynamicfake.NewSimpleDynamicClient(scheme.Scheme)
	mapper := testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)
	applier, err := reconcile.New(client, mapper, reconcile.Options{FieldManager: "shop", DisableSSA: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(applier.Apply(ctx, settings(map[string]string{"colour": "red"})))
	// Output: ConfigMap default/settings created (merge) <nil>
}

func ExampleApplier_Apply() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	for _, colour := range []string{"red", "red", "blue"} {
		result := must(applier.Apply(ctx, settings(map[string]string{"colour": colour})))
		fmt.Println(result.Action, result.Changes)
	}
	// Output:
	// created []
	// unchanged []
	// updated [{data.colour red blue shop}]
}

func ExampleApplier_Plan() {
	cluster, applier, onCall := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(onCall.Apply(ctx, settings(map[string]string{"colour": "blue"})))

	plan := must(applier.Plan(ctx, settings(map[string]string{"colour": "red"})))
	for _, c := range plan.Changes {
		fmt.Printf("%s: %v -> %v, set by %s\n", c.Path, c.From, c.To, c.Manager)
	}
	// Output: data.colour: blue -> red, set by on-call
}

func ExampleApplier_Delete() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(applier.Apply(ctx, settings(nil)))

	fmt.Println(must(applier.Delete(ctx, settings(nil))).Action)
	fmt.Println(must(applier.Delete(ctx, settings(nil))).Action)
	// Output:
	// deleted
	// unchanged
}

func ExampleResult_Into() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	var live corev1.ConfigMap
	err := must(applier.Apply(ctx, settings(map[string]string{"colour": "red"}))).Into(&live)
	fmt.Println(live.Data, live.UID != "", err)
	// Output: map[colour:red] true <nil>
}

func ExampleIsTerminal() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	desired := settings(nil)
	desired.Annotations = map[string]string{"eno.azure.io/replace": "true", "eno.azure.io/replace-when": "false"}
	_, err := applier.Apply(ctx, desired)
	fmt.Println(reconcile.IsTerminal(err))
	// Output: true
}

func ExampleConflictPolicy() {
	cluster, applier, onCall := twoManagers(reconcile.Options{
		Conflicts: reconcile.ConflictPolicy{
			Default:   reconcile.Fail,
			ByManager: map[string]reconcile.OnConflict{"kube-controller-manager": reconcile.Yield},
		},
	})
	defer cluster.Close()
	must(onCall.Apply(ctx, settings(map[string]string{"colour": "blue"})))

	_, err := applier.Apply(ctx, settings(map[string]string{"colour": "red"}))
	var conflict *reconcile.ConflictError
	if errors.As(err, &conflict) {
		fmt.Println(conflict.Conflicts)
	}
	// Output: [{data.colour on-call}]
}

func ExampleWithNamespace() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	desired := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	fmt.Println(must(applier.Apply(ctx, desired, reconcile.WithNamespace("default"))).Ref)
	// Output: ServiceAccount default/web
}

func ExampleWithOwner() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()
	owner := must(applier.Apply(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}})).Object

	child := must(applier.Apply(ctx, settings(nil), reconcile.WithOwner(owner))).Object
	fmt.Println(metav1.IsControlledBy(child, owner))
	// Output: true
}

func ExampleWithParent() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	paused := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"eno.azure.io/disable-reconciliation": "true"}}}
	fmt.Println(must(applier.Apply(ctx, settings(nil), reconcile.WithParent(paused))).Action)
	// Output: skipped
}

func ExampleWithDirectives() {
	cluster, applier, onCall := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(onCall.Apply(ctx, settings(map[string]string{"legacy": "1"})))

	result := must(applier.Apply(ctx, settings(map[string]string{"colour": "red"}),
		reconcile.WithDirectives(map[string]string{"replace-when": "has(self.data.legacy)"})))
	fmt.Println(result.Strategy, result.Object.Object["data"])
	// Output: replace map[colour:red]
}

func ExampleWithIgnore() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	for _, level := range []string{"info", "debug"} {
		result := must(applier.Apply(ctx, settings(map[string]string{"level": level}), reconcile.WithIgnore("data.level")))
		fmt.Println(result.Action, result.Object.Object["data"])
	}
	// Output:
	// created map[level:info]
	// unchanged map[level:info]
}

func ExampleWithAdopt() {
	cluster, applier, onCall := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(onCall.Apply(ctx, settings(map[string]string{"colour": "red", "leftover": "1"})))

	result := must(applier.Apply(ctx, settings(map[string]string{"colour": "red"}), reconcile.WithAdopt("on-call")))
	fmt.Println(result.Object.Object["data"])
	// Output: map[colour:red]
}

func ExampleWithSetIfAbsent() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(applier.Apply(ctx, settings(nil)))

	for _, generated := range []string{"first", "second"} {
		result := must(applier.Apply(ctx, settings(map[string]string{"id": generated}), reconcile.WithSetIfAbsent("data.id")))
		fmt.Println(result.Action, result.Object.Object["data"])
	}
	// Output:
	// updated map[id:first]
	// unchanged map[id:first]
}

func ExampleWithDryRun() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()
	must(applier.Apply(ctx, settings(nil)))

	fmt.Println(must(applier.Delete(ctx, settings(nil), reconcile.WithDryRun())).Action)
	fmt.Println(must(applier.Apply(ctx, settings(nil))).Action)
	// Output:
	// deleted
	// unchanged
}

func ExampleFromApplyConfiguration() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()

	desired := must(reconcile.FromApplyConfiguration(corev1ac.ConfigMap("settings", "default").WithData(map[string]string{"colour": "red"})))
	fmt.Println(applier.Apply(ctx, desired))
	// Output: ConfigMap default/settings created (ssa) <nil>
}

func ExampleImmutableError() {
	cluster, applier, _ := twoManagers(reconcile.Options{})
	defer cluster.Close()
	frozen := func(colour string) *corev1.ConfigMap {
		desired := settings(map[string]string{"colour": colour})
		desired.Immutable = ptr.To(true)
		return desired
	}
	must(applier.Apply(ctx, frozen("red")))

	_, err := applier.Apply(ctx, frozen("blue"))
	var immutable *reconcile.ImmutableError
	if errors.As(err, &immutable) {
		fmt.Println(immutable.Fields)
	}
	fmt.Println(must(applier.Apply(ctx, frozen("blue"), reconcile.WithDirectives(map[string]string{"recreate": "true"}))).Action)
	// Output:
	// [data]
	// recreated
}

// With a prefix of your own, your users never see the name of another project.
func ExampleOptions_annotationPrefix() {
	cluster, applier, _ := twoManagers(reconcile.Options{AnnotationPrefix: "shop.example.com"})
	defer cluster.Close()

	desired := settings(nil)
	desired.Annotations = map[string]string{"shop.example.com/replace": "true"}
	fmt.Println(must(applier.Apply(ctx, desired)))
	// Output: ConfigMap default/settings created (replace)
}

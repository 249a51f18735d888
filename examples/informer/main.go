// Informer is a plain client-go controller whose informer is the Applier's Cache. It keeps a
// ConfigMap in each namespace that has the label example.com/team.
//
//	go run ./examples/informer
//
// runs it on an in-memory cluster, edits that, and prints what the controller does.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/reconcile"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) error {
	cluster, err := fake.Start(fake.Options{Objects: []runtime.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{teamLabel: "web"}}},
	}})
	if err != nil {
		return err
	}
	defer cluster.Close()
	person := kubernetes.NewForConfigOrDie(cluster.ConfigAs("kubectl-edit")).CoreV1()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	// Each write of the controller's prompts the person's next edit.
	c, err := newController(cluster.Config(), func(ctx context.Context, result reconcile.Result, err error) {
		if err == nil && result.Action != reconcile.Unchanged {
			report(out, result)
		}
		switch result.Action {
		case reconcile.Created:
			_, err = person.ConfigMaps("shop").Patch(ctx, configMapName, types.MergePatchType, []byte(`{"data":{"team":"ops"}}`), metav1.PatchOptions{})
		case reconcile.Updated:
			_, err = person.Namespaces().Patch(ctx, "shop", types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{})
		case reconcile.Deleted:
			stop()
		}
		if err != nil && ctx.Err() == nil {
			failure = err
			stop()
		}
	})
	if err != nil {
		return err
	}
	err = c.run(ctx)
	return cmp.Or(err, failure)
}

func report(out io.Writer, result reconcile.Result) {
	fmt.Fprintln(out, result)
	for _, change := range result.Changes {
		fmt.Fprintf(out, "  %s: %v -> %v, was set by %s\n", change.Path, change.From, change.To, change.Manager)
	}
}

// Quickstart takes one ConfigMap through each of the library's decisions, and prints what happened:
//
//	go run ./examples/quickstart
//
// It needs no cluster, since it runs on the in-memory API server of package fake. With --kubeconfig
// it runs on that cluster instead, in a new namespace that it deletes at the end.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kconverge/kconverge/fake"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "run on the cluster of this `file`, not on the in-memory one")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "error: unexpected argument %q; name a cluster with --kubeconfig\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	// The first interrupt lets the namespace be deleted, and a second one kills.
	context.AfterFunc(ctx, stop)
	if err := run(ctx, *kubeconfig, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, kubeconfig string, out io.Writer) error {
	if kubeconfig != "" {
		return onCluster(ctx, kubeconfig, out)
	}
	cluster, err := fake.Start(fake.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	fmt.Fprintln(out, "Running on an in-memory API server. --kubeconfig FILE runs the same on a real one.")
	return tell(ctx, cluster.Config(), metav1.NamespaceDefault, out)
}

func onCluster(ctx context.Context, kubeconfig string, out io.Writer) error {
	cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return fmt.Errorf("reading --kubeconfig: %w", err)
	}
	cfg.Timeout = time.Minute
	core, err := corev1client.NewForConfig(cfg)
	if err != nil {
		return err
	}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "kconverge-quickstart-"}}
	if ns, err = core.Namespaces().Create(ctx, ns, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating a namespace to run in: %w", err)
	}
	fmt.Fprintf(out, "Running in the new namespace %s, which is deleted at the end.\n", ns.Name)
	told := tell(ctx, cfg, ns.Name, out)
	if err := core.Namespaces().Delete(context.WithoutCancel(ctx), ns.Name, metav1.DeleteOptions{}); err != nil {
		return errors.Join(told, fmt.Errorf("namespace %s is left behind; delete it by hand: %w", ns.Name, err))
	}
	return told
}
